#pragma once

#include "libclient/context.h"
#include "libclient/lease/session.h"

namespace gabion::client {

/// Reaches chunks through failovers. Errc::not_found means that a chunk has been collected.
class ChunkIo {
public:
    using Place = std::shared_ptr<const ChunkPlace>;

    ChunkIo(Context& context, std::shared_ptr<Session> session) : context_(context), session_(std::move(session)) {}

    [[nodiscard]] Session& session() const { return *session_; }

    /// A chunk that nothing has been written to reads as empty. To read from a pack, name the file.
    Task<Result<ChunkData>> read(ChunkId chunk, ReadChunk request, Deadline deadline, InodeId packed = {});

    /// Whether a pack can only be read file by file, each with a ticket of its own.
    [[nodiscard]] bool reads_by_file() const { return session_->limits().is_confined(); }

    /// Gets those tickets for several files with one request. Any that it fails to get is asked for when needed.
    Task<> prepare_to_read(ChunkId pack, std::vector<InodeId> files, Deadline deadline);

    /// Where to send mutations. After any failure, pass the version that was used: the new one refuses whatever of the
    /// earlier attempt is still on its way. Callers return in the order they came.
    Task<Result<Place>> locate_primary(ChunkId chunk, std::uint64_t failed_version);

    std::unique_ptr<Call<Mutate>> send(const Place& place, Mutate request);

    /// An error leaves the outcome open.
    Task<Result<Receipt>> await_receipt(Call<Mutate>& call, Place place, std::size_t size);

    /// A write or an erasure at an offset, exactly once. It goes on for as long as the outcome is open.
    /// A chunk that has been collected counts as sealed.
    Task<Result<Receipt>> mutate(ChunkId chunk, Mutate request);

    /// Spaces out attempts that keep failing.
    Task<> back_off(int failures, Deadline deadline);

    /// A place from before a delegation may be a secondary's, which a departed writer's last mutation has yet to reach.
    void forget_places();

private:
    struct Known {
        Place place;
        Instant asked;
    };

    /// A chunk, or one file in it.
    using Target = std::pair<ChunkId, InodeId>;

    [[nodiscard]] Duration place_life() const { return ticket_life(session_->limits()) / 2; }
    [[nodiscard]] Place known(const Target& target, Instant since) const;
    void remember(const Target& target, Place place, Instant asked);
    Task<Result<Place>> locate_bytes(Target target, const ReadChunk& request, std::uint64_t failed_version,
                                     Deadline deadline);
    Task<Result<Place>> locate(Target target, bool write, std::uint64_t failed_version, Duration max_age,
                               Deadline deadline);
    Task<Result<ChunkData>> read_any(const Place& place, const ReadChunk& request, Deadline deadline);
    Task<> await_answer(RawCall& call, const Place& place, Duration expected, Deadline deadline);

    Context& context_;
    std::shared_ptr<Session> session_;
    std::map<Target, Known> places_;
    Instant forgotten_ = Instant::min();
    KeyedMutex<Target> locating_;
};

}  // namespace gabion::client
