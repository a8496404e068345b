#pragma once

#include <optional>
#include <variant>

#include "common/base/result.h"
#include "common/wire/files.h"

// What a client's change stream carries.
namespace gabion {

/// A client that has a file open has a hold on it. Holds keep an unlinked file alive, and tell the master who may be
/// reading or writing. A delegated read hold is a shared delegation, and a delegated write hold an exclusive one.
enum class HoldMode : std::uint8_t { none, read, write };
constexpr HoldMode last_value(HoldMode /*tag*/) { return HoldMode::write; }

struct HoldWish {
    HoldMode mode = HoldMode::none;
    bool delegated = false;  ///< Granted only if nobody else's hold is in the way.

    bool operator==(const HoldWish&) const = default;
    GABION_FIELDS(mode, delegated)
};

/// How long a client has seen a chunk to be. It counts only while that chunk is still the file's open one.
struct TailLength {
    ChunkId chunk{};
    std::uint64_t length = 0;

    GABION_FIELDS(chunk, length)
};

struct Make {
    InodeId directory{};
    std::string name;
    NewInode inode;
    HoldWish hold;

    GABION_FIELDS(directory, name, inode, hold)
};

struct Remove {
    InodeId directory{};
    std::string name;
    bool is_directory = false;

    GABION_FIELDS(directory, name, is_directory)
};

struct Rename {
    InodeId from_directory{};
    std::string from_name;
    InodeId to_directory{};
    std::string to_name;
    bool replace = false;

    GABION_FIELDS(from_directory, from_name, to_directory, to_name, replace)
};

struct SetAttributes {
    InodeId inode{};
    AttributeChanges changes;
    TailLength tail;

    GABION_FIELDS(inode, changes, tail)
};

/// To give up a write hold is to say that none of this client's mutations is still on its way.
struct SetHold {
    InodeId inode{};
    HoldWish hold;

    GABION_FIELDS(inode, hold)
};

/// Tells of writes that went straight to chunk servers.
struct Touch {
    InodeId inode{};
    WallTime modified;
    TailLength tail;
    bool only_appended = false;  ///< Then `modified` counts only if the tail is news.

    GABION_FIELDS(inode, modified, tail, only_appended)
};

/// Says that the client knows the outcome of all it sent to the chunks that the first `cuts` truncations removed.
struct ConfirmCuts {
    InodeId inode{};
    std::uint64_t cuts = 0;

    GABION_FIELDS(inode, cuts)
};

struct SetCopies {
    InodeId inode{};
    std::uint32_t copies = 0;

    GABION_FIELDS(inode, copies)
};

using Change = std::variant<Make, Remove, Rename, SetAttributes, SetHold, Touch, ConfirmCuts, SetCopies>;

/// An inode as one client may see it.
struct InodeView {
    Attributes attributes;
    std::string target;
    std::uint32_t copies = 0;
    HoldWish hold;  ///< That client's.
    /// Set if the open chunk may have grown past `attributes.size`. Its replicas then know the size and the mtime.
    ChunkId growing{};
    std::uint64_t growing_from = 0;

    GABION_FIELDS(attributes, target, copies, hold, growing, growing_from)
};

/// What must happen to a file before a request can go through.
enum class Need : std::uint8_t {
    read,   ///< Nobody else may buffer.
    write,  ///< Nobody else may buffer or cache.
    cut,    ///< The same, and the open chunk is sealed.
};
constexpr Need last_value(Need /*tag*/) { return Need::cut; }

struct Obstacle {
    InodeId inode{};
    Need need = Need::read;

    GABION_FIELDS(inode, need)
};

/// An error, an obstacle, or the inodes that the request read or changed, its subject first.
struct Outcome {
    std::optional<Error> error;
    std::optional<Obstacle> obstacle;
    std::vector<InodeView> inodes;

    GABION_FIELDS(error, obstacle, inodes)
};

}  // namespace gabion
