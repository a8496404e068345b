#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/buffer.h"
#include "common/config/settings.h"
#include "common/runtime/env.h"
#include "common/runtime/task.h"
#include "common/wire/files.h"
#include "common/wire/status.h"

// The client as coroutines on one loop. The blocking library, the mount and the simulator are all built on it.
//
// Every call retries through failovers until its deadline. Then it fails with Errc::timed_out or, if a change may
// still land, with Errc::outcome_unknown. Any call may be cancelled, with the same meaning as its deadline passing.
namespace gabion::client {

struct Opening;
struct Parts;

enum class Access : std::uint8_t {
    read,
    follow,  ///< Reads a file that others are expected to write, so it caches nothing.
    write,   ///< Reads and writes at offsets.
    append,  ///< Everything that `write` may do, and record append. Nothing is cached or buffered.
};

inline bool writes(Access access) { return access == Access::write || access == Access::append; }

struct Stat {
    Attributes attributes;
    /// Until when the caller may reuse them, unless a recall names the inode first. In the past without a delegation.
    Instant valid_until;
    /// From `lookup` and `peek`: the same for the name, unless a recall names it, or its whole directory.
    Instant name_valid_until;
};

/// What the caller must stop reusing. It is never told of the effects of its own calls.
struct Recalled {
    InodeId inode{};      ///< If any: its attributes, extended attributes and data.
    InodeId directory{};  ///< If any: its attributes, and...
    std::string name;     ///< ...this entry, if any, which is about to be made, removed or replaced.
    /// ...and every entry, with the attributes of those that are not directories. Most of them will not change.
    bool whole = false;
};

enum class Blocking : std::uint8_t { no, yes };
enum class Seek : std::uint8_t { data, hole };

/// One open of a file, which keeps it alive even if it is unlinked. It must outlive its calls, and the Core must
/// outlive it. Destroying it without `flush` still writes what is buffered, but nobody hears of a failure.
class Handle {
public:
    explicit Handle(std::unique_ptr<Opening> opening);
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle();

    [[nodiscard]] InodeId inode() const;

    /// Whether the caller may keep what it reads, until a recall names the inode.
    [[nodiscard]] bool delegated() const;

    /// Whether the client has lost a lease since this was opened. Others may then have written what it had cached.
    [[nodiscard]] bool outlived_lease() const;

    /// Whether locks went with such a lease. Its writes then fail.
    [[nodiscard]] bool outlived_locks() const;

    /// Shorter than `size` only at the end of the file.
    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size, Deadline deadline);

    /// Waits until the file has bytes at `offset`, and yields up to `size` of them. Does not poll.
    /// Fails with Errc::invalid_argument if the file is, or is cut, shorter than `offset`.
    Task<Result<Buffer>> follow(std::uint64_t offset, std::size_t size, Deadline deadline);

    /// May return once `data` is buffered. The buffer is kept, not copied, so it must not change afterwards.
    Task<Result<>> write(std::uint64_t offset, Buffer data, Deadline deadline);

    /// Lands `records` (1 byte to 16 MiB) whole and exactly once, and yields their offset when they are on disk.
    /// Calls that overlap are pipelined, and land in the order they started. None lands without those ahead of it.
    Task<Result<std::uint64_t>> append(Buffer records, Deadline deadline);

    /// Returns once the file's creation, and every write and change of attributes that has returned, is on disk.
    /// Each handle hears once of a write that was lost.
    Task<Result<>> flush(Deadline deadline);

    /// Turns those bytes into zeros, and frees the whole blocks among them. The size stays.
    Task<Result<>> punch(std::uint64_t offset, std::uint64_t size, Deadline deadline);

    /// Where the first data or hole at or after `offset` is. The end of the file counts as a hole. Nothing if there is
    /// none, or if `offset` is not within the file.
    Task<Result<std::optional<std::uint64_t>>> seek(std::uint64_t offset, Seek what, Deadline deadline);

    /// Sets, changes or removes a lock, across the cluster. Without blocking, it fails with Errc::would_block. If it
    /// fails or is cancelled, no lock is gained. An owner's locks also go with the handle that it last locked through.
    /// Removing locks costs nothing if the owner has none.
    ///
    /// If the client loses its lease while it has locks on a file, the handles that were open then fail every later
    /// read, write and new lock with Errc::lease_lost.
    Task<Result<>> lock(Lock wanted, Blocking blocking, Deadline deadline);

    /// A lock that is in the way of `wanted`, if there is one.
    Task<Result<std::optional<Lock>>> find_lock(Lock wanted, Deadline deadline);

private:
    std::unique_ptr<Opening> opening_;
};

struct Created {
    Stat stat;
    std::unique_ptr<Handle> handle;
};

/// The directory that holds, or would hold, the last name of a path.
struct Location {
    InodeId directory{};
    std::string name;
};

enum class LastLink : std::uint8_t { follow, keep };

class Core {
public:
    /// Fails at once if the masters refuse the key or belong to another cluster.
    static Task<Result<std::unique_ptr<Core>>> connect(Env env, ClientSettings settings, Deadline deadline);

    /// Needs no client lease, so it also answers when the cluster cannot be written.
    static Task<Result<ClusterStatus>> status(Env env, ClusterSettings cluster, Deadline deadline);

    explicit Core(std::unique_ptr<Parts> parts);
    ~Core();

    /// Gives the client lease back, so that nobody has to wait for it to run out. Destroy every Handle first.
    Task<Result<>> disconnect(Deadline deadline);

    /// What the key allows. Paths start at its `root`.
    [[nodiscard]] const Limits& limits() const;

    /// Before another client may change what is cached here, `drop` is awaited. It must return once the caller has
    /// discarded that, or its time has run out. Calls are served meanwhile.
    void on_recall(std::function<Task<>(Recalled)> drop);

    /// `create`, `unlink`, and changes to the attributes of a file that is open for writing may return a few
    /// milliseconds before they are on disk. Other changes do not, and take the earlier ones with them if they are in
    /// the same directory. This waits for all, and fails once if some were lost with a lease.
    Task<Result<>> sync(Deadline deadline);

    Task<Result<Stat>> lookup(InodeId directory, std::string name, Deadline deadline);
    Task<Result<Stat>> stat(InodeId inode, Deadline deadline);
    Task<Result<std::string>> read_link(InodeId inode, Deadline deadline);
    Task<Result<Xattrs>> xattrs(InodeId inode, Deadline deadline);
    Task<Result<DirectoryPage>> list(InodeId directory, std::string after_name, Deadline deadline);
    /// What `lookup` would give, if the name exists and that needs no waiting. So it is for most of a fresh listing.
    std::optional<Stat> peek(InodeId directory, const std::string& name);
    Task<Result<Usage>> usage(Deadline deadline);

    /// Paths start at the root, with or without a leading slash, and may hold ".", ".." and symbolic links.
    Task<Result<Stat>> resolve(std::string path, LastLink last, Deadline deadline);
    /// Fails with Errc::invalid_argument if the path has no last name, as "/" or "a/..".
    Task<Result<Location>> locate(std::string path, Deadline deadline);

    /// These two fail with Errc::exists if the name is taken. `create` makes a file and opens it.
    Task<Result<Stat>> make(InodeId directory, std::string name, NewInode inode, Deadline deadline);
    Task<Result<Created>> create(InodeId directory, std::string name, NewInode inode, Access access, Deadline deadline);

    /// Gives an inode that is no directory, and has a name, another.
    Task<Result<Stat>> link(InodeId inode, Location name, Deadline deadline);

    Task<Result<std::unique_ptr<Handle>>> open(InodeId inode, Access access, Deadline deadline);
    /// Extended attributes are changed here too. ACLs and the mode are kept in step.
    /// A change that is made `through` a handle is refused when its writes would be, after a loss of locks.
    Task<Result<Stat>> set_attributes(InodeId inode, AttributeChanges changes, Deadline deadline,
                                      const Handle* through = nullptr);
    /// How many copies the file has, or what is made in the directory will have. Setting it for a file also changes
    /// the chunks it has, in the background.
    Task<Result<std::uint32_t>> copies(InodeId inode, Deadline deadline);
    Task<Result<>> set_copies(InodeId inode, std::uint32_t copies, Deadline deadline);

    Task<Result<>> unlink(InodeId directory, std::string name, Deadline deadline);
    Task<Result<>> remove_directory(InodeId directory, std::string name, Deadline deadline);
    Task<Result<>> rename(Location from, Location to, Replace replace, Deadline deadline);

private:
    std::unique_ptr<Parts> parts_;
};

}  // namespace gabion::client
