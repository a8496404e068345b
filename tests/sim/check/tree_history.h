#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "common/wire/files.h"
#include "tests/sim/check/lapses.h"

namespace gabion::sim {

enum class Verb : std::uint8_t {
    lookup,
    list,
    stat,
    get_tag,  ///< A tag is a number in an extended attribute.
    // The changes.
    make,
    link,
    unlink,
    remove_directory,
    rename,
    set_mode,
    set_tag,
};

/// One call on the namespace, and its answer.
struct TreeCall {
    static constexpr std::uint32_t first_mode = 0644;

    struct Status {
        std::uint32_t links = 0;
        std::uint32_t mode = first_mode;

        bool operator==(const Status&) const = default;
    };

    Verb verb = Verb::lookup;
    InodeId directory{};  ///< None for the verbs that take only an inode.
    std::string name;
    InodeKind kind = InodeKind::file;  ///< What `make` asked for, or `lookup` found.
    InodeId to_directory{};
    std::string to_name;
    Replace replace = Replace::allowed;
    std::uint32_t value = 0;  ///< The mode or tag that is set, or the tag that was found.

    std::uint64_t client = 0;
    bool early = false;  ///< It may have returned before it was on disk.

    Call call;  ///< A refusal is an answer too, so it counts as having happened.
    std::optional<Errc> refusal;
    /// What the call is about, or what `lookup` found or `make` made. For an unanswered `make`, set if it came to
    /// light later.
    InodeId inode{};
    std::optional<Status> status;  ///< Of that inode, from `lookup` and `stat`.
    DirectoryPage page;

    [[nodiscard]] bool is_change() const { return verb >= Verb::make; }
};

std::string to_text(const TreeCall& call);

/// All that clients did below one directory, which starts empty.
struct TreeHistory {
    InodeId top{};
    std::deque<TreeCall> calls;
};

/// Searches for an order of the calls that agrees with their times and with a model of the namespace. The search is
/// exponential in the number of changes whose outcome is unknown, so keep those few.
Result<> check(const TreeHistory& history, const Lapses& lapses);

}  // namespace gabion::sim
