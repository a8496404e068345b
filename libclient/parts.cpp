#include "libclient/parts.h"

namespace gabion::client {

Parts::Parts(const Env& env, const ClientSettings& settings)
    : context(env, settings),
      masters(env, settings.cluster, std::bind_front(&Parts::dispatch, this)),
      lease(env, masters, settings.label, {[this] { note_lost_session(); }, std::bind_front(&Parts::absorb, this)}),
      files(context, lease),
      service_(env.loop) {
    service_.on(*this, &Parts::recall);
    service_.on(*this, &Parts::invalidate);
    files.pack_file = std::bind_front(&Parts::pack_file, this);
}

Task<Result<std::shared_ptr<Workspace>>> Parts::workspace(Deadline deadline) {
    if (current && current->session->is_valid()) co_return current;
    const std::shared_ptr<Session> session = CO_TRY(co_await lease.session(deadline));
    if (!current || current->session != session) current = std::make_shared<Workspace>(files, session);
    co_return current;
}

Task<> Parts::dispatch(Incoming incoming) {
    service_.dispatch(std::move(incoming));
    co_return;
}

Task<Result<Done>> Parts::recall(Recall notice) {
    if (const auto file = files.find(notice.inode); file && notice.cuts > 0) {
        file->confirm_cuts(notice.cuts);
    } else if (file) {
        file->recall();
    } else if (current) {
        current->claims.recall(notice.inode);
    }
    co_return Done{};
}

Task<Result<std::vector<InodeId>>> Parts::invalidate(Invalidate request) {
    const std::shared_ptr<Workspace> space = current;
    std::vector<InodeId> dropped;
    if (!space) co_return dropped;
    for (const Doomed& doomed : request.doomed) {
        const CachedDirectory* directory = space->names.find_record(doomed.directory);
        const bool is_idle = directory == nullptr || directory->used + cache_lease < context.env.loop.now();
        const bool is_shared = directory == nullptr || directory->tenancy == Tenancy::shared;
        if (is_shared && (is_idle || doomed.whole)) dropped.push_back(doomed.directory);
        if (is_idle || doomed.whole) space->names.forget_directory(doomed.directory);
        if (!doomed.name.empty()) space->names.forget_name(doomed.directory, doomed.name);
        space->names.forget_inode(doomed.directory);
        space->names.forget_inode(doomed.inode);
        if (directory == nullptr || !directory->is_exclusive()) space->small_files.promote_in(doomed.directory);
    }
    const auto drop = [&](const Doomed& doomed) -> Task<Done> {
        const CachedDirectory* directory = space->names.find_record(doomed.directory);
        if (directory == nullptr || !directory->is_exclusive())
            co_await space->small_files.await_none_in(doomed.directory, never);
        if (files.drop_caches) co_await files.drop_caches({doomed.inode, doomed.directory, doomed.name, doomed.whole});
        co_return {};
    };
    std::vector<Task<Done>> drops;
    drops.reserve(request.doomed.size());
    for (const Doomed& doomed : request.doomed) drops.push_back(drop(doomed));
    co_await all_of(context.env.loop, std::move(drops));
    co_return dropped;
}

Task<Result<>> Parts::pack_file(const Session& session, Attributes attributes, std::uint32_t copies, Buffer bytes) {
    const std::shared_ptr<Workspace> space = CO_TRY(co_await workspace(never));
    if (space->session.get() != &session) co_return Session::lost();
    co_return co_await space->stream.store_held(attributes, copies, std::move(bytes));
}

void Parts::absorb(const InodeView& view) const {
    if (const auto file = files.find(view.id())) file->absorb(view);
    if (current) current->names.forget_inode(view.id());
}

void Parts::note_lost_session() {
    files.note_lost_session();
    if (!current || !current->session->is_lost() || std::exchange(current->abandoned, true)) return;
    current->small_files.store_all();
    if (!current->stream.is_durable(current->stream.pushed())) {
        lost_changes = true;
        context.env.log.warning("the last files that this client made or removed may have been undone with its lease");
    }
    current->stream.wake();
    current->claims.wake();
    current->small_files.promote_all();
}

}  // namespace gabion::client
