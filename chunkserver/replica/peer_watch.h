#pragma once

#include <map>

#include "common/rpc/channel.h"

namespace gabion::chunk {

/// Decides how long one disk waits for another. A disk that has died is noticed by the master; this is for two that
/// cannot reach each other. Finding that out takes a whole timeout, so it is remembered: one call of a program may
/// need several chunks, and one chunk several versions, before the two are kept apart.
class PeerWatch {
public:
    explicit PeerWatch(Loop& loop) : loop_(loop) {}

    /// Returns once the call has its answer, or the peer has said nothing at all for too long, or at the deadline.
    /// One that works through a queue keeps answering other calls. `bytes` is how many must cross before it can.
    Task<> await_answer(RawCall& call, const Endpoint& peer, std::uint64_t bytes, Deadline deadline);

    /// How long a peer that keeps talking may take, with this many bytes on their way.
    static constexpr Duration longest_wait(std::uint64_t bytes) { return 2500ms + transfer_time(bytes); }

private:
    static constexpr Duration transfer_time(std::uint64_t bytes) { return 250ms * (bytes / MiB); }

    Loop& loop_;
    std::map<Endpoint, Instant> suspected_until_;
};

}  // namespace gabion::chunk
