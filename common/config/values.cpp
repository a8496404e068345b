#include "common/config/values.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>
#include <vector>

namespace gabion::config {
namespace {

struct Suffix {
    std::string_view text;
    std::uint64_t factor;
};

constexpr std::uint64_t second = 1'000'000'000;

// The first suffix that divides a value is the one it is printed with.
constexpr std::array count_suffixes{Suffix{"", 1}};
constexpr auto size_suffixes = std::to_array<Suffix>({
    {"TiB", 1024 * GiB},
    {"GiB", GiB},
    {"MiB", MiB},
    {"KiB", KiB},
    {"B", 1},
    {"", 1},
    {"T", 1024 * GiB},
    {"G", GiB},
    {"M", MiB},
    {"K", KiB},
    {"Ti", 1024 * GiB},
    {"Gi", GiB},
    {"Mi", MiB},
    {"Ki", KiB},
    {"TB", 1'000'000'000'000},
    {"GB", 1'000'000'000},
    {"MB", 1'000'000},
    {"KB", 1'000},
});
constexpr auto time_suffixes = std::to_array<Suffix>({
    {"d", 86400 * second},
    {"h", 3600 * second},
    {"min", 60 * second},
    {"m", 60 * second},
    {"s", second},
    {"ms", 1'000'000},
    {"us", 1'000},
    {"ns", 1},
});

struct Notation {
    std::span<const Suffix> suffixes;
    std::string_view description;
};

Notation notation_of(Unit unit) {
    if (unit == Unit::bytes) return {size_suffixes, "a size, such as 512KiB, 64MiB or 2TiB"};
    if (unit == Unit::nanoseconds) return {time_suffixes, "a duration with its unit, such as 500ms, 10s or 2h"};
    return {count_suffixes, "a whole number"};
}

int lower(char letter) { return std::tolower(static_cast<unsigned char>(letter)); }

bool made_of(std::string_view text, std::string_view punctuation) {
    return !text.empty() && std::ranges::all_of(text, [&](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || punctuation.contains(letter);
    });
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t at = 1; at < row.size(); ++at) {
            const std::size_t replaced = diagonal + (lower(letter) == to[at - 1] ? 0 : 1);
            diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
        }
    }
    return row.back();
}

}  // namespace

Result<std::uint64_t> parse_number(std::string_view text, const Range& range) {
    const Notation notation = notation_of(range.unit);
    double amount = 0;
    const auto [end, problem] = std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
    std::string_view rest(end, text.end());
    while (rest.starts_with(' ')) rest.remove_prefix(1);
    const auto suffix = std::ranges::find_if(
        notation.suffixes, [&](const Suffix& known) { return std::ranges::equal(known.text, rest, {}, lower, lower); });
    if (problem != std::errc{} || !std::isfinite(amount) || suffix == notation.suffixes.end() ||
        (suffix->factor == 1 && text.contains('.'))) {
        return fail(Errc::malformed, "\"{}\" is not {}", text, notation.description);
    }
    const double scaled = std::round(amount * static_cast<double>(suffix->factor));
    if (scaled < static_cast<double>(range.least) || scaled > static_cast<double>(range.most)) {
        return fail(Errc::malformed, "{} is out of range: it must be from {} to {}", text,
                    format_number(range.least, range.unit), format_number(range.most, range.unit));
    }
    const auto value = static_cast<std::uint64_t>(scaled);
    if (value % range.step != 0) {
        return fail(Errc::malformed, "{} is not a multiple of {}", text, format_number(range.step, range.unit));
    }
    return value;
}

std::string format_number(std::uint64_t value, Unit unit) {
    if (value == 0) return unit == Unit::nanoseconds ? "0s" : "0";
    const auto suffix = std::ranges::find_if(notation_of(unit).suffixes,
                                             [&](const Suffix& known) { return value % known.factor == 0; });
    return fmt::format("{}{}", value / suffix->factor, suffix->text);
}

Result<std::string> parse_address(std::string_view text) {
    if (text.contains("://")) return fail(Errc::malformed, "\"{}\" is a URL; write only HOST:PORT", text);
    if (!text.starts_with('[') && std::ranges::count(text, ':') > 1) {
        return fail(Errc::malformed, "\"{}\" is not HOST:PORT: an IPv6 address needs brackets, as in [fd00::1]:7400",
                    text);
    }
    const std::size_t colon = text.rfind(':');
    const std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    const bool good_host = bracketed ? made_of(host.substr(1, host.size() - 2), ":.%") : made_of(host, ".-_");
    if (colon == std::string_view::npos || !good_host) {
        return fail(Errc::malformed, "\"{}\" is not HOST:PORT, such as store1:7400 or [fd00::1]:7400", text);
    }
    const std::uint64_t port = TRY(in_context(fmt::format("the port of \"{}\"", text),
                                              parse_number(text.substr(colon + 1), {Unit::count, 1, 65535})));
    return fmt::format("{}:{}", host, port);
}

std::string_view host_of(std::string_view address) {
    if (address.starts_with('[')) return address.substr(1, address.find(']') - 1);
    return address.substr(0, address.find(':'));
}

bool is_loopback(std::string_view host) {
    const std::string text(host);
    in_addr four{};
    in6_addr six{};
    if (inet_pton(AF_INET, text.c_str(), &four) == 1) return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, text.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
    return std::ranges::equal(host, std::string_view("localhost"), {}, lower);
}

Result<std::string> parse_name(std::string_view text) {
    if (!made_of(text, ".-_") || !made_of(text.substr(0, 1), "") || text.size() > 64) {
        return fail(
            Errc::malformed,
            "\"{}\" is not a name: use up to 64 letters, digits, '.', '-' and '_', with a letter or digit first", text);
    }
    return std::string(text);
}

Result<> check_master_count(std::size_t count) {
    if (count == 1 || count == 3 || count == 5) return {};
    return fail(Errc::malformed, "a cluster has 1, 3 or 5 masters, not {}", count);
}

std::string suggest(std::string_view wrong, std::span<const std::string_view> names) {
    const auto distance = [&](std::string_view name) { return edit_distance(wrong, name); };
    const std::string_view nearest = *std::ranges::min_element(names, {}, distance);
    if (distance(nearest) <= std::max<std::size_t>(2, nearest.size() / 3)) {
        return fmt::format("did you mean \"{}\"?", nearest);
    }
    return fmt::format("the choices are {}", fmt::join(names, ", "));
}

}  // namespace gabion::config
