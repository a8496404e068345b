#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/runtime/task.h"

namespace gabion {

/// One number that a server tells its operator's monitoring. `name` and `help` are literals.
struct Reading {
    enum class Kind : std::uint8_t { gauge, counter, histogram };
    using Labels = std::vector<std::pair<std::string_view, std::string>>;

    template <class Number>
    static Reading gauge(std::string_view name, std::string_view help, Number value, Labels labels = {}) {
        return {Kind::gauge, name, help, static_cast<double>(value), std::move(labels)};
    }

    template <class Number>
    static Reading counter(std::string_view name, std::string_view help, Number value, Labels labels = {}) {
        return {Kind::counter, name, help, static_cast<double>(value), std::move(labels)};
    }

    Kind kind = Kind::gauge;
    std::string_view name;
    std::string_view help;
    double value = 0;  ///< Of a histogram, the sum.
    Labels labels;
    std::vector<std::pair<double, std::uint64_t>> buckets;  ///< Rising bounds, each with the count up to it.
};

/// How a server is doing at one moment.
struct Vitals {
    std::string trouble;  ///< Why it cannot do its work. Empty if it can.
    bool leading = false;
    std::vector<Reading> readings;
};

/// A master, or one disk of a chunk server. It serves until it is destroyed, and there is no orderly way to stop it:
/// every start is a recovery from a crash.
class Server {
public:
    virtual ~Server() = default;

    /// Returns if the server cannot go on, as when its disk fails. Its owner must then destroy it.
    virtual Task<Error> failure() = 0;

    [[nodiscard]] virtual Vitals vitals() const = 0;
};

}  // namespace gabion
