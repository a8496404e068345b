#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/runtime/task.h"
#include "tests/support/sim/dice.h"
#include "tests/support/sim/trace.h"

namespace gabion::sim {

class Process;

/// The queue of one simulated disk, which its files and its Store share. Each operation takes effect when it ends,
/// after a latency of its own, so those that overlap end in any order.
class Device {
public:
    /// `cut_short` says that the process is crashing: the operation may change things, but makes nothing durable.
    using Effect = std::move_only_function<Result<>(bool cut_short)>;

    explicit Device(Process& process) : process_(process) {}

    /// `effect` runs even if the caller is cancelled, so it must own what it uses.
    Task<Result<>> perform(Effect effect);

    void set_latency(Latency latency) { latency_ = latency; }

    /// Has one operation in `odds` fail with Errc::io_error and no effect: 1 for all, 0 for none.
    void set_error_odds(std::uint64_t odds) { error_odds_ = odds; }

    /// While it hangs, no operation ends.
    void set_hung(bool hung);

    /// Ends the operations under way. Each takes effect or does not.
    void crash();

    void record(const Trace::Step& step);
    Dice& dice();
    [[nodiscard]] Process& process() const { return process_; }

    static constexpr Latency healthy{30us, 800us, 20ms};

private:
    void end_later(std::uint64_t serial);

    Process& process_;
    Latency latency_ = healthy;
    std::uint64_t error_odds_ = 0;
    bool hung_ = false;
    std::uint64_t next_serial_ = 0;
    std::map<std::uint64_t, std::move_only_function<void(bool cut_short)>> under_way_;
    std::vector<std::uint64_t> overdue_;
};

}  // namespace gabion::sim
