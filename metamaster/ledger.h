#pragma once

#include "metamaster/ops/commands.h"
#include "metamaster/raft/node.h"

namespace gabion::master {

template <class T>
struct AsResult {
    using Type = Result<T>;
};
template <class T>
struct AsResult<Result<T>> {
    using Type = Result<T>;
};

/// The replicated state as a leader uses it, for one term.
///
/// Raft's own quorum check is no read lease. Ours runs from when an entry that has since committed was submitted. Every
/// later leader has that entry by the time it is elected, and does not act until a whole lease after it got its last.
class Ledger {
public:
    Ledger(const Env& env, const Tuning& tuning, Node& node);
    ~Ledger();

    /// Returns once no earlier leader can still act, and everything they committed has been applied.
    Task<Result<>> take_over();

    /// No earlier leader can have granted anything after this.
    [[nodiscard]] Instant predecessors_end() const { return predecessors_end_; }

    /// Returns at a moment when no other master can be leading. Must precede answering from `read`, or granting a
    /// lease.
    Task<Result<>> confirm();
    [[nodiscard]] bool is_confirmed() const { return is_leading() && env_.loop.now() < lease_end_; }

    /// Commands that are proposed at about the same time share one entry.
    template <class Kind>
    Task<Result<typename Kind::Reply>> propose(Kind command) {
        const std::string encoded = CO_TRY(co_await propose_encoded(encode_command(std::move(command))));
        auto reply = CO_TRY(decode<std::variant<typename Kind::Reply, Error>>(encoded));
        if (reply.index() == 1) co_return std::unexpected(std::move(std::get<1>(reply)));
        co_return std::move(std::get<0>(reply));
    }

    /// `query(const State&)` gives a value or a Result. It may be called several times, as with `read_store`.
    template <class Query>
    Task<typename AsResult<std::invoke_result_t<Query, const State&>>::Type> read(Query query) {
        Store& store = node_.storage().store();
        auto result = co_await read_store(store, [&] {
            Transaction tables(store, node_.storage().state_space());
            const State state(tables);
            return query(state);
        });
        if (!result) co_return lose(result.error());
        co_return std::move(*result);
    }

    Task<Result<Chunk>> chunk(ChunkId id);
    Task<Result<Inode>> inode(InodeId id);

    Node& node() { return node_; }

private:
    struct Proposal {
        std::string command;
        Later<Result<std::string>> result;
    };
    struct Submitted {
        std::uint64_t index = 0;
        Instant time;
        std::vector<Later<Result<std::string>>> results;
    };

    [[nodiscard]] bool is_leading() const { return node_.is_leader() && node_.term() == term_; }
    Task<Result<std::string>> propose_encoded(std::string command);
    Task<> submit_proposals();
    void applied(LogPosition position, std::vector<std::string> results);
    std::unexpected<Error> lose(const Error& cause);

    Env env_;
    Node& node_;
    std::uint64_t term_;
    Duration lease_;
    Instant predecessors_end_;
    Instant lease_end_ = Instant::min();
    bool wants_renewal_ = false;
    std::deque<Proposal> proposed_;
    std::deque<Submitted> submitted_;
    Signal work_;
    Signal renewed_;
    TaskGroup tasks_;
};

/// A lease as its grantor counts it. Clocks may run a little fast or slow, and the holder must run out first.
constexpr Duration with_margin(Duration lease) { return lease + (lease / 20); }

}  // namespace gabion::master
