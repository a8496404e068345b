#include "chunkserver/replica/peer_watch.h"

#include "chunkserver/replica/peer_messages.h"

namespace gabion::chunk {
namespace {

constexpr Duration silence_limit = 1500ms;
constexpr Duration ping_period = 100ms;

/// A peer that has fallen silent gets less, until it answers or some time has passed.
constexpr Duration silence_limit_of_suspect = 300ms;
constexpr Duration suspicion_time = 10s;

}  // namespace

Task<> PeerWatch::await_answer(RawCall& call, const Endpoint& peer, std::uint64_t bytes, Deadline deadline) {
    const Instant sent = loop_.now();
    std::erase_if(suspected_until_, [sent](const auto& entry) { return entry.second < sent; });
    const Duration limit =
        (suspected_until_.contains(peer) ? silence_limit_of_suspect : silence_limit) + transfer_time(bytes);
    const auto silent_at = [&] { return std::max(sent, call.channel()->last_heard()) + limit; };
    // A peer whose disk is only slow refuses a request about no chunk at once, and so is not silent.
    std::optional<Call<Commit>> ping;
    Instant pinged = Instant::min();
    while (!co_await call.wait(std::min({deadline, silent_at(), loop_.after(ping_period)}))) {
        if (loop_.now() >= silent_at()) {
            suspected_until_.try_emplace(peer, loop_.after(suspicion_time));
            co_return;
        }
        if (loop_.now() >= deadline) break;
        const Instant heard = call.channel()->last_heard();
        if (heard <= pinged || loop_.now() < heard + ping_period) continue;
        ping.emplace(call.channel(), Commit{});
        pinged = loop_.now();
    }
    if (!call.channel()->failure() && call.channel()->last_heard() > sent) suspected_until_.erase(peer);
}

}  // namespace gabion::chunk
