#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "common/wire/files.h"
#include "tests/sim/check/call.h"

namespace gabion::sim {

enum class Verb : std::uint8_t { lookup, list, make, unlink, remove_directory, rename };

/// One call on the namespace, and its answer.
struct TreeCall {
    Verb verb = Verb::lookup;
    InodeId directory{};
    std::string name;
    InodeKind kind = InodeKind::file;  ///< What `make` asked for, or `lookup` found.
    InodeId to_directory{};
    std::string to_name;
    bool replace = true;

    Call call;  ///< A refusal is an answer too, so it counts as having happened.
    std::optional<Errc> refusal;
    InodeId inode{};  ///< What `lookup` found or `make` made. For an unanswered `make`, set if it came to light later.
    DirectoryPage page;

    [[nodiscard]] bool is_change() const { return verb != Verb::lookup && verb != Verb::list; }
};

std::string to_text(const TreeCall& call);

/// All that clients did below one directory, which starts empty.
struct TreeHistory {
    InodeId top{};
    std::deque<TreeCall> calls;
};

/// Searches for an order of the calls that agrees with their times and with a model of the namespace. The search is
/// exponential in the number of changes whose outcome is unknown, so keep those few.
Result<> check(const TreeHistory& history);

}  // namespace gabion::sim
