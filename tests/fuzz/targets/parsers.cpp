// Parsers that need no disk: messages, stored records, streams of frames, and text.
#include <gabion/framing.h>

#include "chunkserver/replica/catalog.h"
#include "chunkserver/replica/peer_messages.h"
#include "common/base/checksum.h"
#include "common/config/tuning.h"
#include "common/posix/acl.h"
#include "common/rpc/service.h"
#include "common/transport/address.h"
#include "common/transport/framing.h"
#include "common/wire/report_messages.h"
#include "metamaster/chunks/pack_log.h"
#include "metamaster/ops/commands.h"
#include "metamaster/raft/storage.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/target.h"
#include "tests/support/sim/solo.h"

namespace gabion::fuzz {
namespace {

template <class T>
std::string any_encoded(sim::Dice& dice) {
    return encode(Input(noise<400>(dice)).take<T>());
}

/// The bytes themselves need not come back, since a map's entries may arrive in any order.
template <class T>
void check_decoding(std::string_view bytes) {
    const Result<T> value = decode<T>(bytes);
    if (!value) return require(value.error().code == Errc::malformed, "a refusal calls the bytes malformed");
    const std::string again = encode(*value);
    require(again.size() <= bytes.size(), "decoding invents nothing");
    require(encode(must(decode<T>(again))) == again, "a decoded value survives another trip");
    require(bytes.empty() || !decode<T>(bytes.substr(0, bytes.size() - 1)), "a value that is cut short is refused");
}

/// The first byte picks the type.
template <class... Types>
struct AnyOf {
    static void run(std::string_view bytes) {
        Input input(bytes);
        const auto check = std::array{&check_decoding<Types>...}.at(input.below(sizeof...(Types)));
        check(input.rest());
    }

    static std::string sample(sim::Dice& dice) {
        const std::size_t type = dice.below(sizeof...(Types));
        return static_cast<char>(type) + std::array{&any_encoded<Types>...}.at(type)(dice);
    }
};

template <class... Requests>
struct WithReplies : AnyOf<Envelope, Error, Requests..., typename Requests::Reply...> {
    static_assert(sizeof...(Requests) == std::to_underlying(last_value(Method{})) + 1, "list every request below");
};

using Messages =
    WithReplies<Hello, master::Introduce, master::RaftMessage, master::ReadCheckpoint, GetStatus, GetUsage, BeginLease,
                RenewLease, EndLease, ApplyChanges, ApplyAhead, RenewCache, FindLock, MakeWay, GetInode, ListDirectory,
                MapRange, AwaitGrowth, LocateChunk, AddNode, ChangeNode, OkToStop, CheckInode, FindOrphans, AddKey,
                ListKeys, RevokeKey, ListClients, LocateFile, GetHistory, Recall, Invalidate, RegisterDisk, Heartbeat,
                Fence, Pull, Suspend, Activate, Seal, Verify, Peek, Fill, ReadChunk, Mutate, chunk::Replicate,
                chunk::Commit, chunk::FetchState, chunk::FetchBlocks, chunk::FetchMutation>;

using Records =
    AnyOf<master::Command, master::MasterStamp, master::Membership, master::Globals, master::Counters, master::Client,
          master::DiskRecord, master::Inode, master::DirectoryEntry, master::Chunk, master::Garbage, master::Batch,
          master::Pack, Extent, chunk::DiskStamp, chunk::ReplicaSummary, chunk::JournalRecord>;

/// Delivers one head, and a little later hangs up.
class OneFrame final : public Connection {
public:
    OneFrame(Loop& loop, std::string_view head, std::vector<Frame>& sent) : loop_(loop), head_(head), sent_(sent) {}

    void send(Frame frame) override { sent_.push_back(std::move(frame)); }
    Task<> drain() override { co_return; }
    [[nodiscard]] const KeyBytes& peer() const override { return key_; }

    Task<Result<Frame>> receive() override {
        if (!std::exchange(delivered_, true)) co_return Frame{std::string(head_)};
        co_await sleep_until(loop_.after(1ms));
        co_return fail(Errc::unavailable, "the peer hung up");
    }

private:
    Loop& loop_;
    std::string_view head_;
    std::vector<Frame>& sent_;
    KeyBytes key_{};
    bool delivered_ = false;
};

Task<> serve(Service& service, Incoming incoming) {
    service.dispatch(std::move(incoming));
    co_return;
}

void check_envelope(std::string_view head) {
    sim::Solo solo;
    std::vector<Frame> sent;
    Service service(solo.loop());
    service.on<EndLease>([](Caller, EndLease) -> Task<Result<Done>> { co_return Done{}; });
    const auto channel = Channel::accepted(solo.env(), std::make_unique<OneFrame>(solo.loop(), head, sent),
                                           std::bind_front(serve, std::ref(service)), {});
    Call<EndLease> call(channel, {});
    solo.run_for(1s);
    require(channel->failure() && solo.run(call.wait(solo.loop().now())), "a call ends with its connection");

    const Result<Envelope> heard = decode_from<Envelope>(head);
    if (heard && heard->version == wire_version && heard->kind != Envelope::Kind::request) return;
    require(sent.size() == 2, "a request or a bad envelope gets one answer");
    std::string_view answer = sent.back().head;
    const std::uint64_t id = heard && heard->version == wire_version ? heard->id : 0;
    require(must(decode_from<Envelope>(answer)).id == id, "an answer names its request");
}

std::string sample_envelope(sim::Dice& dice) {
    const Envelope envelope{.kind = static_cast<Envelope::Kind>(dice.below(4)),
                            .method = dice.one_of({Method::end_lease, Method::hello}),
                            .id = dice.below(3)};
    return encode(envelope) + (dice.one_in(2) ? any_encoded<EndLease>(dice) : any_encoded<Error>(dice));
}

std::string stream_of(Frame frame) {
    Outbox outbox;
    must(outbox.push(std::move(frame)));
    std::string stream(outbox.size(), '\0');
    outbox.take(std::as_writable_bytes(std::span(stream)));
    return stream;
}

void check_transport_frames(std::string_view stream) {
    const std::size_t piece = 1 + (stream.size() % 13);
    FrameAssembler assembler;
    std::string framed;
    for (std::size_t done = 0; done < stream.size();) {
        const std::span<std::byte> space = assembler.space();
        require(!space.empty(), "the assembler has room");
        const std::size_t size =
            stream.copy(reinterpret_cast<char*>(space.data()), std::min(piece, space.size()), done);
        done += size;
        Result<std::optional<Frame>> frame = assembler.advance(size);
        if (!frame) return;
        if (!*frame) continue;
        framed += stream_of(std::move(**frame));
        require(framed == stream.substr(0, done), "the frames are what the stream held");
    }
}

std::string sample_transport_frames(sim::Dice& dice) {
    std::string stream;
    while (!dice.one_in(4)) stream += stream_of({noise<20>(dice), Buffer::zeros(dice.below(30))});
    return stream;
}

std::vector<std::uint64_t> record_offsets(std::string_view file, std::size_t piece, framing::Start start) {
    framing::Parser parser(0, start);
    std::vector<std::uint64_t> offsets;
    std::size_t failures = 0;
    for (std::size_t done = 0; done < file.size(); done += piece) {
        parser.feed(bytes_of(file.substr(done, piece)));
        for (auto record = parser.next(); !record || *record; record = parser.next()) {
            if (!record) {
                require(++failures <= file.size(), "the parser moves on after a failure");
                continue;
            }
            offsets.push_back((*record)->offset);
            const std::vector<std::byte> frame = must(framing::frame((*record)->payload));
            require(file.substr(offsets.back()).starts_with(text_of(frame)), "a record's frame is at its offset");
        }
    }
    return offsets;
}

void check_record_frames(std::string_view file) {
    require(record_offsets(file, 1 + (file.size() % 7), framing::Start::at_frame) ==
                record_offsets(file, file.size(), framing::Start::anywhere),
            "the same records are found however the file is fed");
}

std::string sample_record_frames(sim::Dice& dice) {
    std::string file;
    for (std::size_t count = dice.between(1, 4); count > 0; --count) {
        file += text_of(must(framing::frame(bytes_of(dice.one_in(3) ? file : noise<30>(dice)))));
    }
    return file;
}

void check_acl(std::string_view value) {
    Result<posix::Acl> acl = posix::Acl::parse(value);
    if (!acl) return require(acl.error().code == Errc::invalid_argument, "a refusal calls the ACL invalid");
    require(must(posix::Acl::parse(acl->value())).value() == acl->value(), "an ACL survives printing");
    if (acl->empty()) return;
    require(acl->value().size() == value.size(), "every entry is kept");
    const auto mode = static_cast<std::uint32_t>(crc32c(bytes_of(value)) & 0777U);
    acl->set_mode(mode);
    require(must(posix::Acl::parse(acl->value())).mode() == mode, "an ACL can stand for any mode");
    require(acl->allows({}, 0, 0, mode >> 6U), "the owner has the owner's bits");
}

std::string sample_acl(sim::Dice& dice) {
    std::string value = encode(std::uint32_t{2});
    const bool is_extended = !dice.one_in(3);
    for (const std::uint32_t tag : {1U, 2U, 4U, 8U, 16U, 32U}) {
        if (!is_extended && (tag == 2 || tag == 8 || tag == 16)) continue;
        value +=
            encode(static_cast<std::uint32_t>(tag | (dice.below(8) << 16U)), static_cast<std::uint32_t>(dice.below(3)));
    }
    return value;
}

void check_pack_log(std::string_view pack) {
    while (const Result<master::LoggedFrame> frame = master::parse_frame(pack)) {
        require(frame->size > PackFrame::encoded_size && frame->size <= pack.size(), "a frame lies within its pack");
        require(encode(frame->part).size() < frame->size, "parsing invents nothing");
        require(encode(must(master::parse_frame(pack.substr(0, frame->size))).part) == encode(frame->part),
                "a frame does not depend on what follows it");
        require(!master::parse_frame(pack.substr(0, frame->size - 1)), "a frame that is cut short is refused");
        pack.remove_prefix(frame->size);
    }
}

std::string sample_pack_log(sim::Dice& dice) {
    std::string pack;
    for (std::size_t count = dice.between(1, 3); count > 0; --count) {
        const std::string data = noise<30>(dice);
        const std::string log = encode_stored(Input(noise<100>(dice)).take<StreamPart>());
        pack.append(encode(PackFrame{static_cast<std::uint32_t>(data.size()), static_cast<std::uint32_t>(log.size())}))
            .append(data)
            .append(log);
    }
    return pack;
}

void check_text(std::string_view text) {
    if (const auto key = parse_public_key(text)) {
        require(must(parse_public_key(to_text(*key))) == *key, "a key survives printing");
    }
    const Result<HostPort> parts = parse_address(text);
    require(!parts || (!parts->host.empty() && text.contains(parts->host)), "an address holds its host");
    if (const auto address = config::parse_address(text)) {
        require(parse_address(*address).has_value(), "the transports take every address that the settings give");
    }
    if (const auto name = config::parse_name(text)) {
        require(!name->empty() && !name->contains('/') && *name != ".." && printable(*name) == *name,
                "a name is safe as a file name");
    }
    for (const config::Unit unit : {config::Unit::count, config::Unit::bytes, config::Unit::nanoseconds}) {
        const config::Range range{unit, 1, std::uint64_t{1} << 62U};
        const Result<std::uint64_t> number = config::parse_number(text, range);
        if (!number) continue;
        require(*number >= range.least && *number <= range.most, "a number is within its range");
        require(must(config::parse_number(config::format_number(*number, unit), range)) == *number,
                "a number survives printing");
    }
    Tuning tuning;
    if (!config::apply_setting(tuning, text)) return;
    for (const auto& knob : config::tuning_knobs()) {
        require(knob.get(tuning) >= knob.range.least && knob.get(tuning) <= knob.range.most, "a setting is in range");
    }
}

std::string sample_text(sim::Dice& dice) {
    if (dice.one_in(5)) return to_text(Input(noise<4>(dice)).take<PublicKey>());
    return dice.one_of({"host-1.example:7000", "[::1]:65535", "10.0.0.1:1", "chunk_1", "4096", "64MiB", "1.5 GB",
                        "4194303.5TiB", "500ms", "0.25s", "7d", "chunk_size=32MiB", "client_lease=10s", "copies=2"});
}

}  // namespace

std::vector<Target> parser_targets() {
    return {{"messages", Messages::run, Messages::sample, 10'000},
            {"stored_records", Records::run, Records::sample, 5'000},
            {"envelope", check_envelope, sample_envelope, 2'000},
            {"transport_frames", check_transport_frames, sample_transport_frames, 1'000},
            {"record_frames", check_record_frames, sample_record_frames, 3'000},
            {"acl", check_acl, sample_acl, 5'000},
            {"pack_log", check_pack_log, sample_pack_log, 3'000},
            {"text", check_text, sample_text, 5'000}};
}

}  // namespace gabion::fuzz
