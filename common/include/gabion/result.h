#pragma once

#include <cstdint>
#include <expected>
#include <string>

namespace gabion {

/// Why a call failed. The numbers travel between machines, so new codes go at the end.
enum class Errc : std::uint8_t {
    not_found,
    exists,
    not_directory,
    is_directory,
    not_empty,
    invalid_argument,
    name_too_long,
    too_many_links,  ///< A path passes through too many symbolic links.
    permission_denied,
    read_only,
    no_space,
    too_large,        ///< A record, file or message is over its limit.
    timed_out,        ///< The deadline passed and the call changed nothing.
    unavailable,      ///< A server could not be reached.
    outcome_unknown,  ///< The change takes effect once or not at all, and there is no telling which.
    lease_lost,       ///< The client was cut off for longer than its lease, and its buffered writes were dropped.
    damaged,          ///< Stored bytes fail their checksum.
    io_error,
    malformed,      ///< A message, file or setting cannot be parsed.
    unsupported,    ///< A format version or an operation that this build does not know.
    closed,         ///< The object has been closed.
    not_permitted,  ///< No rights would allow it, as with a hard link to a directory.
    no_attribute,   ///< The file has no extended attribute of that name.
    would_block,    ///< Somebody else has a lock that is in the way.
    too_many_locks,

    // Servers use these to steer the library, which acts on them and does not return them.
    not_leader,
    conflict,  ///< A delegation must be recalled, or a chunk sealed, first.
    stale,     ///< What the caller knew about a chunk or a session is out of date.
};

struct Error {
    Errc code = Errc::io_error;
    std::string message;  ///< What happened and to what, for people to read.
};

/// A value, or the error that prevented it.
template <class T = void>
using Result = std::expected<T, Error>;

/// The nearest POSIX error number.
int to_errno(Errc code);

}  // namespace gabion
