#pragma once

#include <gabion/client.h>

#include <atomic>

#include "libclient/facade/append_queue.h"
#include "libclient/facade/session.h"

// What lies behind the objects that Client opens. Each destroys its Opened first, which waits for the loop to be done
// with its other members.
namespace gabion {

struct File::Impl {
    ~Impl();
    Result<> close();
    Result<> lock(LockFamily family, FileRange range, LockMode mode, client::Blocking blocking,
                  std::optional<Timeout> timeout = {});

    // These are for the loop's thread.
    Task<Result<>> lock_unless_closed(client::Handle& handle, Lock wanted, client::Blocking blocking,
                                      Deadline deadline);
    Task<Result<>> let_go(client::Handle& handle, Deadline deadline);

    bool writable = false;
    std::uint64_t owner = 0;  ///< Of its locks. Never reused in a session.
    std::atomic<bool> has_locked = false;
    std::atomic<bool> closed = false;
    Signal lock_answered;  ///< Belongs to the loop.
    facade::Opened file;
};

struct Appender::Impl {
    Impl(std::shared_ptr<facade::Session> session, Duration timeout, std::string_view path,
         std::unique_ptr<client::Handle> handle);
    ~Impl();

    // These are for the loop's thread.
    void send_batches();
    Task<> send(facade::AppendQueue::Batch batch);

    facade::AppendQueue queue;
    facade::Opened file;
};

struct Follower::Impl {
    Task<Result<Buffer>> next(client::Handle& handle, std::size_t size, Deadline deadline);

    std::atomic<std::uint64_t> offset;
    // These three belong to the loop.
    bool stopped = false;
    Semaphore turn{1};
    Later<Result<Buffer>> arrival;
    facade::Opened file;
};

}  // namespace gabion
