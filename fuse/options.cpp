#include "fuse/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

namespace gabion::fuse {
namespace {

constexpr auto libfuse_words =
    std::to_array<std::string_view>({"ro", "rw", "allow_other", "allow_root", "auto_unmount", "suid", "nosuid", "dev",
                                     "nodev", "exec", "noexec", "sync", "async", "dirsync"});

/// These speak to mount(8) or systemd, or ask for what is so anyway: reading never changes a file's access time.
constexpr auto idle_words = std::to_array<std::string_view>({"defaults", "auto", "noauto", "nofail", "_netdev", "user",
                                                             "nouser", "users", "owner", "group", "default_permissions",
                                                             "atime", "noatime", "nodiratime", "relatime"});
constexpr auto idle_prefixes = std::to_array<std::string_view>({"x-", "X-", "comment=", "user="});

constexpr std::string_view timeout_prefix = "timeout=";
constexpr std::string_view subdirectory_prefix = "subdir=";

bool is_among(std::string_view word, std::span<const std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
}

bool is_idle(std::string_view word) {
    return word.empty() || is_among(word, idle_words) ||
           std::ranges::any_of(idle_prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

Result<Duration> parse_timeout(std::string_view word) {
    const std::string_view digits = word.substr(timeout_prefix.size());
    std::uint32_t seconds = 0;
    if (std::from_chars(digits.begin(), digits.end(), seconds).ptr != digits.end() || seconds == 0) {
        return fail(Errc::invalid_argument, "mount option \"{}\" needs a whole number of seconds, at least 1", word);
    }
    return std::chrono::seconds(seconds);
}

Result<> add_word(Options& options, std::string_view word) {
    if (word.starts_with(timeout_prefix)) {
        options.timeout = TRY(parse_timeout(word));
    } else if (word.starts_with(subdirectory_prefix)) {
        options.subdirectory = word.substr(subdirectory_prefix.size());
        if (!options.subdirectory.starts_with('/')) {
            return fail(Errc::invalid_argument, "mount option \"{}\" needs a path that starts with a slash", word);
        }
    } else if (word == "root_squash") {
        options.root_squash = true;
    } else if (word == "page_cache") {
        options.page_cache = true;
    } else if (is_among(word, libfuse_words)) {
        options.for_libfuse.emplace_back(word);
    } else if (!is_idle(word)) {
        return fail(
            Errc::invalid_argument,
            "unknown mount option \"{}\"; the options are timeout=SECONDS, subdir=/PATH, root_squash, page_cache, {}",
            word, fmt::join(libfuse_words, ", "));
    }
    return {};
}

}  // namespace

Result<Options> parse_options(const std::vector<std::string>& lists) {
    Options options;
    for (const std::string& list : lists) {
        for (const auto word : std::views::split(list, ',')) TRY(add_word(options, {word.begin(), word.end()}));
    }
    return options;
}

}  // namespace gabion::fuse
