#include "metamaster/chunks/version_change.h"

#include <algorithm>

namespace gabion::master {
namespace {

// A disk that dies is noticed sooner. These are for one that stays in touch, yet gets nothing done.
constexpr Duration order_limit = 10s;
constexpr Duration copy_limit = 2min;

template <class T>
bool contains(const std::vector<T>& values, const T& value) {
    return std::ranges::find(values, value) != values.end();
}

}  // namespace

Task<Result<Chunk>> VersionChange::run() {
    CO_TRY(check_prospects());
    chunk_ = CO_TRY(co_await ledger_.propose(ReserveVersion{chunk_.id}));
    if (chunk_.version == 0) {
        co_await create_replicas();
    } else {
        CO_TRY(co_await reconcile());
        co_await add_copies();
        shed_copies();
    }
    if (!placement_.is_enough(members_, chunk_.copies))
        co_return fail(Errc::stale, "too few disks can hold chunk {}", raw(chunk_.id));

    std::vector<DiskId> leavers = chunk_.replicas;
    std::erase_if(leavers, [this](DiskId disk) { return contains(members_, disk); });
    std::vector<Task<bool>> silenced;
    silenced.reserve(leavers.size());
    for (const DiskId disk : leavers) silenced.push_back(silence(disk));
    co_await all_of(env_.loop, std::move(silenced));

    chunk_ = CO_TRY(co_await ledger_.propose(SetReplicas{chunk_.id, chunk_.reserved, members_, choose_primary()}));
    for (const DiskId disk : leavers) disks_.order_drop(disk, {chunk_.id, chunk_.version});
    CO_TRY(co_await activate());
    co_return chunk_;
}

// Checked first, so that callers who keep asking do not fill the log, or fence replicas for nothing.
Result<> VersionChange::check_prospects() const {
    if (chunk_.version == 0) return placement_.check_room(chunk_.copies);
    std::vector<DiskId> hopeful = chunk_.replicas;
    std::erase_if(hopeful, [this](DiskId disk) { return disks_.is_dead(disk); });
    if (hopeful.empty())
        return fail(Errc::stale, "every replica of chunk {} is on a disk that is down", raw(chunk_.id));
    std::ranges::copy(placement_.choose(hopeful, chunk_.copies), std::back_inserter(hopeful));
    if (!placement_.is_enough(hopeful, chunk_.copies))
        return fail(Errc::stale, "too few chunk servers are up, or have room");
    return {};
}

Task<std::vector<VersionChange::Answer>> VersionChange::fence(const std::vector<DiskId>& disks) {
    const Fence order{chunk_.id, chunk_.reserved, chunk_.version, chunk_.version == 0,
                      chunk_.fixed ? chunk_.capacity : 0};
    std::vector<Task<Result<Prefix>>> calls;
    calls.reserve(disks.size());
    for (const DiskId disk : disks) calls.push_back(disks_.insist(disk, order, order_limit));
    std::vector<Answer> answers;
    for (Result<Prefix>& prefix : co_await all_of(env_.loop, std::move(calls)))
        answers.push_back({disks[answers.size()], std::move(prefix)});
    co_return answers;
}

Task<> VersionChange::create_replicas() {
    if (placement_.choose({}, chunk_.copies).size() < chunk_.copies) co_await disks_.await_settled();
    for (int round = 0; round < 2; ++round) {
        for (const Answer& answer : co_await fence(placement_.choose(members_, chunk_.copies))) {
            if (answer.prefix) {
                members_.push_back(answer.disk);
            } else {
                disks_.shun(answer.disk);
            }
        }
    }
}

Task<Result<>> VersionChange::reconcile() {
    std::vector<Answer> answers = co_await fence(chunk_.replicas);
    // Any member's prefix holds all that was acknowledged. The longest sound one spares the others a whole copy.
    const auto rank = [](const Answer& answer) {
        return answer.prefix ? std::tuple(answer.prefix->damaged ? 1 : 2, answer.prefix->sequence)
                             : std::tuple(0, std::uint64_t{0});
    };
    std::ranges::sort(answers, std::greater(), rank);
    if (!answers.front().prefix) {
        const auto is_lost = [](const Answer& answer) { return failed_with(answer.prefix, Errc::not_found); };
        if (std::ranges::all_of(answers, is_lost))
            co_return fail(Errc::damaged, "every replica of chunk {} is lost", raw(chunk_.id));
        co_return fail(Errc::stale, "no replica of chunk {} can be reached", raw(chunk_.id));
    }
    sequence_ = answers.front().prefix->sequence;
    for (const Answer& answer : answers) {
        if (const DiskState* disk = disks_.find(answer.disk); disk != nullptr && answer.prefix)
            sources_.push_back(disk->record.endpoint());
    }
    std::vector<Task<bool>> work;
    work.reserve(answers.size());
    for (const Answer& answer : answers) work.push_back(bring_up(answer, work.empty()));
    const std::vector<bool> kept = co_await all_of(env_.loop, std::move(work));
    for (std::size_t index = 0; index < answers.size(); ++index) {
        if (kept[index]) members_.push_back(answers[index].disk);
    }
    co_return {};
}

Task<bool> VersionChange::bring_up(Answer member, bool is_source) {
    if (!member.prefix) {
        if (member.prefix.error().code != Errc::not_found) co_return false;
        env_.log.probe("lost replica made again");
        co_return !is_leaving(member.disk) && co_await copy_to(member.disk);
    }
    const Prefix& prefix = *member.prefix;
    // A whole copy starts from what is committed, so the source may be replaced only if that is all it has.
    const bool may_replace = !is_source || prefix.committed == prefix.sequence;
    if (prefix.damaged && may_replace && co_await copy_to(member.disk)) co_return true;
    if (prefix.damaged) damaged_.insert(member.disk);
    if (prefix.sequence == sequence_) co_return true;
    if (prefix.sequence < sequence_) {
        const Result<Done> pulled = co_await disks_.call(
            member.disk, Pull{chunk_.id, chunk_.reserved, sequence_, {sources_.front()}}, copy_limit);
        if (pulled) co_return true;
        if (!failed_with(pulled, Errc::unavailable) && !prefix.damaged) co_return co_await copy_to(member.disk);
    }
    damaged_.erase(member.disk);
    disks_.shun(member.disk);
    co_return false;
}

Task<bool> VersionChange::copy_to(DiskId disk) {
    const Result<Done> pulled =
        co_await disks_.call(disk, Pull{chunk_.id, chunk_.reserved, sequence_, sources_, true}, copy_limit);
    if (pulled) env_.log.probe("replica copied");
    if (!pulled && pulled.error().code != Errc::damaged) disks_.shun(disk);
    co_return pulled.has_value();
}

bool VersionChange::is_leaving(DiskId disk) const {
    const auto state = disks_.all().find(disk);
    return state == disks_.all().end() || disk == goal_.from || state->second.record.is_leaving();
}

std::vector<DiskId> VersionChange::staying() const {
    std::vector<DiskId> staying = members_;
    if (goal_.repair) std::erase_if(staying, [this](DiskId disk) { return is_leaving(disk); });
    return staying;
}

Task<> VersionChange::add_copies() {
    if (!goal_.repair && placement_.is_enough(members_, chunk_.copies)) co_return;
    std::vector<DiskId> targets =
        goal_.to == DiskId{} ? placement_.choose(staying(), chunk_.copies) : std::vector{goal_.to};
    std::erase_if(targets, [this](DiskId disk) { return contains(members_, disk); });
    // Callers are waiting, so they get no more copies than they need. Repair makes the rest.
    if (!goal_.repair && targets.size() > 1) targets.resize(1);
    std::vector<Task<bool>> copies;
    copies.reserve(targets.size());
    for (const DiskId disk : targets) copies.push_back(copy_to(disk));
    const std::vector<bool> copied = co_await all_of(env_.loop, std::move(copies));
    for (std::size_t index = 0; index < targets.size(); ++index) {
        if (copied[index]) members_.push_back(targets[index]);
    }
}

void VersionChange::shed_copies() {
    std::erase_if(members_, [this](DiskId disk) { return !disks_.all().contains(disk); });
    // The sound blocks of a damaged replica may yet be the last ones, so nothing is thrown away while there is one.
    while (members_.size() > chunk_.copies && damaged_.empty()) {
        std::vector<DiskId> fewer = members_;
        std::erase(fewer, contains(members_, goal_.from) ? goal_.from : placement_.most_crowded(members_));
        if (!placement_.is_enough(fewer, chunk_.copies)) return;
        members_ = std::move(fewer);
    }
}

Task<bool> VersionChange::silence(DiskId disk) {
    if (co_await disks_.call(disk, Suspend{chunk_.id, chunk_.reserved}, 1s)) co_return true;
    env_.log.probe("excluded replica outlived its lease");
    co_await disks_.expel(disk);
    co_return false;
}

// The last primary is passed over, since a client may have asked for this change because it cannot reach it.
DiskId VersionChange::choose_primary() const {
    if (!goal_.lead) return {};
    std::vector<DiskId> candidates = members_;
    std::ranges::rotate(candidates,
                        candidates.begin() + static_cast<std::ptrdiff_t>(env_.random.below(candidates.size())));
    return std::ranges::min(candidates, {},
                            [this](DiskId disk) { return std::pair(damaged_.contains(disk), disk == chunk_.primary); });
}

Task<Result<>> VersionChange::activate() {
    std::vector<Task<Result<ChunkLength>>> calls;
    for (const DiskId disk : members_) {
        Activate order{chunk_.id, chunk_.version, sequence_, disk == chunk_.primary, {}, chunk_.capacity};
        for (const DiskId other : members_) {
            if (order.lead && other != disk) order.secondaries.push_back(disks_.find(other)->record.endpoint());
        }
        calls.push_back(disks_.call(disk, std::move(order), order_limit));
    }
    const std::vector<Result<ChunkLength>> lengths = co_await all_of(env_.loop, std::move(calls));
    for (const Result<ChunkLength>& length : lengths) {
        if (!length)
            co_return fail(Errc::stale, "a replica of chunk {} was not activated: {}", raw(chunk_.id),
                           length.error().message);
    }
    const Result<Inode> file = goal_.lead ? Result<Inode>() : co_await ledger_.inode(chunk_.owner);
    if (file && file->size_unsure)
        std::ignore = co_await ledger_.propose(SettleSize{chunk_.id, chunk_.version, *lengths.front()});
    co_return {};
}

}  // namespace gabion::master
