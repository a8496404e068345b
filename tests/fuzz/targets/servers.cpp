// Journals and whole servers, in the simulator, on damaged disks and under absurd requests.
#include "chunkserver/disk_server.h"
#include "chunkserver/replica/catalog.h"
#include "common/base/checksum.h"
#include "common/rpc/channel.h"
#include "common/store/stamp.h"
#include "common/wire/admin_messages.h"
#include "common/wire/client_messages.h"
#include "common/wire/disk_messages.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/target.h"
#include "tests/sim/harness/sim_cluster.h"
#include "tests/support/sim/solo.h"

namespace gabion::fuzz {
namespace {

constexpr std::uint64_t ring_size = 64 * KiB;

std::string pattern(std::size_t size) {
    std::string bytes(size, '\0');
    sim::Dice(size).fill(std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

/// Flips bits, copies a block over another, or cuts the file short.
void damage(sim::FileImage& file, Input& input) {
    const std::uint64_t within = input.below(input.take<bool>() ? 32 : block_size);
    if (file.size() < block_size) return;
    const std::uint64_t block = input.below(file.size() / block_size) * block_size;
    if (input.rarely()) return file.truncate(block + within);
    if (!input.rarely()) return file.flip_bits(block + within, std::byte{input.byte()});
    file.write_durably(input.below(file.size() / block_size) * block_size, file.read(block, block_size).span());
}

void check_damaged_journal(std::string_view bytes) {
    sim::Solo solo;
    Input input(bytes);
    const JournalStart start = must(solo.run(Journal::create(solo.env(), solo.disk(), ring_size)));
    auto journal = must(solo.run(Journal::open(solo.env(), solo.disk(), start))).journal;
    std::vector<std::string> written;
    for (std::size_t count = input.below(6); count > 0; --count) {
        written.push_back(pattern(input.below(6000)));
        must(solo.run(journal->sync(journal->append(written.back()))));
    }
    journal.reset();
    while (!input.empty()) damage(solo.disk().image("journal"), input);

    const auto opened = solo.run(Journal::open(solo.env(), solo.disk(), start));
    if (!opened) return require(opened.error().code == Errc::damaged, "damage is called damage");
    require(opened->records.size() <= written.size(), "no record is invented");
    for (std::size_t index = 0; index < opened->records.size(); ++index) {
        require(text_of(opened->records[index].span()) == written[index], "the records are a prefix of those written");
    }
}

/// The bytes are the body of a batch whose checksum is right.
void check_odd_batch(std::string_view body) {
    constexpr std::uint64_t header_size = 24;
    body = body.substr(0, 2 * block_size);
    sim::Solo solo;
    const JournalStart start = must(solo.run(Journal::create(solo.env(), solo.disk(), ring_size)));
    const std::string covered =
        encode(std::uint32_t{format_version}, start.position, header_size + body.size()).append(body);
    std::string batch = encode(crc32c(bytes_of(covered), start.salt)) + covered;
    batch.resize(round_up(batch.size(), block_size));
    solo.disk().image("journal").write_durably(start.position, bytes_of(batch));

    const auto opened = solo.run(Journal::open(solo.env(), solo.disk(), start));
    if (!opened) return require(opened.error().code == Errc::damaged, "damage is called damage");
    std::string joined;
    for (const Buffer& record : opened->records) encode_onto(joined, record);
    require(joined == body, "the records are what the batch held");
}

std::string sample_batch(sim::Dice& dice) { return encode(noise<40>(dice), std::string(), noise<10>(dice)); }

/// A record of chunk 1 or 2. Most mutations follow on from `logged`, since replay stops at the first that does not.
std::string draw_journal_record(Input& input, std::uint64_t& logged) {
    std::string record;
    if (input.rarely()) {
        record = encode_stored(
            chunk::JournalRecord{ChunkId{1 + input.below(2)}, input.take<decltype(chunk::JournalRecord::event)>()});
    } else {
        chunk::Logged event{.committed = logged + input.below(2), .mutation = input.take<chunk::Mutation>()};
        const auto data = input.take<Buffer>();
        if (input.rarely()) input(event.direct_sums);
        event.mutation.sequence = ++logged;
        event.mutation.size = data.size() + (event.direct_sums.size() * block_size);
        if (event.mutation.hole) {
            chunk::Span& hole = *event.mutation.hole;
            if (!input.rarely()) hole = {round_up(event.mutation.offset, block_size), input.below(4) * block_size};
            event.mutation.size += hole.size;
        }
        record = encode_stored(chunk::JournalRecord{ChunkId{1}, event}).append(text_of(data.span()));
    }
    if (input.rarely()) {
        const std::size_t at = input.below(record.size());
        record[at] = static_cast<char>(input.byte());
    }
    return record;
}

void check_odd_journal_records(std::string_view bytes) {
    sim::Solo solo;
    const DiskSettings settings{
        .cluster = {ClusterId{1}, {{"master", "master:1"}}}, .address = "disk:1", .tuning = sim::small_tuning()};
    must(solo.run(chunk::format(solo.env(), solo.disk(), settings)));
    {
        const auto stamp = must(solo.run(open_stamped(solo.disk(), chunk::stamp_table, ClusterId{1}))).second;
        const auto journal = must(solo.run(Journal::open(solo.env(), solo.disk(), stamp.journal))).journal;
        journal->append(encode_stored(chunk::JournalRecord{ChunkId{1}, chunk::Installed{{.version = 1, .born = 1}}}));
        std::uint64_t logged = 0;
        for (Input input(bytes); !input.empty();) {
            std::string record = draw_journal_record(input, logged);
            if (journal->has_room(record.size())) journal->append(std::move(record));
        }
        must(solo.run(journal->sync(journal->cut().position)));
    }
    const auto server = solo.run(chunk::start(solo.env(), solo.disk(), settings));
    if (!server) return require(server.error().message.contains(solo.disk().path()), "a refusal names the directory");
    // Long enough for a checkpoint and a scrub.
    solo.run_for(settings.tuning.scrub_period * 2);
}

/// One master, and a copy of every chunk on each chunk server.
class SmallCluster {
public:
    explicit SmallCluster(std::size_t copies) : cluster_(world_, shape_for(copies)) {
        const auto all_up = [copies](const ClusterStatus& status) {
            return std::cmp_equal(std::ranges::count_if(status.disks, &DiskStatus::up), copies);
        };
        must(world_.run(cluster_.admin(), cluster_.await_status(all_up, 1min)));
    }

    sim::World& world() { return world_; }
    sim::SimCluster* operator->() { return &cluster_; }
    sim::Process& client() { return cluster_.client(0); }
    Deadline in(Duration time) { return client().loop().after(time); }

    template <class T>
    T run(Task<T> task) {
        return world_.run(client(), std::move(task));
    }

    InodeId write_file(const std::string& content) {
        auto file = must(run(connect().create(root_inode, "written", {}, client::Access::write, in(1min))));
        must(run(file.handle->write(0, Buffer::copy_of(bytes_of(content)), in(1min))));
        must(run(file.handle->flush(in(1min))));
        return file.handle->inode();
    }

    /// From a client that has nothing cached.
    Result<std::string> read_file(InodeId inode, std::uint64_t offset, std::size_t size) {
        const auto handle = must(run(connect().open(inode, client::Access::follow, in(1min))));
        const Buffer bytes = TRY(run(handle->read(offset, size, in(5s))));
        return std::string(text_of(bytes.span()));
    }

private:
    static sim::Shape shape_for(std::size_t copies) {
        sim::Shape shape{.masters = 1, .chunk_servers = copies, .clients = 1};
        shape.tuning.copies = copies;
        return shape;
    }

    client::Core& connect() { return client().keep(must(run(cluster_.connect(client(), in(1min))))); }

    sim::World world_{1};
    sim::SimCluster cluster_;
};

void check_damaged_chunks(std::string_view bytes) {
    SmallCluster cluster(1);
    Input input(bytes);
    const std::string content = pattern(block_size + input.below(150 * KiB));
    const InodeId file = cluster.write_file(content);
    const std::uint64_t offset = input.below(content.size());
    cluster.world().run_for(6s);  // Until a checkpoint, reads come from memory.

    sim::SimDisk& disk = cluster->disks().front()->process.disk();
    const std::vector<std::string> names = disk.names_in(sim::chunk_folder);
    require(!names.empty(), "the chunks have been written back");
    const bool is_sound = input.empty();
    while (!input.empty()) {
        const std::string& name = names[input.below(names.size())];
        damage(disk.image(fmt::format("{}/{}", sim::chunk_folder, name)), input);
    }
    const Result<std::string> read = cluster.read_file(file, offset, content.size());
    require(read ? *read == content.substr(offset) : !is_sound,
            "a read gives the right bytes, or after damage an error");
    require(cluster->surprises().empty(), "no server gives up");
}

/// A client with a good key, a lease and a ticket, which sends whatever it likes.
class OddClient {
public:
    explicit OddClient(SmallCluster& cluster) : cluster_(cluster) {
        const MasterAddress& master = cluster->settings().masters.front();
        master_ = Channel::dial(cluster.client().env(), Plane::control, {master.address, master.key.control});
        client_ = must(call(*master_, BeginLease{})).client;
        must(call(*master_,
                  ApplyChanges{client_, ++sequences_.front(), {{{}, Make{root_inode, "a", {}, {HoldMode::write}}}}}));
        const FileMap map = must(call(*master_, MapRange{client_, InodeId{2}, 0, Intent::append}));
        place_ = must(call(*master_, LocateChunk{client_, map.extents.at(0).chunk, true}));
        disk_ = Channel::dial(cluster.client().env(), Plane::data, place_.replicas.at(0));
    }

    /// Others would have to wait out the lease for any delegation that it has come by.
    void leave() { must(call(*master_, EndLease{client_})); }

    void send_one(Input& input) {
        using ToMaster =
            std::variant<BeginLease, ApplyChanges, ApplyAhead, RenewCache, FindLock, MakeWay, GetInode, ListDirectory,
                         MapRange, AwaitGrowth, LocateChunk, GetUsage, ChangeNode, Mutate, Invalidate>;
        using ToDisk = std::variant<ReadChunk, Mutate, Hello, Peek, Fill>;
        const auto send_to = [&](Channel& channel) {
            return [&](auto request) {
                if (!input.rarely()) make_plausible(request, input);
                std::ignore = call(channel, std::move(request));
            };
        };
        must(call(*master_, RenewLease{client_}));
        if (input.take<bool>()) return std::visit(send_to(*master_), input.take<ToMaster>());
        std::visit(send_to(*disk_), input.take<ToDisk>());
    }

private:
    template <class Request>
    Result<typename Request::Reply> call(Channel& channel, Request request) {
        return cluster_.run(channel.call(std::move(request), cluster_.in(2s)));
    }

    /// Gets the request past the first checks, and leaves its offsets and sizes as they are.
    template <class Request>
    void make_plausible(Request& request, Input& input) {
        if constexpr (requires { request.client; }) request.client = client_;
        if constexpr (std::same_as<Request, ApplyChanges>) request.sequence = ++sequences_.at(raw(request.queue));
        if constexpr (std::same_as<Request, ApplyAhead>) request.part.first = 1;
        if constexpr (std::same_as<Request, MapRange>) request.inode = InodeId{2};
        if constexpr (requires { request.ticket; }) {
            request.ticket = place_.ticket;
            request.version = place_.version;
        }
        if constexpr (std::same_as<Request, Mutate>) {
            if (input.take<bool>()) request.erase = 0;
            if (request.erase == 0) request.payload = input.take<Buffer>();
            request.checksum = crc32c(request.payload.span());
            if (input.take<bool>()) request.stamp.confirmed = request.stamp.number;
        }
    }

    SmallCluster& cluster_;
    std::shared_ptr<Channel> master_;
    std::shared_ptr<Channel> disk_;
    ClientId client_{};
    std::array<std::uint64_t, 2> sequences_{};
    ChunkPlace place_;
};

void check_absurd_requests(std::string_view bytes) {
    SmallCluster cluster(2);
    OddClient client(cluster);
    for (Input input(bytes); !input.empty();) client.send_one(input);
    client.leave();
    const std::string content = pattern(100);
    require(must(cluster.read_file(cluster.write_file(content), 0, 200)) == content, "other clients are still served");
    require(cluster->surprises().empty(), "no server gives up");
}

}  // namespace

std::vector<Target> server_targets() {
    return {{"damaged_journal", check_damaged_journal, noise<40>, 1'000},
            {"odd_batch", check_odd_batch, sample_batch, 1'000},
            {"odd_journal_records", check_odd_journal_records, noise<100>, 300},
            {"damaged_chunks", check_damaged_chunks, noise<24>, 200},
            {"absurd_requests", check_absurd_requests, noise<800>, 200}};
}

}  // namespace gabion::fuzz
