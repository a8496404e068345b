#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "common/base/ids.h"

namespace gabion::client {

/// Tells whether an answer from the master is still true of an inode when it arrives. It may have been overtaken by an
/// Invalidate, or by one of this client's own changes.
class Freshness : public std::enable_shared_from_this<Freshness> {
public:
    /// Lives from before a request is sent until its answer has been used.
    class Question {
    public:
        explicit Question(Freshness& freshness) : freshness_(freshness), asked_(freshness.clock_) {
            ++freshness_.questions_;
        }
        Question(const Question&) = delete;
        Question& operator=(const Question&) = delete;
        ~Question() {
            if (--freshness_.questions_ == 0) freshness_.spoiled_.clear();
        }

        [[nodiscard]] bool holds_for(InodeId inode) const {
            const auto spoiled = freshness_.spoiled_.find(inode);
            return freshness_.all_spoiled_ <= asked_ && !freshness_.is_changing(inode) &&
                   (spoiled == freshness_.spoiled_.end() || spoiled->second <= asked_);
        }

    private:
        Freshness& freshness_;
        std::uint64_t asked_;
    };

    /// The answers to all questions so far no longer count for this inode.
    void spoil(InodeId inode) {
        if (questions_ > 0) spoiled_[inode] = ++clock_;
        if (spoiled_.size() <= max_spoiled) return;
        spoiled_.clear();
        all_spoiled_ = clock_;
    }

    /// No answer counts for the inodes, for as long as the result is kept.
    std::shared_ptr<void> mark_changing(const std::vector<InodeId>& inodes) {
        changing_.insert(inodes.begin(), inodes.end());
        return {nullptr, [self = shared_from_this(), inodes](void* /*nothing*/) {
                    for (const InodeId inode : inodes) {
                        self->changing_.erase(self->changing_.find(inode));
                        self->spoil(inode);
                    }
                }};
    }

    [[nodiscard]] bool is_changing(InodeId inode) const { return changing_.contains(inode); }

private:
    static constexpr std::size_t max_spoiled = 4096;

    std::uint64_t clock_ = 0;
    std::uint64_t all_spoiled_ = 0;
    std::size_t questions_ = 0;
    std::map<InodeId, std::uint64_t> spoiled_;
    std::multiset<InodeId> changing_;
};

}  // namespace gabion::client
