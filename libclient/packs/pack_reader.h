#pragma once

#include <deque>

#include "libclient/io/chunk_io.h"

namespace gabion::client {

/// Reads small files from packs, and keeps the latest. Packed bytes never change, so nothing here goes stale.
class PackReader {
public:
    struct Range {
        PackPlace place;
        std::uint64_t size = 0;
        InodeId file{};
    };

    PackReader(Context& context, const std::shared_ptr<Session>& session) : context_(context), io_(context, session) {}

    /// The bytes, if they are at hand.
    std::optional<Buffer> find(const Range& range);
    [[nodiscard]] bool has(const Range& range) const;

    /// How many more files are worth fetching along with one. It grows as those that were fetched ahead are read.
    [[nodiscard]] std::size_t appetite() const { return credit_; }

    /// Errc::not_found means that the pack has been compacted.
    Task<Result<Buffer>> fetch(Range range, std::vector<Range> likely_next, Deadline deadline);

    void keep(PackPlace place, Buffer bytes, bool ahead_of_need = false);

private:
    struct Kept {
        Buffer bytes;
        bool unread = false;
    };

    /// Some ranges of one pack that lie close enough together for one read.
    Task<Result<>> fetch_run(std::vector<Range> run, Deadline deadline);
    Task<> fetch_together(Range needed, std::vector<Range> others, Deadline deadline);
    Task<Result<Buffer>> read(Range range, Deadline deadline);

    Context& context_;
    ChunkIo io_;
    std::map<PackPlace, Kept> kept_;
    std::deque<PackPlace> order_;
    std::uint64_t bytes_ = 0;
    std::size_t credit_ = 16;
};

}  // namespace gabion::client
