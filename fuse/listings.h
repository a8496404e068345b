#pragma once

#include <map>
#include <vector>

#include "fuse/calls.h"
#include "fuse/lends.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// One open directory. An offset is a position among the entries that it has fetched since it was last rewound.
///
/// It has the names of one page at a time, and hashes of the others. By those, a page that is fetched again gets its
/// entries at their old positions. So an offset from `telldir` keeps its meaning whatever has changed since.
class Listing {
public:
    Listing(client::Core& core, InodeId directory, bool is_root)
        : core_(core), directory_(directory), is_root_(is_root) {}

    /// Moves `offset` on to the next entry that is still there, and yields the rest of its page: nothing at the end of
    /// the directory. In the place of an entry that has gone is one with no name.
    Task<Result<std::span<const NamedInode>>> read(std::uint64_t& offset, Deadline deadline);

private:
    struct Page {
        std::uint64_t first = 0;
        std::vector<std::size_t> hashes;
        std::string last_name;

        [[nodiscard]] std::uint64_t end() const { return first + hashes.size(); }
    };

    Task<Result<DirectoryPage>> fetch(std::string after_name, Deadline deadline);
    Task<Result<>> fetch_next(Deadline deadline);
    Task<Result<>> fetch_again(std::size_t index, Deadline deadline);

    client::Core& core_;
    InodeId directory_;
    bool is_root_;
    std::vector<Page> pages_;
    bool complete_ = false;
    std::size_t current_ = 0;
    std::vector<NamedInode> entries_;  ///< Of the current page.
};

/// The requests about open directories. The kernel reads one descriptor at a time, and releases it only afterwards.
class Listings {
public:
    enum class Detail : std::uint8_t { names, attributes };

    Listings(client::Core& core, Lends& lends, InodeId root) : core_(core), lends_(lends), root_(root) {}

    Answer open(Call call, InodeId directory, fuse_file_info info);
    Answer read(Call call, InodeId directory, std::uint64_t number, std::uint64_t offset, std::size_t size,
                Detail detail);
    void release(std::uint64_t number) { open_.erase(number); }

private:
    fuse_entry_param describe(const Call& call, InodeId directory, const NamedInode& entry, Detail detail);

    client::Core& core_;
    Lends& lends_;
    InodeId root_;
    std::map<std::uint64_t, Listing> open_;
    std::uint64_t last_number_ = 0;
};

}  // namespace gabion::fuse
