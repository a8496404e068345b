#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/base/units.h"

namespace gabion::fuzz {

/// Makes a value of any type with GABION_FIELDS out of any bytes. Most numbers are small and most names short, so that
/// they hit things that exist. The rest lie at the limits. Past its end, the input reads as zeros.
class Input {
public:
    explicit Input(std::string_view bytes) : rest_(bytes) {}

    [[nodiscard]] bool empty() const { return rest_.empty(); }
    [[nodiscard]] std::string_view rest() const { return rest_; }

    std::uint8_t byte() {
        if (rest_.empty()) return 0;
        return static_cast<std::uint8_t>(std::exchange(rest_, rest_.substr(1)).front());
    }

    /// Spread evenly. `limit` is at most 2^24.
    std::size_t below(std::size_t limit) { return bits(limit > 256 ? 3 : 1) % limit; }
    bool rarely() { return byte() >= 224; }

    template <class T>
    T take() {
        T value{};
        fill(value);
        return value;
    }

    template <class... Fields>
    void operator()(Fields&... fields) {
        (fill(fields), ...);
    }

private:
    std::uint64_t bits(int bytes) {
        std::uint64_t value = 0;
        for (int index = 0; index < bytes; ++index) value = (value << 8U) | byte();
        return value;
    }

    std::uint64_t number() {
        static constexpr auto limits = std::to_array<std::uint64_t>(
            {0, block_size, 64 * KiB, 4 * MiB, 64 * MiB, 4 * GiB, std::uint64_t{1} << 62U, std::uint64_t{1} << 63U});
        const std::uint8_t choice = byte();
        if (choice < 208) return choice % 7;
        if (choice < 224) return bits(2);
        if (choice < 248) return limits.at(choice % limits.size()) + below(3) - 1;
        return bits(8);
    }

    template <class T>
    void fill(T& value) {
        if constexpr (std::same_as<T, bool>) {
            value = below(2) == 1;
        } else if constexpr (requires { last_value(value); }) {
            value = static_cast<T>(below(std::to_underlying(last_value(value)) + 1U));
        } else if constexpr (std::is_scalar_v<T>) {
            value = static_cast<T>(number());
        } else {
            value.serialize(*this);
        }
    }

    void fill(std::string& text) {
        static constexpr auto usual = std::to_array<const char*>({"", "", "", "a", "a", "b", "b", "c", "..", "a/b"});
        if (!rarely()) {
            text = usual.at(below(usual.size()));
            return;
        }
        const std::size_t size = below(2) == 0 ? 254 + below(3) : below(5000);
        text.assign(size, static_cast<char>(byte()));
    }

    void fill(Buffer& bytes) { bytes = Buffer::zeros(number() % (80 * KiB)); }
    void fill(Duration& time) { time = Duration(number()); }
    void fill(WallTime& time) { time = WallTime(take<Duration>()); }
    void fill(Error& error) { (*this)(error.code, error.message); }

    template <std::size_t size>
    void fill(std::array<std::byte, size>& bytes) {
        bytes.fill(std::byte{byte()});
    }

    template <class T>
    void fill(std::optional<T>& maybe) {
        if (take<bool>()) maybe = take<T>();
    }

    template <class T>
    void fill(std::vector<T>& elements) {
        for (std::size_t count = below(4); count > 0; --count) elements.push_back(take<T>());
    }

    template <class Key, class Value>
    void fill(std::map<Key, Value>& entries) {
        for (std::size_t count = below(3); count > 0; --count) fill(entries[take<Key>()]);
    }

    template <class... Kinds>
    void fill(std::variant<Kinds...>& one) {
        const std::size_t chosen = below(sizeof...(Kinds));
        std::size_t index = 0;
        ((index++ == chosen ? void(one = take<Kinds>()) : void()), ...);
    }

    std::string_view rest_;
};

}  // namespace gabion::fuzz
