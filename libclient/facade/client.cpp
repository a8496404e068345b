#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "libclient/facade/convert.h"
#include "libclient/facade/impl.h"
#include "libclient/facade/paths.h"

namespace gabion {
namespace {

using client::Access;
using facade::PathCall;

NewInode own_inode(InodeKind kind, std::uint32_t mode, std::string_view target = {}) {
    return {.kind = kind, .mode = mode & 07777U, .uid = geteuid(), .gid = getegid(), .target = std::string(target)};
}

/// Runs the coroutine `work(call)` on the session's loop. A failure names the path.
template <class Work>
auto on_path(facade::Session& session, Timeout timeout, std::string_view path, Work work) {
    using Step = std::invoke_result_t<Work, const PathCall&>;
    return in_context(path.empty() ? "\"\"" : path, session.call(timeout, [&](Deadline deadline) -> Step {
        // An unset variable in a script must not come to mean the root.
        if (path.empty()) co_return fail(Errc::invalid_argument, "the path is empty");
        const PathCall call{session.core(), std::string(path), deadline};
        co_return co_await work(call);
    }));
}

/// The same for a call that also has a second path.
template <class Work>
Result<> on_paths(facade::Session& session, Timeout timeout, std::string_view from, std::string_view to, Work work) {
    return in_context(fmt::format("{} to {}", from, to),
                      session.call(timeout, [&](Deadline deadline) -> Task<Result<>> {
                          if (from.empty() || to.empty()) co_return fail(Errc::invalid_argument, "a path is empty");
                          const PathCall call{session.core(), std::string(from), deadline};
                          co_return co_await work(call);
                      }));
}

}  // namespace

Client::Client(std::shared_ptr<facade::Session> session, Timeout timeout)
    : session_(std::move(session)), timeout_(timeout) {}

Result<Client> Client::connect(const std::filesystem::path& config, const ClientOptions& options) {
    ClientConfig loaded = TRY(load_client_config(config));
    loaded.settings.label = options.label.empty()
                                ? fmt::format("{} (pid {}) on {}", program_invocation_short_name, getpid(), host_name())
                                : options.label;
    return Client(TRY(facade::Session::connect(std::move(loaded), options)), options.timeout);
}

Result<Client> Client::connect_from_environment(const ClientOptions& options) {
    const char* config = std::getenv("GABION_CONFIG");  // NOLINT(concurrency-mt-unsafe)
    if (config == nullptr || *config == '\0') {
        return fail(Errc::invalid_argument, "GABION_CONFIG is not set: it must name a client's settings file");
    }
    return connect(config, options);
}

Client Client::with_timeout(Timeout timeout) const { return {session_, timeout}; }

Result<> Client::sync() const { return session_->sync(timeout_); }

Result<FileInfo> Client::stat(std::string_view path, Symlink last) const {
    return facade::info_of(
        TRY(on_path(*session_, timeout_, path, [&](const PathCall& call) { return call.resolve(last); })));
}

Result<std::vector<DirectoryEntry>> Client::list(std::string_view path, std::string_view after,
                                                 std::size_t limit) const {
    return on_path(*session_, timeout_, path, [&](const PathCall& call) -> Task<Result<std::vector<DirectoryEntry>>> {
        const Attributes directory = CO_TRY(co_await call.resolve(Symlink::follow));
        if (directory.kind != InodeKind::directory) co_return fail(Errc::not_directory, "not a directory");
        std::vector<DirectoryEntry> entries;
        for (bool more = true; more && entries.size() < limit;) {
            const std::string last(entries.empty() ? after : entries.back().name);
            DirectoryPage page = CO_TRY(co_await call.core.list(directory.inode, last, call.deadline));
            for (NamedInode& entry : page.entries) {
                entries.push_back({std::move(entry.name), facade::type_of(entry.kind), raw(entry.inode)});
            }
            more = page.more;
        }
        entries.resize(std::min(entries.size(), limit));
        co_return entries;
    });
}

Result<> Client::make_directory(std::string_view path, std::uint32_t mode) const {
    return on_path(*session_, timeout_, path,
                   [&](const PathCall& call) { return call.make(own_inode(InodeKind::directory, mode)); });
}

Result<> Client::make_directories(std::string_view path, std::uint32_t mode) const {
    return on_path(*session_, timeout_, path,
                   [&](const PathCall& call) { return call.make_directories(own_inode(InodeKind::directory, mode)); });
}

Result<> Client::remove(std::string_view path) const {
    return on_path(*session_, timeout_, path, [](const PathCall& call) { return call.remove(); });
}

Result<> Client::rename(std::string_view from, std::string_view to, Overwrite overwrite) const {
    const Replace replace = overwrite == Overwrite::yes ? Replace::allowed : Replace::refused;
    return on_paths(*session_, timeout_, from, to,
                    [&](const PathCall& call) { return call.rename(std::string(to), replace); });
}

Result<> Client::exchange(std::string_view first, std::string_view second) const {
    return on_paths(*session_, timeout_, first, second,
                    [&](const PathCall& call) { return call.rename(std::string(second), Replace::exchange); });
}

Result<> Client::link(std::string_view existing, std::string_view path, Symlink last) const {
    return on_paths(*session_, timeout_, existing, path,
                    [&](const PathCall& call) { return call.link(std::string(path), last); });
}

Result<> Client::make_special(std::string_view path, FileType type, std::uint32_t mode, std::uint64_t device) const {
    if (type < FileType::fifo || type > FileType::block_device) {
        return fail(Errc::invalid_argument, "{}: a special file is a FIFO, a socket or a device", path);
    }
    NewInode inode = own_inode(facade::kind_of(type), mode);
    if (type == FileType::character_device || type == FileType::block_device) inode.device = device;
    return on_path(*session_, timeout_, path, [&](const PathCall& call) { return call.make(inode); });
}

Result<> Client::symlink(std::string_view target, std::string_view path) const {
    return on_path(*session_, timeout_, path,
                   [&](const PathCall& call) { return call.make(own_inode(InodeKind::symlink, 0777, target)); });
}

Result<std::string> Client::read_link(std::string_view path) const {
    return on_path(*session_, timeout_, path, [](const PathCall& call) -> Task<Result<std::string>> {
        const Attributes link = CO_TRY(co_await call.resolve(Symlink::itself));
        if (link.kind != InodeKind::symlink) co_return fail(Errc::invalid_argument, "not a symbolic link");
        co_return co_await call.core.read_link(link.inode, call.deadline);
    });
}

Result<> Client::set_attributes(std::string_view path, const FileChanges& changes, Symlink last) const {
    const AttributeChanges wanted{.mode = changes.mode,
                                  .uid = changes.uid,
                                  .gid = changes.gid,
                                  .accessed = changes.accessed,
                                  .modified = changes.modified};
    return on_path(*session_, timeout_, path, [&](const PathCall& call) { return call.change(wanted, last); });
}

Result<Xattrs> Client::xattrs(std::string_view path, Symlink last) const {
    return on_path(*session_, timeout_, path, [&](const PathCall& call) -> Task<Result<Xattrs>> {
        const Attributes found = CO_TRY(co_await call.resolve(last));
        co_return co_await call.core.xattrs(found.inode, call.deadline);
    });
}

Result<std::string> Client::xattr(std::string_view path, std::string_view name, Symlink last) const {
    auto found = TRY(xattrs(path, last)).extract(std::string(name));
    if (!found) return fail(Errc::no_attribute, "{}: there is no attribute {}", path, name);
    return std::move(found.mapped());
}

Result<> Client::set_xattr(std::string_view path, std::string_view name, std::string_view value, SetXattr when,
                           Symlink last) const {
    XattrChange change{XattrMode::set, std::string(name), std::string(value)};
    if (when == SetXattr::create) change.mode = XattrMode::create;
    if (when == SetXattr::replace) change.mode = XattrMode::replace;
    return on_path(*session_, timeout_, path,
                   [&](const PathCall& call) { return call.change({.xattr = change}, last); });
}

Result<> Client::remove_xattr(std::string_view path, std::string_view name, Symlink last) const {
    const XattrChange change{XattrMode::remove, std::string(name)};
    return on_path(*session_, timeout_, path,
                   [&](const PathCall& call) { return call.change({.xattr = change}, last); });
}

Result<std::uint32_t> Client::copies(std::string_view path) const {
    return on_path(*session_, timeout_, path, [](const PathCall& call) -> Task<Result<std::uint32_t>> {
        const Attributes found = CO_TRY(co_await call.resolve(Symlink::follow));
        co_return co_await call.core.copies(found.inode, call.deadline);
    });
}

Result<> Client::set_copies(std::string_view path, std::uint32_t copies) const {
    return on_path(*session_, timeout_, path, [&](const PathCall& call) -> Task<Result<>> {
        const Attributes found = CO_TRY(co_await call.resolve(Symlink::follow));
        co_return co_await call.core.set_copies(found.inode, copies, call.deadline);
    });
}

Result<ClusterUsage> Client::usage() const {
    const Usage room =
        TRY(session_->call(timeout_, [&](Deadline deadline) { return session_->core().usage(deadline); }));
    return ClusterUsage{.total_bytes = room.total_bytes, .free_bytes = room.free_bytes, .inodes = room.inodes};
}

Result<File> Client::open(std::string_view path, OpenMode mode, std::uint32_t permissions) const {
    const bool writable = mode != OpenMode::read;
    auto handle = TRY(on_path(*session_, timeout_, path, [&](const PathCall& call) {
        return call.open(mode, writable ? Access::write : Access::read, own_inode(InodeKind::file, permissions));
    }));
    return File(std::unique_ptr<File::Impl>(new File::Impl{.writable = writable,
                                                           .owner = session_->new_lock_owner(),
                                                           .file = {session_, timeout_, path, std::move(handle)}}));
}

Result<Appender> Client::appender(std::string_view path, std::uint32_t permissions) const {
    auto handle = TRY(on_path(*session_, timeout_, path, [&](const PathCall& call) {
        return call.open(OpenMode::create, Access::append, own_inode(InodeKind::file, permissions));
    }));
    return Appender(std::make_unique<Appender::Impl>(session_, timeout_, path, std::move(handle)));
}

Result<Follower> Client::follower(std::string_view path, std::uint64_t offset) const {
    auto handle = TRY(on_path(*session_, timeout_, path,
                              [](const PathCall& call) { return call.open(OpenMode::read, Access::follow, {}); }));
    return Follower(std::unique_ptr<Follower::Impl>(
        new Follower::Impl{.offset = offset, .file = {session_, timeout_, path, std::move(handle)}}));
}

}  // namespace gabion
