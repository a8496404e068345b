#pragma once

#include "common/rpc/service.h"
#include "metamaster/raft/storage.h"

// Copying the whole state, a page at a time, to a master that the log cannot bring up to date.
namespace gabion::master {

class CheckpointSource {
public:
    CheckpointSource(Loop& loop, RaftStorage& storage) : loop_(loop), storage_(storage), tasks_(loop) {}

    Task<Result<CheckpointPage>> read(ReadCheckpoint request);

private:
    struct Transfer {
        std::unique_ptr<Checkpoint> checkpoint;
        std::string space;
        Instant last_used;
    };

    Task<> forget_when_idle(std::uint64_t id);

    Loop& loop_;
    RaftStorage& storage_;
    std::map<std::uint64_t, std::shared_ptr<Transfer>> transfers_;
    TaskGroup tasks_;
};

/// Fills the spare key space with another master's state.
Task<Result<>> fetch_checkpoint(Env env, RaftStorage& storage, std::shared_ptr<Channel> source);

}  // namespace gabion::master
