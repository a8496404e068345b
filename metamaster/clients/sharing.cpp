#include "metamaster/clients/sharing.h"

#include "metamaster/ops/holds.h"
#include "metamaster/ops/scope.h"

namespace gabion::master {
namespace {

/// A client with more is not renewed, so that all of them end. Its own cache is smaller than that.
constexpr std::size_t max_directories = 65536;

/// How long past its lease a client may take to answer, and still keep the rest of its cache.
constexpr Duration answer_grace = 1s;
constexpr Duration retry_pause = 50ms;
constexpr Duration sweep_period = 10s;

/// A client that has not used its cache for this long starts afresh, so that idle ones cost the leader nothing.
constexpr Duration idle_limit = 1min;

/// Stands for every name, since no name can be it.
constexpr const char* all_names = "/";

/// Collects what some changes would make stale, as far as the state tells.
struct Affected {
    void add_inode(InodeId id) {
        const Result<Inode> inode = state.inode(id);
        if (inode && inode->is_directory()) {
            doomed.insert({.directory = id});
        } else if (inode && inode->parent != InodeId{}) {
            doomed.insert({.directory = inode->parent, .inode = id});
        }
    }

    void add_name(InodeId directory, const std::string& name) {
        const DirectoryEntry entry = state.tables().get(entry_table, {directory, name}).value_or(DirectoryEntry{});
        if (entry.kind == InodeKind::directory) doomed.insert({.directory = entry.inode});
        doomed.insert({directory, name, entry.kind == InodeKind::directory ? InodeId{} : entry.inode});
    }

    void operator()(const Make& change) { doomed.insert({change.directory, change.name}); }
    void operator()(const Remove& change) { add_name(change.directory, change.name); }
    void operator()(const SetAttributes& change) { add_inode(change.inode); }
    void operator()(const SetCopies& change) { add_inode(change.inode); }

    void operator()(const AddName& change) {
        doomed.insert({change.directory, change.name});
        add_inode(change.inode);
    }

    void operator()(const Rename& change) {
        add_name(change.from_directory, change.from_name);
        add_name(change.to_directory, change.to_name);
        // The kernel of a mount goes on using the old name's lifetime for the new one.
        gained.insert({{change.from_directory, change.from_name}, {change.to_directory, change.to_name}});
    }

    void operator()(const SetHold& change) {
        const Result<Inode> file = change.hold.mode == HoldMode::write ? state.inode(change.inode) : Result<Inode>();
        if (change.hold.mode == HoldMode::write && file && !check_writer(*file, client)) add_inode(change.inode);
    }

    void operator()(const Claim& change) {
        for (const InodeId directory : change.directories) doomed.insert({.directory = directory, .whole = true});
    }

    void operator()(const Release& change) {
        for (const InodeId directory : change.directories) gained.emplace(directory, "");
    }

    /// The others need a hold, or are about no inode.
    template <class Other>
    void operator()(const Other& /*change*/) {}

    const State& state;
    ClientId client;
    std::set<Doomed> doomed;
    /// The names, or with none the whole directories, that the client itself is left with a shared delegation on.
    std::set<std::pair<InodeId, std::string>> gained;
};

}  // namespace

Sharing::Sharing(const Env& env, const Tuning& tuning, Ledger& ledger, ClientLeases& leases, Instant settled)
    : env_(env),
      ledger_(ledger),
      leases_(leases),
      settled_(settled),
      client_lease_(tuning.client_lease),
      unaware_until_(settled + client_lease_),
      tasks_(env.loop) {
    tasks_.spawn(forget_departed());
}

Sharing::Cacher& Sharing::cacher(ClientId client) {
    const auto [entry, is_new] = cachers_.try_emplace(client);
    if (is_new) entry->second = {++last_number_, env_.loop.now()};
    return entry->second;
}

CacheTerms Sharing::renew(ClientId client) {
    if (const Cacher& old = cacher(client); old.directories.size() > max_directories && env_.loop.now() > old.end)
        forget(client);
    Cacher& state = cacher(client);
    const bool renewed = state.unanswered == 0 && state.directories.size() <= max_directories;
    if (renewed) state.end = env_.loop.after(with_margin(cache_lease));
    return {{ledger_.node().term(), state.epoch}, renewed};
}

// A change finds the directory behind a name from the state, which an earlier change may be about to alter. So what
// lies in a busy directory counts as busy.
bool Sharing::grant(ClientId client, const Inode& directory) {
    if (hold_of(directory, client) != nullptr) return true;
    if (!directory.holds.empty() || is_busy(directory.id()) || is_busy(directory.parent) ||
        cacher(client).directories.size() > max_directories) {
        return false;
    }
    add_grant(client, directory.id(), true);
    return true;
}

void Sharing::add_grant(ClientId client, InodeId directory, bool must_be_told_again) {
    cacher(client).directories.insert(directory);
    Grant& grant = grants_[{directory, client}];
    grant.renewed = ++last_number_;
    if (must_be_told_again || grant.number == 0) grant.number = grant.renewed;
}

void Sharing::remove_grant(ClientId client, InodeId directory) {
    cachers_.at(client).directories.erase(directory);
    grants_.erase({directory, client});
}

void Sharing::forget(ClientId client) {
    for (const InodeId directory : cacher(client).directories) grants_.erase({directory, client});
    cachers_.erase(client);
}

Task<> Sharing::forget_departed() {
    for (;; co_await sleep_until(env_.loop.after(sweep_period))) {
        for (auto entry = cachers_.begin(); entry != cachers_.end();) {
            const auto& [client, state] = *entry++;
            const bool is_unwanted =
                leases_.channel_to(client) == nullptr || state.directories.size() > max_directories;
            if (env_.loop.now() > state.end + (is_unwanted ? Duration::zero() : idle_limit)) forget(ClientId(client));
        }
    }
}

// A client keeps its delegation on a directory that has left the reach of its key until it is first told of it.
Task<Result<std::vector<InodeId>>> Sharing::tell(ClientId client, Invalidate request, Deadline deadline) {
    const Caller channel = leases_.channel_to(client);
    if (!channel) co_return fail(Errc::unavailable, "no connection");
    const Limits limits = leases_.limits_of(client);
    if (!limits.is_confined()) co_return co_await channel->call(std::move(request), deadline);

    const Invalidate told =
        CO_TRY(co_await ledger_.read([&](const State& state) { return Scope(state, limits).narrow(request); }));
    std::vector<InodeId> dropped = CO_TRY(co_await channel->call(told, deadline));
    for (const Doomed& item : told.doomed) {
        if (item.whole && std::ranges::count(request.doomed, item) == 0) dropped.push_back(item.directory);
    }
    co_return dropped;
}

// It goes on after the change has stopped waiting, so that a client that was merely idle loses no more than it must.
Task<> Sharing::invalidate(ClientId client, std::uint64_t epoch, Invalidate request, Later<Done> answered) {
    const std::uint64_t newest_grant = last_number_;
    const auto is_current = [&] { return cachers_.contains(client) && cachers_.at(client).epoch == epoch; };
    const Deadline deadline = env_.loop.after(with_margin(cache_lease) + answer_grace);
    Result<std::vector<InodeId>> dropped = fail(Errc::unavailable, "no answer");
    while (!dropped && is_current() && env_.loop.now() < deadline) {
        dropped = co_await tell(client, request, deadline);
        if (!dropped) co_await sleep_until(env_.loop.after(retry_pause));
    }
    answered.set({});
    --invalidations_;
    if (!dropped) unaware_until_ = std::max(unaware_until_, env_.loop.after(client_lease_));
    if (!is_current()) co_return;
    if (!dropped) {
        env_.log.probe("cache lease outlived");
        co_return forget(client);
    }
    --cachers_.at(client).unanswered;
    for (const InodeId directory : *dropped) {
        const auto grant = grants_.find({directory, client});
        if (grant != grants_.end() && grant->second.renewed <= newest_grant) remove_grant(client, directory);
    }
}

Sharing::Passage::~Passage() {
    for (const InodeId inode : busy_) sharing_.busy_.erase(sharing_.busy_.find(inode));
    for (const Name& name : names_) sharing_.doomed_names_.erase(sharing_.doomed_names_.find(name));
}

std::map<ClientId, Invalidate> Sharing::Passage::untold(const std::set<Doomed>& doomed) {
    std::map<ClientId, Invalidate> requests;
    for (const Doomed& item : doomed) {
        for (const InodeId inode : {item.directory, item.inode}) {
            if (inode != InodeId{} && busy_.insert(inode).second) sharing_.busy_.insert(inode);
        }
        if (const Name name{item.directory, item.whole ? all_names : item.name}; names_.insert(name).second)
            sharing_.doomed_names_.insert(name);
        const auto& grants = sharing_.grants_;
        for (auto grant = grants.lower_bound({item.directory, {}});
             grant != grants.end() && grant->first.first == item.directory; ++grant) {
            const ClientId holder = grant->first.second;
            if (holder != client_ && told_.emplace(grant->second.number, item).second)
                requests[holder].doomed.push_back(item);
        }
    }
    return requests;
}

Task<Result<>> Sharing::Passage::clear(const std::vector<TimedChange>& changes) {
    Loop& loop = sharing_.env_.loop;
    for (;;) {
        const auto [doomed, gained] = CO_TRY(co_await sharing_.ledger_.read([&](const State& state) {
            Affected affected{state, client_};
            for (const TimedChange& timed : changes) std::visit(affected, timed.change);
            return std::pair(std::move(affected.doomed), std::move(affected.gained));
        }));
        std::vector<std::pair<Later<Done>, Deadline>> answers;
        if (!doomed.empty() && loop.now() < sharing_.settled_) answers.emplace_back(Later<Done>(), sharing_.settled_);
        for (auto& [holder, request] : untold(doomed)) {
            Cacher& state = sharing_.cachers_.at(holder);
            ++state.unanswered;
            ++sharing_.invalidations_;
            const Later<Done> answered;
            sharing_.tasks_.spawn(sharing_.invalidate(holder, state.epoch, std::move(request), answered));
            sharing_.env_.log.probe("cache invalidated");
            if (loop.now() < state.end) answers.emplace_back(answered, state.end);
        }
        if (answers.empty()) {
            // Telling the client again after each rename would put the other changes in a busy directory off for ever.
            for (const auto& [directory, name] : gained) {
                const bool is_contested = sharing_.doomed_names_.count({directory, name}) > 1 ||
                                          sharing_.doomed_names_.contains({directory, all_names});
                sharing_.add_grant(client_, directory, name.empty() || is_contested);
            }
            co_return {};
        }
        for (const auto& [answered, deadline] : answers) co_await answered.get(deadline);
    }
}

}  // namespace gabion::master
