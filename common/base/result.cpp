#include "common/base/result.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace gabion {

int to_errno(Errc code) {
    switch (code) {
        case Errc::not_found:
            return ENOENT;
        case Errc::exists:
            return EEXIST;
        case Errc::not_directory:
            return ENOTDIR;
        case Errc::is_directory:
            return EISDIR;
        case Errc::not_empty:
            return ENOTEMPTY;
        case Errc::invalid_argument:
            return EINVAL;
        case Errc::name_too_long:
            return ENAMETOOLONG;
        case Errc::too_many_links:
            return ELOOP;
        case Errc::permission_denied:
            return EACCES;
        case Errc::read_only:
            return EROFS;
        case Errc::no_space:
            return ENOSPC;
        case Errc::too_large:
            return EFBIG;
        case Errc::timed_out:
            return ETIMEDOUT;
        case Errc::unavailable:
            return EHOSTUNREACH;
        case Errc::unsupported:
            return EOPNOTSUPP;
        case Errc::closed:
            return EBADF;
        case Errc::not_permitted:
            return EPERM;
        case Errc::no_attribute:
            return ENODATA;
        case Errc::would_block:
            return EAGAIN;
        case Errc::too_many_locks:
            return ENOLCK;
        default:
            return EIO;
    }
}

std::unexpected<Error> fail_errno(int number, std::string_view what) {
    Errc code = Errc::io_error;
    for (const Errc known : {Errc::not_found, Errc::exists, Errc::not_directory, Errc::is_directory,
                             Errc::permission_denied, Errc::no_space}) {
        if (to_errno(known) == number) code = known;
    }
    return fail(code, "{}: {}", what, std::generic_category().message(number));
}

void assertion_failed(const char* condition, const char* file, int line) {
    fmt::print(stderr, "gabion: bug at {}:{}: {} does not hold\n", file, line, condition);
    std::abort();
}

}  // namespace gabion
