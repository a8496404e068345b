#include "common/runtime/real/system.h"

#include <openssl/rand.h>

#include <algorithm>
#include <ctime>

#include "common/base/result.h"

namespace gabion {
namespace {

void generate(std::span<std::byte> bytes) {
    GABION_ASSERT(RAND_bytes_ex(nullptr, reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), 0) == 1);
}

}  // namespace

Instant SystemClock::now() const {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return Instant(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
}

WallTime SystemClock::wall_time() const { return std::chrono::system_clock::now(); }

void SystemRandom::fill(std::span<std::byte> bytes) {
    if (bytes.size() > sizeof(std::uint64_t)) {
        generate(bytes);
        return;
    }
    if (unused_ < bytes.size()) {
        generate(numbers_);
        unused_ = numbers_.size();
    }
    unused_ -= bytes.size();
    std::ranges::copy(std::span(numbers_).subspan(unused_, bytes.size()), bytes.begin());
}

}  // namespace gabion
