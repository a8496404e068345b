#pragma once

#include <vector>

#include "tests/sim/check/file_history.h"
#include "tests/sim/workloads/subject.h"

namespace gabion::sim {

struct DataFile : Subject {
    DataFile(Subject subject, std::uint64_t salt) : Subject(std::move(subject)), history(salt) {}

    [[nodiscard]] bool spent() const { return doomed || history.calls() >= 80; }

    /// Reads it back unless it may be gone, and checks its history.
    Task<Result<>> audit(Actor& auditor);

    FileHistory history;
    std::vector<std::uint64_t> landmarks{0};  ///< Where changes began and ended, for later calls to aim near.
};

/// The calls on one handle. They must not overlap.
class Visit {
public:
    /// Calls stay within a few times `scale` bytes.
    Visit(Actor& actor, DataFile& file, client::Handle& handle, std::uint64_t scale)
        : actor_(actor),
          dice_(actor.dice()),
          file_(file),
          handle_(handle),
          scale_(scale),
          number_(actor.stage().new_number()) {}

    /// Opens the file in some way, makes up to `calls` calls, and closes it.
    static Task<> pay(Actor& actor, DataFile& file, std::uint64_t scale, std::uint64_t calls);

    Task<> read_all() { return read(0, std::ranges::max(file_.landmarks) + 1); }
    Task<> stat();
    Task<> write(std::uint64_t offset, std::size_t size);
    Task<> truncate(std::uint64_t size);
    /// Yields whether this and every earlier flush succeeded.
    Task<bool> flush();
    Task<> act();

private:
    /// The last read, as a kernel would keep it.
    struct Pages {
        std::weak_ptr<void> watch;
        std::uint64_t offset = 0;
        std::size_t asked = 0;
        Buffer bytes;
    };

    void reuse_pages();
    Task<> look();
    Task<> read(std::uint64_t offset, std::size_t size);
    Task<> seek();
    Task<> punch();
    Task<> set_copies();
    std::uint64_t draw_offset();
    std::size_t draw_size(std::uint64_t largest);

    Actor& actor_;
    Dice& dice_;
    DataFile& file_;
    client::Handle& handle_;
    std::uint64_t scale_;
    std::uint64_t number_;
    Pages pages_;
    bool unharmed_ = true;
};

}  // namespace gabion::sim
