#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "common/config/settings.h"
#include "common/config/values.h"

namespace gabion::config {

/// A number in `Settings` that has a default, under the name that users know it by.
template <class Settings>
struct Knob {
    std::string_view name;
    std::variant<std::uint64_t Settings::*, Duration Settings::*> member;
    Range range;

    [[nodiscard]] std::uint64_t get(const Settings& settings) const {
        if (member.index() == 0) return settings.*std::get<0>(member);
        return static_cast<std::uint64_t>((settings.*std::get<1>(member)).count());
    }

    void set(Settings& settings, std::uint64_t value) const {
        if (member.index() == 0) {
            settings.*std::get<0>(member) = value;
        } else {
            settings.*std::get<1>(member) = Duration(value);
        }
    }
};

template <class Settings>
using Knobs = std::span<const Knob<Settings>>;

/// Every field of Tuning.
Knobs<Tuning> tuning_knobs();
Knobs<ClientSettings> client_knobs();

template <class Settings>
std::vector<std::string_view> names_of(Knobs<Settings> knobs) {
    std::vector<std::string_view> names;
    for (const auto& knob : knobs) names.push_back(knob.name);
    return names;
}

/// Applies one "NAME=VALUE" from the command line.
Result<> apply_setting(Tuning& tuning, std::string_view assignment);

}  // namespace gabion::config
