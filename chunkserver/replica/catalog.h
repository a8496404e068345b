#pragma once

#include <map>
#include <memory>

#include "chunkserver/replica/replica.h"
#include "common/store/table.h"

namespace gabion::chunk {

/// Marks a directory as one disk of one cluster, and says where its journal takes over from its Store.
struct DiskStamp {
    ClusterId cluster{};
    DiskId disk{};
    JournalStart journal;

    GABION_FIELDS(cluster, disk, journal)
};
inline constexpr Table<DiskStamp> stamp_table{'D', "the disk's stamp"};

/// The replicas on one disk. The Store has them as of the last checkpoint, and the journal has all that came after.
class Catalog {
public:
    Catalog(DiskContext& context, Store& store, DiskStamp stamp) : context_(context), store_(store), stamp_(stamp) {}

    Task<Result<>> recover(const std::vector<Buffer>& journal_records);

    /// Which masters' state the replicas belong to. Zero until the disk has first registered.
    [[nodiscard]] std::uint64_t founding() const { return founding_; }
    Task<Result<>> set_founding(std::uint64_t founding);

    /// Fails with Errc::not_found.
    Task<Result<std::shared_ptr<Replica>>> get(ChunkId chunk);

    [[nodiscard]] std::optional<ReplicaSummary> summary_of(ChunkId chunk) const;
    [[nodiscard]] std::vector<ChunkId> list(ChunkId first, std::size_t limit) const;
    [[nodiscard]] std::size_t size() const { return summaries_.size(); }

    /// Puts a replica in place of any other, unless that one has heard of a later version. Its file must be durable.
    /// `on_placed` is called at the moment the new one can be found.
    Task<Result<>> install(ChunkId chunk, ReplicaState state, std::function<void()> on_placed = [] {});

    /// Deletes the replica, unless it has heard of a later version.
    Task<Result<>> drop(ChunkId chunk, std::uint64_t version);

    /// Writes back all that the journal holds, and trims it. One at a time.
    Task<Result<>> checkpoint(const std::function<bool(ClientId)>& is_gone);

private:
    Task<Result<>> load_summaries();
    Task<Result<>> replay(const Buffer& bytes);
    Task<Result<>> remove_stray_files();
    void put(ChunkId chunk, ReplicaState state);
    std::shared_ptr<Replica> take_out(ChunkId chunk);
    Task<Result<>> finish_removal(Journal::Position position, std::shared_ptr<Replica> replica);
    Task<Result<>> write_back(Replica& replica, const Content::Unwritten& unwritten);
    void evict();

    DiskContext& context_;
    Store& store_;
    DiskStamp stamp_;
    std::map<ChunkId, ReplicaSummary> summaries_;  ///< Of every replica. A loaded one knows better.
    std::map<ChunkId, std::shared_ptr<Replica>> loaded_;
    std::set<ChunkId> erased_;  ///< Since the last checkpoint.
    ChunkId evict_from_{};
    std::uint64_t founding_ = 0;
};

}  // namespace gabion::chunk
