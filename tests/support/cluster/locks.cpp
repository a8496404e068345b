#include "tests/support/cluster/locks.h"

#include <fcntl.h>
#include <sys/file.h>

namespace gabion::test {
namespace {

int change_lock(const Descriptor& file, LockCall call, int operation) {
    if (call == LockCall::flock) return error_of(flock(file.number(), operation));
    struct flock whole{};
    whole.l_type = operation == LOCK_UN ? F_UNLCK : F_WRLCK;
    return error_of(fcntl(file.number(), operation == LOCK_EX ? F_SETLKW : F_SETLK, &whole));
}

}  // namespace

int try_lock(const Descriptor& file, LockCall call) { return change_lock(file, call, LOCK_EX | LOCK_NB); }
int wait_for_lock(const Descriptor& file, LockCall call) { return change_lock(file, call, LOCK_EX); }
int unlock(const Descriptor& file, LockCall call) { return change_lock(file, call, LOCK_UN); }

}  // namespace gabion::test
