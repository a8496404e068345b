#include "tests/support/sim/file_image.h"

#include <algorithm>
#include <cstring>

#include "common/base/result.h"

namespace gabion::sim {
namespace {

constexpr std::array<std::byte, block_size> zeros{};

}  // namespace

FileImage::Block FileImage::make_block(ByteView data) {
    if (std::memcmp(data.data(), zeros.data(), block_size) == 0) return nullptr;
    auto block = std::make_unique_for_overwrite<Bytes>();
    std::memcpy(block->data(), data.data(), block_size);
    return block;
}

FileImage::Bytes& FileImage::materialise(Block& block) {
    if (!block) block = std::make_unique<Bytes>();
    return *block;
}

std::uint64_t FileImage::growth(std::uint64_t offset, std::size_t size) const {
    const auto present =
        std::distance(pages_.lower_bound(offset / block_size), pages_.lower_bound((offset + size) / block_size));
    return size - (present * block_size);
}

Buffer FileImage::read(std::uint64_t offset, std::size_t size) const {
    if (offset >= size_) return {};
    const Buffer result = Buffer::allocate(round_up(std::min(size, size_ - offset), block_size));
    for (std::size_t done = 0; done < result.size(); done += block_size) {
        const std::uint64_t index = (offset + done) / block_size;
        const Bytes* bytes = nullptr;
        if (const auto versions = unsynced_.find(index); versions != unsynced_.end()) {
            bytes = versions->second.back().block.get();
        } else if (const auto page = pages_.find(index); page != pages_.end()) {
            bytes = page->second.get();
        }
        result.fill(done, bytes != nullptr ? *bytes : zeros);
    }
    return result.slice(0, std::min(size, size_ - offset));
}

void FileImage::write(std::uint64_t offset, ByteView data) {
    ++writes_;
    for (std::size_t done = 0; done < data.size(); done += block_size) {
        const std::uint64_t index = (offset + done) / block_size;
        pages_.try_emplace(index);
        unsynced_[index].push_back({writes_, make_block(data.subspan(done))});
        size_ = std::max(size_, (index + 1) * block_size);
    }
}

void FileImage::write_durably(std::uint64_t offset, ByteView data) {
    for (std::size_t done = 0; done < data.size(); done += block_size) {
        const std::uint64_t index = (offset + done) / block_size;
        pages_[index] = make_block(data.subspan(done));
        unsynced_.erase(index);
        durable_size_ = std::max(durable_size_, (index + 1) * block_size);
    }
    size_ = std::max(size_, durable_size_);
}

void FileImage::punch(std::uint64_t offset, std::uint64_t size) {
    ++writes_;
    const auto end = pages_.lower_bound((offset + size) / block_size);
    for (auto page = pages_.lower_bound(offset / block_size); page != end; ++page) {
        unsynced_[page->first].push_back({writes_, nullptr, true});
    }
}

void FileImage::sync(std::uint64_t mark) {
    for (auto& [index, versions] : unsynced_) {
        const auto newer = std::ranges::upper_bound(versions, mark, {}, &Version::mark);
        if (newer == versions.begin()) continue;
        pages_[index] = std::move(std::prev(newer)->block);
        if (newer == versions.end() && versions.back().is_hole) pages_.erase(index);
        versions.erase(versions.begin(), newer);
        durable_size_ = std::max(durable_size_, std::min(size_, (index + 1) * block_size));
    }
    std::erase_if(unsynced_, [](const auto& entry) { return entry.second.empty(); });
}

void FileImage::drop_unsynced() { unsynced_.clear(); }

void FileImage::tear(Block& durable, std::vector<Version>& versions, Dice& dice) {
    const std::uint64_t garbage_odds = dice.one_of({0, 1, 4});
    for (std::size_t start = 0; start < block_size; start += sector_size) {
        const auto sector = std::span(materialise(durable)).subspan(start, sector_size);
        if (dice.one_in(garbage_odds)) {
            dice.fill(sector);
        } else if (dice.one_in(2)) {
            std::memcpy(sector.data(), &materialise(dice.pick(versions).block)[start], sector_size);
        }
    }
}

void FileImage::lose_power(Dice& dice) {
    // Odds are drawn for each file, so that a long write also comes through whole, or with a single flaw.
    const std::uint64_t tear_odds = dice.one_of({0, 1, 2, 16});
    const std::uint64_t loss_odds = dice.one_of({0, 1, 2, 16});
    for (auto& [index, versions] : unsynced_) {
        if (dice.one_in(tear_odds)) {
            tear(pages_[index], versions, dice);
        } else if (!dice.one_in(loss_odds)) {
            pages_[index] = std::move(versions.back().block);
        }
    }
    unsynced_.clear();
    truncate(durable_size_ + (dice.prefix((size_ - durable_size_) / block_size) * block_size));
}

template <class Change>
void FileImage::change_block(std::uint64_t index, Change change) {
    change(materialise(pages_[index]));
    if (const auto versions = unsynced_.find(index); versions != unsynced_.end()) {
        for (Version& version : versions->second) change(materialise(version.block));
    }
}

void FileImage::flip_bits(std::uint64_t offset, std::byte mask) {
    GABION_ASSERT(offset < size_);
    change_block(offset / block_size, [&](Bytes& bytes) { bytes[offset % block_size] ^= mask; });
}

void FileImage::truncate(std::uint64_t size) {
    GABION_ASSERT(size <= size_);
    const std::uint64_t blocks = round_up(size, block_size) / block_size;
    pages_.erase(pages_.lower_bound(blocks), pages_.end());
    unsynced_.erase(unsynced_.lower_bound(blocks), unsynced_.end());
    if (const std::size_t kept = size % block_size; kept != 0) {
        change_block(blocks - 1, [&](Bytes& bytes) { std::ranges::fill(std::span(bytes).subspan(kept), std::byte{}); });
    }
    size_ = durable_size_ = size;
}

}  // namespace gabion::sim
