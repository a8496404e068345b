#include "metamaster/ledger.h"

namespace gabion::master {
namespace {

/// While this many entries are out, further commands gather into a larger one.
constexpr std::size_t max_submitted = 4;
constexpr std::size_t max_entry_bytes = 256 * KiB;
constexpr std::size_t entry_overhead = 256;

std::unexpected<Error> deposed() { return fail(Errc::not_leader, "this master no longer leads"); }

}  // namespace

Ledger::Ledger(const Env& env, const Tuning& tuning, Node& node)
    : env_(env),
      node_(node),
      term_(node.term()),
      lease_(tuning.election_timeout * 4 / 5),
      predecessors_end_(node.last_entry_time() + with_margin(lease_)),
      tasks_(env.loop) {
    node_.on_applied(std::bind_front(&Ledger::applied, this));
    tasks_.spawn(submit_proposals());
}

Ledger::~Ledger() { node_.on_applied({}); }

Task<Result<>> Ledger::take_over() {
    CO_TRY(co_await confirm());
    co_await sleep_until(predecessors_end_);
    co_return {};
}

Task<Result<>> Ledger::confirm() {
    for (;;) {
        if (!is_leading()) co_return deposed();
        const Instant now = env_.loop.now();
        if (now + (lease_ / 4) > lease_end_ && submitted_.empty()) {
            wants_renewal_ = true;
            work_.notify();
        }
        if (now < lease_end_) co_return {};
        co_await renewed_.wait();
    }
}

Task<Result<std::string>> Ledger::propose_encoded(std::string command) {
    const Later<Result<std::string>> result;
    proposed_.push_back({std::move(command), result});
    work_.notify();
    co_return co_await result.get_or(never, {});
}

Task<> Ledger::submit_proposals() {
    Journal& journal = node_.storage().journal();
    const std::size_t limit = std::min(max_entry_bytes, journal.size() / 16);
    for (;;) {
        while ((proposed_.empty() && !wants_renewal_) || submitted_.size() >= max_submitted) co_await work_.wait();
        Submitted entry;
        std::vector<std::string> commands;
        std::size_t bytes = entry_overhead;
        for (; !proposed_.empty() && bytes < limit; proposed_.pop_front()) {
            bytes += proposed_.front().command.size() + sizeof(std::uint32_t);
            commands.push_back(std::move(proposed_.front().command));
            entry.results.push_back(proposed_.front().result);
        }
        // Raft refuses entries while it tries to hand over to another master, which may come to nothing.
        while (entry.index == 0) {
            co_await journal.await_room(bytes);
            if (!is_leading()) co_return;
            entry.time = env_.loop.now();
            entry.index = node_.submit(commands).value_or(0);
            if (entry.index == 0) co_await node_.stepped().wait();
        }
        wants_renewal_ = false;
        submitted_.push_back(std::move(entry));
    }
}

void Ledger::applied(LogPosition position, std::vector<std::string> results) {
    if (submitted_.empty() || submitted_.front().index != position.index || position.term != term_) return;
    const Submitted& entry = submitted_.front();
    for (std::size_t index = 0; index < results.size(); ++index) entry.results.at(index).set(std::move(results[index]));
    lease_end_ = entry.time + lease_;
    submitted_.pop_front();
    renewed_.notify();
    work_.notify();
}

std::unexpected<Error> Ledger::lose(const Error& cause) {
    node_.give_up(cause);
    return deposed();
}

Task<Result<Chunk>> Ledger::chunk(ChunkId id) {
    return read([id](const State& state) { return state.chunk(id); });
}

Task<Result<Inode>> Ledger::inode(InodeId id) {
    return read([id](const State& state) { return state.inode(id); });
}

}  // namespace gabion::master
