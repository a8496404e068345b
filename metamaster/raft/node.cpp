#include "metamaster/raft/node.h"

#include "common/base/scope_exit.h"
#include "metamaster/raft/transfer.h"

namespace gabion::master {
namespace {

constexpr std::size_t max_message_bytes = 1 * MiB;
constexpr std::size_t max_log_bytes = 64 * MiB;
constexpr std::size_t entry_overhead = 64;
constexpr Duration checkpoint_period = 5min;

bool is_sole_voter(NodeId self, const Membership& applied, const std::vector<Entry>& log) {
    const auto newest = std::ranges::find(log | std::views::reverse, EntryKind::membership, &Entry::kind);
    const std::vector<Member> members =
        newest == log.rend() ? applied.members : decode_members(newest->data).value_or(applied.members);
    const auto is_self = [self](const Member& member) { return member.id == self; };
    return !members.empty() &&
           std::ranges::all_of(members, [&](const Member& member) { return member.voter == is_self(member); });
}

}  // namespace

Node::Node(const Env& env, Tuning tuning, Member self, RaftStorage& storage, Peers& peers, Apply apply)
    : env_(env),
      tuning_(tuning),
      self_(std::move(self)),
      storage_(storage),
      peers_(peers),
      apply_(std::move(apply)),
      core_(env, self_, tuning.election_timeout),
      snapshot_(storage.applied()),
      last_entry_time_(env.loop.now()),
      tasks_(env.loop) {
    std::vector<Entry> entries;
    for (std::uint64_t index = storage.first_index(); index <= storage.last_index(); ++index)
        entries.push_back(storage.entry(index));
    // The library lets a sole voter lead again in its old term. Its crash may have lost entries of that term which it
    // had sent to a master that is joining, and new ones would then pass for those.
    if (is_sole_voter(self_.id, storage.membership(), entries))
        vote_position_ = storage.save({storage.stamp().hard_state.term + 1, self_.id});
    act(core_.start(storage.stamp().hard_state, snapshot_, storage.membership(), storage.first_index(),
                    std::move(entries)));
    tasks_.spawn(watch(keep_time()));
    tasks_.spawn(watch(report_synced()));
    tasks_.spawn(watch(apply_committed()));
    tasks_.spawn(watch(keep_checkpointing()));
}

Task<> Node::watch(Task<Result<>> work) {
    if (const Result<> done = co_await work; !done) give_up(done.error());
}

void Node::act(RaftCore::Update update) {
    if (update.hard_state_changed) vote_position_ = storage_.save(core_.hard_state());
    if (!update.entries.empty()) {
        for (Unsynced& earlier : unsynced_) earlier.last_index = std::min(earlier.last_index, update.first_index - 1);
        // The library's own entry at an election gives nobody a lease.
        if (!core_.is_leader() || update.entries.back().kind != EntryKind::barrier) last_entry_time_ = env_.loop.now();
        const Journal::Position position = storage_.append(update.first_index, std::move(update.entries));
        unsynced_.push_back({position, storage_.last_index()});
    }
    for (RaftCore::Outgoing& outgoing : update.messages) {
        if (auto* append = std::get_if<AppendEntries>(&outgoing.message.body))
            fill_entries(*append, outgoing.entry_count);
        held_back_.emplace_back(vote_position_, std::move(outgoing));
    }
    // Nothing is said in a term, or about a vote, that a crash could make this master forget.
    for (; !held_back_.empty() && storage_.journal().is_durable(held_back_.front().first); held_back_.pop_front()) {
        const RaftCore::Outgoing& outgoing = held_back_.front().second;
        peers_.channel_to(outgoing.to)->notify(outgoing.message);
    }
    if (core_.next_timeout() < timer_) timer_moved_.notify();
    stepped_.notify();
}

// A message that is cut short is safe: the follower rejects the next one, and the leader starts again from there.
void Node::fill_entries(AppendEntries& append, std::size_t count) const {
    for (std::size_t bytes = 0; append.entries.size() < count && bytes < max_message_bytes;) {
        append.entries.push_back(storage_.entry(append.previous.index + 1 + append.entries.size()));
        bytes += append.entries.back().data.size();
    }
}

void Node::fit_to_log(AppendEntries& append, std::uint64_t term) {
    std::vector<Entry>& entries = append.entries;
    // The core cannot match entries that are older than its snapshot. They are committed, so every leader has them.
    if (append.previous.index < snapshot_.index && term >= core_.hard_state().term) {
        const std::size_t known = std::min<std::size_t>(entries.size(), snapshot_.index - append.previous.index);
        entries.erase(entries.begin(), entries.begin() + static_cast<std::ptrdiff_t>(known));
        append.previous = snapshot_;
    }
    std::size_t bytes = 0;
    const auto overflows = [&](const Entry& entry) {
        return !storage_.journal().has_room(bytes += entry.data.size() + entry_overhead);
    };
    entries.erase(std::ranges::find_if(entries, overflows), entries.end());
}

void Node::receive(RaftMessage message) {
    if (message.to != self_.id || message.from.id == NodeId{} || failure_.ready()) return;
    if (auto* append = std::get_if<AppendEntries>(&message.body)) fit_to_log(*append, message.term);
    const auto* offer = std::get_if<InstallSnapshot>(&message.body);
    if (offer == nullptr || message.term < term() || offer->last.index <= snapshot_.index ||
        storage_.holds(offer->last)) {
        act(core_.receive(std::move(message)));
    } else if (!std::exchange(fetching_, true)) {
        tasks_.spawn(watch(install_checkpoint(std::move(message))));
    }
}

Result<std::uint64_t> Node::submit(const std::vector<std::string>& commands) {
    return submit(EntryKind::commands, encode_stored(Commands{env_.loop.wall_time(), commands}));
}

Result<std::uint64_t> Node::submit(const std::vector<Member>& members) {
    return submit(EntryKind::membership, encode_members(members));
}

Result<std::uint64_t> Node::submit(EntryKind kind, std::string data) {
    act(TRY(core_.submit(kind, std::move(data))));
    return storage_.last_index();
}

void Node::hand_over(NodeId successor) {
    if (Result<RaftCore::Update> update = core_.hand_over(successor)) act(std::move(*update));
}

Task<Result<>> Node::keep_time() {
    for (;;) {
        timer_ = core_.next_timeout();
        // A leader with nobody to send to is always due, so each turn takes a little time.
        co_await timer_moved_.wait(std::max(timer_, env_.loop.after(tuning_.election_timeout / 50)));
        if (env_.loop.now() >= core_.next_timeout()) act(core_.timeout());
    }
}

Task<Result<>> Node::report_synced() {
    for (;;) {
        while (unsynced_.empty() && held_back_.empty()) co_await stepped_.wait();
        CO_TRY(co_await storage_.journal().sync(unsynced_.empty() ? held_back_.front().first
                                                                  : unsynced_.front().position));
        std::uint64_t synced = 0;
        for (; !unsynced_.empty() && storage_.journal().is_durable(unsynced_.front().position); unsynced_.pop_front()) {
            synced = unsynced_.front().last_index;
        }
        act(synced > core_.last_stored() ? core_.persisted(synced) : RaftCore::Update{});
    }
}

Task<Result<>> Node::apply_committed() {
    for (;;) {
        while (storage_.applied().index >= core_.commit_index()) co_await stepped_.wait();
        const Semaphore::Permit turn = co_await applying_.acquire();
        while (storage_.applied().index < core_.commit_index()) CO_TRY(co_await apply_next());
        shorten_log();
    }
}

Task<Result<>> Node::apply_next() {
    const std::uint64_t index = storage_.applied().index + 1;
    const Entry entry = storage_.entry(index);
    Transaction changes(storage_.store(), storage_.state_space());
    std::vector<std::string> results;
    std::optional<Membership> membership;
    if (entry.kind == EntryKind::membership) membership = {CO_TRY(decode_members(entry.data)), index};
    if (entry.kind == EntryKind::commands) {
        const Commands batch = CO_TRY(decode_stored<Commands>("an entry of the Raft log", entry.data));
        for (const std::string& command : batch.commands) {
            const auto attempt = [&, before = changes.savepoint()] {
                changes.roll_back(before);
                return apply_(changes, batch.time, command);
            };
            results.push_back(CO_TRY(co_await read_store(storage_.store(), attempt)));
        }
    }
    CO_TRY(co_await storage_.apply(std::move(changes), membership));
    if (membership) act(core_.membership_committed(*membership));
    if (on_applied_) on_applied_(storage_.applied(), std::move(results));
    co_return {};
}

// The live Store is the snapshot, so this costs nothing but a follower's chance to catch up from the log.
void Node::shorten_log() {
    const LogPosition applied = storage_.applied();
    if (applied.index < snapshot_.index + std::max<std::uint64_t>(1, tuning_.log_entries_kept / 8)) return;
    std::size_t trailing = 0;
    const std::uint64_t most = std::min(tuning_.log_entries_kept, applied.index + 1 - storage_.first_index());
    for (std::size_t bytes = 0; trailing < most && bytes < max_log_bytes; ++trailing) {
        bytes += storage_.entry(applied.index - trailing).data.size();
    }
    if (applied.index - trailing > core_.last_stored()) return;
    snapshot_ = applied;
    act(core_.snapshot_taken(applied, storage_.membership(), trailing));
    storage_.forget_entries_up_to(applied.index - trailing);
}

Task<Result<>> Node::keep_checkpointing() {
    for (;;) {
        co_await storage_.journal().await_filling(env_.loop.after(checkpoint_period));
        if (!storage_.journal().empty()) CO_TRY(co_await storage_.checkpoint());
    }
}

Task<Result<>> Node::install_checkpoint(RaftMessage offer) {
    const ScopeExit done([this] { fetching_ = false; });
    if (!co_await fetch_checkpoint(env_, storage_, peers_.channel_to(offer.from.master))) co_return {};
    const auto [position, membership] = CO_TRY(co_await storage_.position_in(storage_.spare_space()));
    const Semaphore::Permit turn = co_await applying_.acquire();
    if (position.term > offer.term || position.index <= storage_.applied().index) co_return {};

    offer.body = InstallSnapshot{position};
    RaftCore::Update update = core_.receive(std::move(offer), membership);
    const bool install = update.install_snapshot;
    act(std::move(update));
    if (!install) co_return {};
    env_.log.probe("master installed a checkpoint");
    env_.log.info("catching up from a checkpoint at entry {}", position.index);
    unsynced_.clear();
    last_entry_time_ = env_.loop.now();
    snapshot_ = position;
    CO_TRY(co_await storage_.switch_spaces(position, membership));
    act(core_.snapshot_installed(position, membership));
    co_return {};
}

}  // namespace gabion::master
