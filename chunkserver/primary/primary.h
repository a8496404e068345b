#pragma once

#include "chunkserver/authority.h"
#include "chunkserver/replica/peer_messages.h"
#include "chunkserver/replica/replica.h"
#include "common/rpc/service.h"

namespace gabion::chunk {

/// The right to number one chunk's mutations, for one version. It lives only in memory, so that a restarted server
/// cannot use a number twice. At the first sign of trouble it resigns, and leaves what is in doubt to the next version.
class Primary {
public:
    Primary(DiskContext& context, Authority& authority, ChannelPool& peers, std::shared_ptr<Replica> replica,
            const Activate& grant);

    [[nodiscard]] std::uint64_t version() const { return version_; }
    [[nodiscard]] bool is_idle() const;

    /// Calls are numbered in the order they start. The ticket must be known to be genuine, or be for `no_client`.
    Task<Result<Receipt>> mutate(Mutate request);
    Task<Result<ChunkLength>> seal();

    /// Fails all that is waiting. Nothing commits through this object afterwards.
    void resign(const std::string& reason);

private:
    struct Decision {
        Receipt receipt;
        std::uint64_t once_committed = 0;
    };

    Task<Result<Decision>> decide(Mutate& request);
    Task<Result<>> check_standing(ClientId client);
    Task<Result<>> widen_to_blocks(Mutation& mutation, Buffer& bytes);
    Task<Result<>> shape_erasure(Mutation& mutation, Buffer& bytes);
    Task<Result<Buffer>> remains_of_block(std::uint64_t index, Span erased);
    Task<Result<Buffer>> current_block(std::uint64_t index);
    std::uint64_t submit(Mutation mutation, Buffer bytes);
    std::uint64_t submit_seal();
    Task<> replicate(Replicate request);
    Task<Result<>> await_commit(std::uint64_t sequence);
    Task<> announce_commits();
    [[nodiscard]] bool is_acting() const;

    DiskContext& context_;
    Authority& authority_;
    ChannelPool& peers_;
    std::shared_ptr<Replica> replica_;
    std::uint64_t version_;
    std::vector<Endpoint> secondaries_;
    std::uint64_t capacity_;

    // The chunk as it will be when all that has been numbered has committed.
    std::uint64_t length_;
    bool sealed_;
    Lanes lanes_;

    std::uint64_t announced_;
    std::uint64_t bytes_in_flight_ = 0;
    Instant full_until_ = Instant::min();
    Instant last_used_;
    std::optional<std::string> resigned_;
    Semaphore numbering_;
    TaskGroup tasks_;
};

using Primaries = std::map<ChunkId, std::shared_ptr<Primary>>;

}  // namespace gabion::chunk
