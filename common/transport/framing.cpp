#include "common/transport/framing.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

namespace gabion {
namespace {

constexpr std::byte framing_version{1};
constexpr std::size_t head_size_at = 1;
constexpr std::size_t payload_size_at = 5;

/// Enough to keep the socket busy while the next payload is fetched.
constexpr std::size_t drained_size = 2 * MiB;

Result<> check_sizes(std::size_t head, std::size_t payload) {
    if (head <= Frame::max_head && payload <= Frame::max_payload) return {};
    return fail(Errc::too_large,
                "a message with a head of {} bytes and a payload of {} is over the limits of {} and {}", head, payload,
                Frame::max_head, Frame::max_payload);
}

std::size_t stream_size(const Frame& frame) { return sizeof(FrameHeader) + frame.head.size() + frame.payload.size(); }

/// The rest of whichever part of a frame holds the byte at `offset`.
template <class Byte>
std::span<Byte> part_at(std::size_t offset, std::span<Byte> header, std::span<Byte> head, std::span<Byte> payload) {
    if (offset < header.size()) return header.subspan(offset);
    offset -= header.size();
    return offset < head.size() ? head.subspan(offset) : payload.subspan(offset - head.size());
}

}  // namespace

void store_little32(std::span<std::byte> bytes, std::size_t at, std::uint32_t value) {
    const std::uint32_t little = htole32(value);
    std::memcpy(&bytes[at], &little, sizeof little);
}

std::uint32_t load_little32(ByteView bytes, std::size_t at) {
    std::uint32_t little = 0;
    std::memcpy(&little, &bytes[at], sizeof little);
    return le32toh(little);
}

Result<> Outbox::push(Frame frame) {
    TRY(check_sizes(frame.head.size(), frame.payload.size()));
    if (closed_) return {};
    FrameHeader header{framing_version};
    store_little32(header, head_size_at, static_cast<std::uint32_t>(frame.head.size()));
    store_little32(header, payload_size_at, static_cast<std::uint32_t>(frame.payload.size()));
    size_ += stream_size(frame);
    entries_.push_back({header, std::move(frame)});
    return {};
}

ByteView Outbox::front() const {
    const auto& [header, frame] = entries_.front();
    return part_at<const std::byte>(offset_, header, bytes_of(frame.head), frame.payload.span());
}

void Outbox::consume(std::size_t size) {
    size_ -= size;
    offset_ += size;
    if (offset_ == stream_size(entries_.front().frame)) {
        entries_.pop_front();
        offset_ = 0;
    }
    if (size_ <= drained_size) drained_.notify();
}

ByteView Outbox::take(std::span<std::byte> target) {
    std::size_t taken = 0;
    while (!empty() && taken < target.size()) {
        const ByteView run = front();
        const std::size_t size = std::min(run.size(), target.size() - taken);
        std::memcpy(target.data() + taken, run.data(), size);
        consume(size);
        taken += size;
    }
    return target.first(taken);
}

void Outbox::close() {
    closed_ = true;
    entries_.clear();
    size_ = 0;
    drained_.notify();
}

Task<> Outbox::drain() {
    while (size_ > drained_size) co_await drained_.wait();
}

std::span<std::byte> FrameAssembler::space() {
    return part_at<std::byte>(offset_, header_, std::as_writable_bytes(std::span(frame_.head)), frame_.payload.span());
}

Result<std::optional<Frame>> FrameAssembler::advance(std::size_t size) {
    offset_ += size;
    if (offset_ == header_.size()) TRY(allocate());
    if (missing() > 0) return std::nullopt;
    offset_ = 0;
    return std::exchange(frame_, {});
}

std::size_t FrameAssembler::missing() const { return stream_size(frame_) - offset_; }

Result<> FrameAssembler::allocate() {
    if (header_.front() != framing_version) {
        return fail(Errc::unsupported, "the peer frames its messages in format {}, and this build knows only format {}",
                    std::to_integer<int>(header_.front()), std::to_integer<int>(framing_version));
    }
    const std::size_t head = load_little32(header_, head_size_at);
    const std::size_t payload = load_little32(header_, payload_size_at);
    TRY(check_sizes(head, payload));
    frame_.head.resize(head);
    frame_.payload = Buffer::allocate(payload);
    return {};
}

}  // namespace gabion
