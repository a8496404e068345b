#pragma once

#include "libclient/lease/session.h"

namespace gabion::client {

/// Finds where a file's bytes are. Extents are remembered only under a delegation: without one, another client may
/// truncate the file or fill a hole at any time.
class Layout {
public:
    /// The end of the hole that follows the last extent.
    static constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();

    /// An extent with no chunk is a hole.
    struct Found {
        Extent extent;
        /// Where the file ends, if that is in the last hole. An open extent may reach further.
        std::uint64_t size = 0;
    };

    Layout(Session& session, InodeId inode) : session_(session), inode_(inode) {}

    /// Forgets all it knows.
    void reset(bool remember);

    /// For an extent whose pack has been compacted.
    void forget(const Extent& extent);

    Task<Result<Found>> for_read(std::uint64_t offset, Deadline deadline);

    /// Callers return in the order they came. `before_seal` is awaited before the open chunk is left behind.
    Task<Result<Extent>> for_write(std::uint64_t offset, ChunkId refused_by, std::function<Task<>()> before_seal);

    Task<Result<Extent>> for_append(ChunkId refused_by);

private:
    [[nodiscard]] std::optional<Extent> known_at(std::uint64_t offset) const;
    Task<Result<Found>> ask(MapRange request, Deadline deadline);
    void remember(const Extent& extent);

    Session& session_;
    InodeId inode_;
    bool remembering_ = false;
    std::uint64_t resets_ = 0;
    std::map<std::uint64_t, Extent> known_;  ///< By end.
    std::optional<Extent> open_;
    std::uint64_t size_ = 0;
    Semaphore asking_;
};

}  // namespace gabion::client
