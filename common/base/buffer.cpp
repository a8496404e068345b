#include "common/base/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <vector>

#include "common/base/result.h"
#include "common/base/units.h"

namespace gabion {
namespace {

/// Fresh pages cost a fault each, which is more than encrypting them, so large allocations are kept for reuse.
/// They bypass malloc, whose heaps fragment badly under large aligned requests.
class Pool {
public:
    static constexpr std::size_t smallest = 64 * KiB;

    /// Four sizes for each power of two, so that at most a fifth is wasted.
    static std::size_t capacity_for(std::size_t size) { return round_up(size, std::bit_floor(size) / 4); }

    std::byte* take(std::size_t capacity) {
        {
            const std::lock_guard lock(mutex_);
            if (auto& spare = spares_[capacity]; !spare.empty()) {
                std::byte* memory = spare.back();
                spare.pop_back();
                spare_bytes_ -= capacity;
                return memory;
            }
        }
        void* memory =
            mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (memory == MAP_FAILED) throw std::bad_alloc();
        return static_cast<std::byte*>(memory);
    }

    void give_back(std::byte* memory, std::size_t capacity) {
        const std::lock_guard lock(mutex_);
        // Other sizes make room first, so that the pool follows the workload.
        for (auto& [size, spare] : spares_) {
            for (; size != capacity && !spare.empty() && spare_bytes_ + capacity > max_spare_bytes; spare.pop_back()) {
                munmap(spare.back(), size);
                spare_bytes_ -= size;
            }
        }
        if (spare_bytes_ + capacity > max_spare_bytes) {
            munmap(memory, capacity);
            return;
        }
        spares_[capacity].push_back(memory);
        spare_bytes_ += capacity;
    }

private:
    static constexpr std::size_t max_spare_bytes = 64 * MiB;

    std::mutex mutex_;
    std::map<std::size_t, std::vector<std::byte*>> spares_;
    std::size_t spare_bytes_ = 0;
};

Pool& pool() {
    // Never destroyed: buffers held by other static objects may be freed after it.
    static auto* const instance = new Pool;
    return *instance;
}

// The sanitizer sees only what the ordinary allocator hands out.
constexpr bool use_pool = !__has_feature(address_sanitizer);

}  // namespace

Buffer Buffer::allocate(std::size_t size) {
    if (size == 0) return {};
    if (size < block_size) {
        auto owner = std::make_shared_for_overwrite<std::byte[]>(size);
        std::byte* memory = owner.get();
        return {{std::move(owner), memory}, size};
    }
    if (size < Pool::smallest || !use_pool) {
        constexpr std::align_val_t alignment{block_size};
        auto* memory = static_cast<std::byte*>(operator new(size, alignment));
        return {{memory, [](std::byte* unused) { operator delete(unused, alignment); }}, size};
    }
    const std::size_t capacity = Pool::capacity_for(size);
    return {{pool().take(capacity), [capacity](std::byte* unused) { pool().give_back(unused, capacity); }}, size};
}

Buffer Buffer::zeros(std::size_t size) {
    Buffer buffer = allocate(size);
    std::ranges::fill(buffer.span(), std::byte{0});
    return buffer;
}

Buffer Buffer::copy_of(ByteView bytes) {
    Buffer buffer = allocate(bytes.size());
    buffer.fill(0, bytes);
    return buffer;
}

bool Buffer::is_aligned() const { return reinterpret_cast<std::uintptr_t>(data()) % block_size == 0; }

Buffer Buffer::slice(std::size_t offset, std::size_t size) const {
    GABION_ASSERT(offset <= this->size() && size <= this->size() - offset);
    if (size == 0) return {};
    return {{data_, data() + offset}, size};
}

void Buffer::fill(std::size_t offset, ByteView bytes) const {
    GABION_ASSERT(offset <= size() && bytes.size() <= size() - offset);
    if (!bytes.empty()) std::memcpy(data() + offset, bytes.data(), bytes.size());
}

Buffer join(const std::vector<Buffer>& parts) {
    if (parts.size() == 1) return parts.front();
    std::size_t size = 0;
    for (const Buffer& part : parts) size += part.size();
    const Buffer whole = Buffer::allocate(size);
    for (std::size_t filled = 0; const Buffer& part : parts)
        whole.fill(std::exchange(filled, filled + part.size()), part.span());
    return whole;
}

}  // namespace gabion
