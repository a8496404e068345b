#include "tests/support/sim/device.h"

#include <cerrno>

#include "common/runtime/sync.h"
#include "tests/support/sim/world.h"

namespace gabion::sim {

Task<Result<>> Device::perform(Effect effect) {
    const Later<Result<>> outcome;
    const std::uint64_t serial = next_serial_++;
    under_way_.emplace(serial, [this, outcome, effect = std::move(effect)](bool cut_short) mutable {
        if (dice().one_in(error_odds_)) {
            record({.verb = "fail", .subject = "operation"});
            outcome.set(fail_errno(EIO, process_.disk().path()));
        } else {
            outcome.set(effect(cut_short));
        }
    });
    end_later(serial);
    co_return *co_await outcome.get(never);
}

void Device::end_later(std::uint64_t serial) {
    process_.world().after(latency_.draw(dice()), [this, serial] {
        if (hung_) {
            overdue_.push_back(serial);
        } else if (auto operation = under_way_.extract(serial)) {
            operation.mapped()(false);
        }
    });
}

void Device::set_hung(bool hung) {
    hung_ = hung;
    for (const std::uint64_t serial : std::exchange(overdue_, {})) end_later(serial);
}

void Device::crash() {
    while (!under_way_.empty()) {
        auto operation = under_way_.extract(dice().pick(under_way_).first);
        if (!dice().one_in(4)) operation.mapped()(true);
    }
}

void Device::record(const Trace::Step& step) { process_.world().trace().record(process_.name(), step); }

Dice& Device::dice() { return process_.world().dice(); }

}  // namespace gabion::sim
