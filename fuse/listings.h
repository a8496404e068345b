#pragma once

#include <deque>
#include <map>

#include "fuse/calls.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// Open directories. An offset is a position among the entries that the descriptor has fetched since it was last
/// rewound. They are all kept, so that an offset from `telldir` names the same entry whatever has changed since.
class Listings {
public:
    explicit Listings(client::Core& core) : core_(core) {}

    void open(fuse_req_t request, fuse_file_info info);
    Answer read(Call call, InodeId directory, std::uint64_t number, std::uint64_t offset, std::size_t size);
    void release(std::uint64_t number) { open_.erase(number); }

private:
    struct Listing {
        std::deque<NamedInode> entries;
        std::string last_name;
        bool complete = false;
    };

    Task<Result<>> fetch_more(InodeId directory, Listing& listing, Deadline deadline);

    client::Core& core_;
    std::map<std::uint64_t, Listing> open_;
    std::uint64_t last_number_ = 0;
};

}  // namespace gabion::fuse
