#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace gabion {

using ByteView = std::span<const std::byte>;

inline ByteView bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

/// A counted reference to bytes. Copies and slices share them, so data passes from socket to disk without being
/// copied, and outlives a cancelled caller for as long as the kernel needs it. Fill a buffer before sharing it.
class Buffer {
public:
    Buffer() = default;

    /// Uninitialised. Aligned for direct I/O if `size` is at least one block. Large buffers come from a pool.
    static Buffer allocate(std::size_t size);
    static Buffer zeros(std::size_t size);
    static Buffer copy_of(ByteView bytes);

    [[nodiscard]] std::byte* data() const { return data_.get(); }
    [[nodiscard]] std::size_t size() const { return data_ ? size_ : 0; }
    [[nodiscard]] bool empty() const { return size() == 0; }
    [[nodiscard]] std::span<std::byte> span() const { return {data(), size()}; }
    [[nodiscard]] bool is_aligned() const;

    [[nodiscard]] Buffer slice(std::size_t offset, std::size_t size) const;
    [[nodiscard]] Buffer from(std::size_t offset) const { return slice(offset, size() - offset); }

    /// Copies `bytes` in, starting at `offset`.
    void fill(std::size_t offset, ByteView bytes) const;

private:
    Buffer(std::shared_ptr<std::byte> data, std::size_t size) : data_(std::move(data)), size_(size) {}

    std::shared_ptr<std::byte> data_;
    std::size_t size_ = 0;
};

/// One buffer of all the parts, copied only if there are several.
Buffer join(const std::vector<Buffer>& parts);

}  // namespace gabion
