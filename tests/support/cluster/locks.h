#pragma once

#include <cstdint>

#include "tests/support/cluster/files.h"

// Exclusive locks on whole files. Each function returns the call's errno, or 0.
namespace gabion::test {

enum class LockCall : std::uint8_t { flock, fcntl };

int try_lock(const Descriptor& file, LockCall call);
int wait_for_lock(const Descriptor& file, LockCall call);
int unlock(const Descriptor& file, LockCall call);

}  // namespace gabion::test
