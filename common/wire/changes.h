#pragma once

#include <optional>
#include <variant>

#include "common/base/result.h"
#include "common/wire/files.h"

// What clients ask the masters to change.
namespace gabion {

/// A client that has a file open has a hold on it. Holds keep an unlinked file alive, and tell the master who may be
/// reading or writing. A delegated read hold is a shared delegation, and a delegated write hold an exclusive one.
/// The only hold on a directory is an exclusive delegation.
enum class HoldMode : std::uint8_t { none, read, write };
constexpr HoldMode last_value(HoldMode /*tag*/) { return HoldMode::write; }

struct HoldWish {
    HoldMode mode = HoldMode::none;
    bool delegated = false;  ///< Granted only if nobody else's hold is in the way.

    bool operator==(const HoldWish&) const = default;
    GABION_FIELDS(mode, delegated)
};

inline constexpr HoldWish exclusive_hold{HoldMode::write, true};

/// How long a client has seen a chunk to be. It counts only while that chunk is still the file's open one.
struct TailLength {
    ChunkId chunk{};
    std::uint64_t length = 0;

    GABION_FIELDS(chunk, length)
};

/// Where in a pack a small file's bytes begin.
struct PackPlace {
    ChunkId chunk{};
    std::uint64_t offset = 0;

    auto operator<=>(const PackPlace&) const = default;
    GABION_FIELDS(chunk, offset)
};

struct Make {
    InodeId directory{};
    std::string name;
    NewInode inode;
    HoldWish hold;
    InodeId id{};  ///< One that a Claim has granted, or none for the master to choose.

    GABION_FIELDS(directory, name, inode, hold, id)
};

struct AddName {
    InodeId inode{};
    InodeId directory{};
    std::string name;

    GABION_FIELDS(inode, directory, name)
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
    Replace replace = Replace::refused;

    GABION_FIELDS(from_directory, from_name, to_directory, to_name, replace)
};

struct SetAttributes {
    InodeId inode{};
    AttributeChanges changes;
    TailLength tail;

    GABION_FIELDS(inode, changes, tail)
};

/// Gives a small file the mode, owners and times that its client has buffered. With `contents`, also the size.
struct Rewrite {
    Attributes attributes;
    std::optional<PackPlace> contents;  ///< With no chunk if the file is empty.

    GABION_FIELDS(attributes, contents)
};

/// To give up a write hold is to say that none of this client's mutations is still on its way.
struct SetHold {
    InodeId inode{};
    HoldWish hold;

    GABION_FIELDS(inode, hold)
};

/// How much of the chunk behind an extent its primary last said to be holes.
struct ChunkHoles {
    std::uint64_t offset = 0;  ///< The extent's, in the file.
    ChunkId chunk{};
    std::uint64_t length = 0;
    std::uint64_t holes = 0;

    GABION_FIELDS(offset, chunk, length, holes)
};

/// Tells of writes that went straight to chunk servers.
struct Touch {
    InodeId inode{};
    WallTime modified;
    TailLength tail;
    bool only_appended = false;  ///< Then `modified` counts only if the tail is news.
    std::vector<ChunkHoles> holes;

    GABION_FIELDS(inode, modified, tail, only_appended, holes)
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

/// Replaces all the client's locks on a file that it holds. Fails with Errc::would_block.
struct SetLocks {
    InodeId inode{};
    std::vector<Lock> locks;

    GABION_FIELDS(inode, locks)
};

/// Takes exclusive delegations on those of the directories that nobody else has one on, and unused inode numbers.
struct Claim {
    static constexpr std::size_t max_directories = 64;
    static constexpr std::uint64_t max_inodes = 65536;
    std::vector<InodeId> directories;
    std::uint64_t inodes = 0;

    GABION_FIELDS(directories, inodes)
};

/// Turns exclusive delegations on directories into shared ones.
struct Release {
    static constexpr std::size_t max_directories = 256;
    std::vector<InodeId> directories;

    GABION_FIELDS(directories)
};

/// Unpins the client's pack, all of whose log must have been applied. Unless `copies` is zero, pins a new one.
struct SwitchPack {
    std::uint64_t length = 0;  ///< Of the old one.
    std::uint32_t copies = 0;
    std::uint64_t capacity = 0;  ///< The leader sets it.

    GABION_FIELDS(length, copies, capacity)
};

using Change = std::variant<Make, AddName, Remove, Rename, SetAttributes, Rewrite, SetHold, Touch, ConfirmCuts,
                            SetCopies, SetLocks, Claim, Release, SwitchPack>;

/// A change, with the time at which the program asked for it.
struct TimedChange {
    WallTime time;
    Change change;

    GABION_FIELDS(time, change)
};

/// An inode as one client may see it. The outcome of a change leaves out the extended attributes.
struct InodeView : Metadata {
    HoldWish hold;  ///< That client's.
    /// Set if the open chunk may have grown past `attributes.size`. Its replicas then know the size and the mtime.
    ChunkId growing{};
    std::uint64_t growing_from = 0;

    /// One of its names. A listing leaves the name out.
    InodeId parent{};
    std::string name;

    /// Set if all its bytes are at one place in a pack. With no chunk, the file is empty.
    std::optional<PackPlace> packed;

    /// Whether the client may cache this: a directory under its own delegation, and all else under its parent's.
    bool delegated = false;

    GABION_FIELDS(static_cast<Metadata&>(*this), hold, growing, growing_from, parent, name, packed, delegated)
};

/// What must happen to an inode before a request can go through.
enum class Need : std::uint8_t {
    read,    ///< Nobody else may buffer.
    write,   ///< Nobody else may buffer or cache.
    cut,     ///< The same, and the open chunk is sealed.
    unpack,  ///< The same as for `write`, and none of its bytes is in a pack.
};
constexpr Need last_value(Need /*tag*/) { return Need::unpack; }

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
    std::uint64_t issued = 0;  ///< The first inode number of a Claim, or the chunk of a SwitchPack.

    GABION_FIELDS(error, obstacle, inodes, issued)
};

}  // namespace gabion
