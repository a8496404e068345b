#pragma once

#include <map>

#include "metamaster/state/schema.h"

namespace gabion::master {

/// Which keys may connect to a master, and what each may ask. It lags the log by a moment, so the leader also looks
/// there for revocations.
class Gate {
public:
    /// `fellows` are the masters that should be members or still are, and `listed` those in this master's settings.
    void set(const Globals& globals, const std::vector<MasterAddress>& fellows,
             const std::vector<MasterAddress>& listed);

    [[nodiscard]] std::uint64_t roster_generation() const { return roster_generation_; }
    [[nodiscard]] bool knows(const KeyBytes& key) const { return principals_.contains(key) || masters_.contains(key); }

    /// The key's limits, if it may make that request.
    [[nodiscard]] Result<Limits> check(const KeyBytes& key, Method method) const;

    /// The same principal's key on the data plane.
    [[nodiscard]] KeyBytes data_key_of(const KeyBytes& key) const;

private:
    std::map<KeyBytes, Principal> principals_;
    std::set<KeyBytes> masters_;
    std::uint64_t roster_generation_ = 0;
};

}  // namespace gabion::master
