#include <gabion/framing.h>

#include <algorithm>

#include "common/base/checksum.h"
#include "common/base/result.h"
#include "common/wire/files.h"

namespace gabion::framing {
namespace {

/// No end of it is also a start of it, so two occurrences never overlap. F7 does not occur in UTF-8.
constexpr std::string_view magic = "\xF7GR";
constexpr char version = 1;
constexpr std::size_t marker_size = magic.size() + 1;
constexpr std::size_t word_size = 4;
constexpr std::size_t head_size = 2 * word_size;
static_assert(marker_size + head_size == overhead);

constexpr std::size_t nowhere = std::string_view::npos;

void put_word(std::string& out, std::size_t word) {
    for (std::size_t at = 0; at < word_size; ++at) out += static_cast<char>(word >> (8 * at));
}

std::uint32_t word_at(std::string_view bytes, std::size_t start) {
    std::uint32_t word = 0;
    for (std::size_t at = 0; at < word_size; ++at) {
        word |= std::uint32_t{static_cast<unsigned char>(bytes[start + at])} << (8 * at);
    }
    return word;
}

std::uint32_t checksum(std::string_view length, ByteView payload) { return crc32c(payload, crc32c(bytes_of(length))); }

/// Removes from `text`, and returns, everything up to the end of the first magic.
std::string_view take_through_magic(std::string_view& text) {
    const std::size_t at = text.find(magic);
    const std::string_view taken = text.substr(0, at == nowhere ? at : at + magic.size());
    text.remove_prefix(taken.size());
    return taken;
}

std::size_t find_marker(std::string_view text) {
    std::size_t at = text.find(magic);
    while (at != nowhere && (at + marker_size > text.size() || text[at + magic.size()] == '\0')) {
        at = text.find(magic, at + 1);
    }
    return at;
}

}  // namespace

Result<std::vector<std::byte>> frame(std::span<const std::byte> payload) {
    const auto too_large = [&] {
        return fail(Errc::too_large, "a payload of {} bytes does not fit in a record of 16 MiB", payload.size());
    };
    if (payload.size() > max_record_size - overhead) return too_large();
    std::string body;
    put_word(body, payload.size());
    put_word(body, checksum(body, payload));
    body += text_of(payload);

    std::vector<std::byte> framed;
    framed.reserve(marker_size + body.size());
    const auto put = [&](std::string_view text) {
        framed.insert(framed.end(), bytes_of(text).begin(), bytes_of(text).end());
    };
    put(magic);
    framed.push_back(std::byte{version});
    for (std::string_view rest = body; !rest.empty();) {
        const std::string_view run = take_through_magic(rest);
        put(run);
        if (run.ends_with(magic)) framed.push_back(std::byte{0});
    }
    if (framed.size() > max_record_size) return too_large();
    return framed;
}

Parser::Parser(std::uint64_t offset, Start start) : offset_(offset), searching_(start == Start::anywhere) {}

void Parser::feed(std::span<const std::byte> bytes) {
    input_.erase(0, std::exchange(parsed_, 0));
    input_ += text_of(bytes);
}

Result<std::optional<Record>> Parser::next() {
    if (searching_ && !find_frame()) return std::nullopt;
    const std::string_view marker = unparsed().substr(0, marker_size);
    if (marker.size() < marker_size) return std::nullopt;
    if (find_marker(marker) != 0) return skip_frame(Errc::damaged, "no frame starts here");
    if (marker.back() != version) {
        return skip_frame(Errc::unsupported, fmt::format("this build reads frames of version {}, not {}", int{version},
                                                         int{static_cast<unsigned char>(marker.back())}));
    }
    if (!length_) {
        const std::optional<std::string_view> head = TRY(body(head_size));
        if (!head) return std::nullopt;
        length_ = word_at(*head, 0);
        if (*length_ > max_record_size - overhead) return skip_frame(Errc::damaged, "the frame's length is impossible");
    }
    const std::optional<std::string_view> whole = TRY(body(head_size + *length_));
    if (!whole) return std::nullopt;
    const Record record{offset_, bytes_of(whole->substr(head_size))};
    if (word_at(*whole, word_size) != checksum(whole->substr(0, word_size), record.payload)) {
        return skip_frame(Errc::damaged, "the frame fails its checksum");
    }
    advance(marker_size + whole->size() + zeros_);
    return record;
}

Result<> Parser::finish() const {
    if (searching_ || unparsed().empty()) return {};
    return fail(Errc::damaged, "at offset {}: the file ends inside a frame", offset_);
}

std::string_view Parser::unparsed() const { return std::string_view(input_).substr(parsed_); }

bool Parser::find_frame() {
    const std::string_view rest = unparsed();
    const std::size_t at = find_marker(rest);
    searching_ = at == nowhere;
    // The last few bytes may yet turn out to start a marker.
    advance(searching_ ? rest.size() - std::min(rest.size(), magic.size()) : at);
    return !searching_;
}

/// The first `size` bytes of the current frame's body, without the inserted zeros, once they are all here.
Result<std::optional<std::string_view>> Parser::body(std::size_t size) {
    const std::string_view stored = unparsed().substr(marker_size);
    for (std::size_t at = 0; (at = stored.substr(0, size + zeros_).find(magic, scanned_)) != nowhere; ++zeros_) {
        if (at + marker_size > stored.size()) return std::nullopt;
        if (stored[at + magic.size()] != '\0') return skip_frame(Errc::damaged, "the frame is cut short");
        scanned_ = at + marker_size;
    }
    std::string_view rest = stored.substr(0, size + zeros_);
    scanned_ = std::max(scanned_, rest.size() - std::min(rest.size(), magic.size() - 1));
    if (rest.size() < size + zeros_) return std::nullopt;
    if (zeros_ == 0) return rest;

    unescaped_.clear();
    while (!rest.empty()) {
        unescaped_ += take_through_magic(rest);
        if (!rest.empty()) rest.remove_prefix(1);
    }
    return unescaped_;
}

void Parser::advance(std::size_t size) {
    parsed_ += size;
    offset_ += size;
    length_.reset();
    scanned_ = 0;
    zeros_ = 0;
}

std::unexpected<Error> Parser::skip_frame(Errc code, std::string_view why) {
    std::unexpected<Error> error = fail(code, "at offset {}: {}", offset_, why);
    advance(1);
    searching_ = true;
    return error;
}

}  // namespace gabion::framing
