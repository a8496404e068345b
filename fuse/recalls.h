#pragma once

#include "common/runtime/task_group.h"
#include "fuse/lends.h"
#include "fuse/page_cache.h"

namespace gabion::fuse {

/// Takes back from the kernel what another client is about to change.
///
/// Voiding a name needs the directory's lock, so a worker thread does it. The request that has the lock may itself be
/// waiting for that other client. Then the directory is *barred* instead: its attributes are voided, which needs no
/// lock. The kernel must ask for them before it walks through the directory, and gets no answer until the names are
/// void or have run out.
class Recalls {
public:
    Recalls(EventLoop& events, Device& device, const KnownInodes& known, Lends& lends, PageCache& pages)
        : events_(events),
          loop_(events.loop()),
          device_(device),
          known_(known),
          lends_(lends),
          pages_(pages),
          tasks_(loop_) {}

    /// Returns once no new call can see what is recalled.
    Task<> drop(client::Recalled recalled);

    /// Call before giving the directory a further node. Takes back what is lent of it, and has the kernel forget the
    /// old nodes once no program is in them.
    Task<> vacate(InodeId directory, std::vector<Place> former_places);

    /// Returns once the directory is not barred.
    Task<> admit(InodeId directory);

    /// Waits for the threads, and starts no more. Until it returns, the device must be served.
    Task<> stop();

private:
    struct Withdrawal {
        InodeId directory{};
        Lends::Names names;
        bool stay = false;   ///< The names are not about to be removed.
        Instant until;       ///< When the last of the names runs out.
        Later<bool> voided;  ///< Never set if they should be expired and the kernel cannot do that.
        Later<bool> hidden;  ///< They are void, have run out, or are behind a bar.
    };

    Task<> drop_attributes(std::vector<InodeId> inodes);
    Task<> void_on_arrival(InodeId directory, std::vector<InodeId> inodes, Later<bool> voided);
    Task<> drop_names(InodeId directory, std::string only, bool stay);
    Task<> withdraw(std::shared_ptr<const Withdrawal> withdrawal);
    Task<> void_names(std::shared_ptr<const Withdrawal> withdrawal);

    EventLoop& events_;
    Loop& loop_;
    Device& device_;
    const KnownInodes& known_;
    Lends& lends_;
    PageCache& pages_;
    bool stopped_ = false;
    Signal unbarred_;
    TaskGroup tasks_;
};

}  // namespace gabion::fuse
