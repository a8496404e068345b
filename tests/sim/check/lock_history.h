#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "common/wire/files.h"
#include "tests/sim/check/lapses.h"

namespace gabion::sim {

/// All the locks that clients asked for on one file. Owners are unique across clients.
class LockHistory {
public:
    /// One lock, from the call that asked for it to the one that gave it up. The caller fills it in as things happen.
    struct Claim {
        std::uint64_t client = 0;
        Lock lock;
        Call call;
        Duration proved{};           ///< When a call began that succeeded, as it would not have after a lapse.
        Duration kept = forever;     ///< When its owner began to give it up.
        Duration gone_by = forever;  ///< When that was certainly done.
    };

    Claim& add_claim(std::uint64_t client, const Lock& lock) { return claims_.emplace_back(client, lock); }

    /// A call that found another's lock in the way of `wanted`, or found none.
    void saw(const Call& call, const Lock& wanted, bool in_the_way) { tests_.push_back({call, wanted, in_the_way}); }

    [[nodiscard]] Result<> check(const Lapses& lapses) const;
    [[nodiscard]] std::size_t calls() const { return claims_.size() + tests_.size(); }

private:
    struct Test {
        Call call;
        Lock wanted;
        bool in_the_way = false;
    };

    [[nodiscard]] Result<> check_test(const Test& test, const Lapses& lapses) const;

    std::deque<Claim> claims_;
    std::vector<Test> tests_;
};

std::string to_text(const Lock& lock);

}  // namespace gabion::sim
