#include "libclient/facade/paths.h"

namespace gabion::facade {
namespace {

using Opening = Task<Result<std::unique_ptr<client::Handle>>>;

std::unexpected<Error> ends_in_slash() { return fail(Errc::is_directory, "a file's name cannot end in a slash"); }

Task<Result<>> check_directory(const PathCall& call, client::Location place) {
    const client::Stat found = CO_TRY(co_await call.core.lookup(place.directory, place.name, call.deadline));
    if (found.attributes.kind != InodeKind::directory) co_return fail(Errc::not_directory, "not a directory");
    co_return {};
}

Opening open_existing(const PathCall& call, client::Access access) {
    const Attributes file = CO_TRY(co_await call.resolve(Symlink::follow));
    if (file.kind == InodeKind::directory) co_return fail(Errc::is_directory, "is a directory");
    if (file.kind != InodeKind::file) co_return fail(Errc::invalid_argument, "is a FIFO, a socket or a device");
    co_return co_await call.core.open(file.inode, access, call.deadline);
}

Opening open_new(const PathCall& call, client::Access access, NewInode inode) {
    if (call.path.ends_with('/')) co_return ends_in_slash();
    const client::Location place = CO_TRY(co_await call.core.locate(call.path, call.deadline));
    client::Created created =
        CO_TRY(co_await call.core.create(place.directory, place.name, std::move(inode), access, call.deadline));
    co_return std::move(created.handle);
}

}  // namespace

Task<Result<Attributes>> PathCall::resolve(Symlink last) const {
    const auto link = last == Symlink::follow ? client::LastLink::follow : client::LastLink::keep;
    co_return CO_TRY(co_await core.resolve(path, link, deadline)).attributes;
}

Task<Result<>> PathCall::change(AttributeChanges changes, Symlink last) const {
    const Attributes found = CO_TRY(co_await resolve(last));
    CO_TRY(co_await core.set_attributes(found.inode, std::move(changes), deadline));
    co_return {};
}

Task<Result<client::Location>> PathCall::locate_new(InodeKind kind) const {
    Result<client::Location> located = co_await core.locate(path, deadline);
    if (failed_with(located, Errc::invalid_argument) && co_await resolve(Symlink::follow)) {
        co_return fail(Errc::exists, "exists already");
    }
    if (located && kind != InodeKind::directory && path.ends_with('/')) co_return ends_in_slash();
    co_return located;
}

Task<Result<>> PathCall::make(NewInode inode) const {
    const client::Location place = CO_TRY(co_await locate_new(inode.kind));
    CO_TRY(co_await core.make(place.directory, place.name, std::move(inode), deadline));
    co_return {};
}

Task<Result<>> PathCall::make_directories(NewInode inode) const {
    Result<> made = co_await make(inode);
    const std::size_t slash = path.rfind('/', path.find_last_not_of('/'));
    if (failed_with(made, Errc::not_found) && slash != std::string::npos && slash != 0) {
        const PathCall parent{core, path.substr(0, slash), deadline};
        CO_TRY(co_await parent.make_directories(inode));
        made = co_await make(inode);
    }
    if (!failed_with(made, Errc::exists)) co_return made;
    const Result<Attributes> taken = co_await resolve(Symlink::follow);
    if (!taken && taken.error().code != Errc::not_found) co_return std::unexpected(taken.error());
    co_return taken && taken->kind == InodeKind::directory ? Result<>() : made;
}

Task<Result<>> PathCall::remove() const {
    const client::Location place = CO_TRY(co_await core.locate(path, deadline));
    // To try `unlink` on a directory would cost a commit, and the delegations that it touches.
    const std::optional<client::Stat> known = core.peek(place.directory, place.name);
    if (!path.ends_with('/') && (!known || known->attributes.kind != InodeKind::directory)) {
        Result<> unlinked = co_await core.unlink(place.directory, place.name, deadline);
        if (!failed_with(unlinked, Errc::is_directory)) co_return unlinked;
    }
    co_return co_await core.remove_directory(place.directory, place.name, deadline);
}

Task<Result<>> PathCall::link(std::string to, Symlink last) const {
    const Attributes found = CO_TRY(co_await resolve(last));
    const PathCall target{core, std::move(to), deadline};
    const client::Location place = CO_TRY(co_await target.locate_new(found.kind));
    CO_TRY(co_await core.link(found.inode, place, deadline));
    co_return {};
}

Task<Result<>> PathCall::rename(std::string to, Replace replace) const {
    const client::Location source = CO_TRY(co_await core.locate(path, deadline));
    const client::Location target = CO_TRY(co_await core.locate(to, deadline));
    if (path.ends_with('/')) CO_TRY(co_await check_directory(*this, source));
    if (to.ends_with('/')) CO_TRY(co_await check_directory(*this, replace == Replace::exchange ? target : source));
    co_return co_await core.rename(source, target, replace, deadline);
}

Opening PathCall::open(OpenMode mode, client::Access access, NewInode inode) const {
    if (mode == OpenMode::create_new) co_return co_await open_new(*this, access, inode);
    // Others may create and remove the name between the two steps. A link to nowhere looks like that for ever.
    constexpr int max_rounds = 8;
    for (int round = 0; round < max_rounds; ++round) {
        auto opened = co_await open_existing(*this, access);
        if (mode != OpenMode::create || !failed_with(opened, Errc::not_found)) co_return opened;
        auto created = co_await open_new(*this, access, inode);
        if (!failed_with(created, Errc::exists)) co_return created;
    }
    co_return fail(Errc::not_found, "the name is taken, but leads to no file; is it a broken symbolic link?");
}

}  // namespace gabion::facade
