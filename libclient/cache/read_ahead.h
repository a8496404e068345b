#pragma once

#include <deque>

#include "libclient/io/reader.h"

namespace gabion::client {

/// Fetches pieces ahead of readers that go forwards through a file. Only for a delegated file with no write under way.
class ReadAhead {
public:
    ReadAhead(Context& context, Reader& reader) : context_(context), reader_(reader), tasks_(context.env.loop) {}

    /// At most one piece, all of it within the file.
    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size, std::uint64_t file_size, Deadline deadline);

    void forget();

private:
    struct Piece {
        Semaphore::Permit credit;
        Later<Result<Buffer>> bytes;
        Instant last_used;
    };

    /// One reader's progress. Several may be going through the same file.
    struct Run {
        std::uint64_t end = 0;
        std::uint64_t length = 0;
    };

    std::uint64_t note_read(std::uint64_t offset, std::size_t size);
    void fetch(std::uint64_t offset, std::uint64_t end, std::uint64_t file_size);
    Task<> fill(std::shared_ptr<Piece> piece, std::uint64_t offset, std::size_t size);
    Task<> expire();

    Context& context_;
    Reader& reader_;
    std::deque<Run> runs_;
    std::map<std::uint64_t, std::shared_ptr<Piece>> pieces_;
    bool expiring_ = false;
    TaskGroup tasks_;
};

}  // namespace gabion::client
