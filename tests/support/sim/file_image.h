#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "common/base/buffer.h"
#include "common/base/units.h"
#include "tests/support/sim/dice.h"

namespace gabion::sim {

/// The content of one simulated file: what is durable, and each unsynced write on top of it.
/// Holes and blocks of zeros take no memory.
class FileImage {
public:
    static constexpr std::size_t sector_size = 512;

    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t allocated_bytes() const { return pages_.size() * block_size; }

    /// How much more a write there would allocate.
    [[nodiscard]] std::uint64_t growth(std::uint64_t offset, std::size_t size) const;

    /// `offset` is a multiple of the block size, here and in the two writes.
    [[nodiscard]] Buffer read(std::uint64_t offset, std::size_t size) const;
    void write(std::uint64_t offset, ByteView data);
    void write_durably(std::uint64_t offset, ByteView data);

    /// An unsynced write of zeros, whose blocks are free once it is synced.
    void punch(std::uint64_t offset, std::uint64_t size);

    /// Stands for the unsynced writes so far, so that a sync covers only those that came before it began.
    [[nodiscard]] std::uint64_t mark() const { return writes_; }
    void sync(std::uint64_t mark);

    /// Forgets every unsynced write, as a failed fsync does.
    void drop_unsynced();
    void lose_power(Dice& dice);

    /// These two are durable at once, and take any offset.
    void flip_bits(std::uint64_t offset, std::byte mask);
    void truncate(std::uint64_t size);

private:
    using Bytes = std::array<std::byte, block_size>;
    using Block = std::unique_ptr<Bytes>;  ///< Null for zeros.

    struct Version {
        std::uint64_t mark;
        Block block;
        bool is_hole = false;
    };

    static Block make_block(ByteView data);
    static Bytes& materialise(Block& block);
    static void tear(Block& durable, std::vector<Version>& versions, Dice& dice);

    /// Calls `change` on the durable block and on each unsynced version of it.
    template <class Change>
    void change_block(std::uint64_t index, Change change);

    std::map<std::uint64_t, Block> pages_;  ///< By index: the durable content of every allocated block.
    std::map<std::uint64_t, std::vector<Version>> unsynced_;
    std::uint64_t size_ = 0;
    std::uint64_t durable_size_ = 0;
    std::uint64_t writes_ = 0;
};

}  // namespace gabion::sim
