#pragma once

#include <map>

#include "metamaster/state/schema.h"

namespace gabion::master {

/// Which keys may connect to a master, and what each may ask.
class Gate {
public:
    void set(const std::vector<Principal>& principals, const std::vector<MasterAddress>& masters);

    [[nodiscard]] bool knows(const KeyBytes& key) const { return principals_.contains(key) || masters_.contains(key); }
    [[nodiscard]] bool allows(const KeyBytes& key, Method method) const;

    /// The same principal's key on the data plane.
    [[nodiscard]] KeyBytes data_key_of(const KeyBytes& key) const;

private:
    std::map<KeyBytes, Principal> principals_;
    std::set<KeyBytes> masters_;
};

}  // namespace gabion::master
