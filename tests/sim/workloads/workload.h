#pragma once

#include <memory>
#include <vector>

#include "tests/sim/harness/actor.h"

namespace gabion::sim {

/// Something for clients to do, and the history of their doing it. Sessions of all clients overlap, and any may be
/// cut off by a crash.
class Workload {
public:
    virtual ~Workload() = default;

    /// How many sessions each client keeps going at once.
    [[nodiscard]] virtual int sessions_per_client() const = 0;

    /// A few calls that belong together, such as those from an open to a close. `lane` counts a client's sessions.
    virtual Task<> session(Actor& actor, int lane) = 0;

    /// After the healing: reads everything back, and holds the history against a model.
    virtual Task<Result<>> audit(Actor& auditor) = 0;
};

/// These serve Work::append and Work::rotate, Work::own and Work::shared, and the rest in their order.
std::unique_ptr<Workload> make_log_workload(Work work);
std::unique_ptr<Workload> make_file_workload(Work work);
std::unique_ptr<Workload> make_tree_workload();
std::unique_ptr<Workload> make_small_file_workload();
std::unique_ptr<Workload> make_lock_workload();

}  // namespace gabion::sim
