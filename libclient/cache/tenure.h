#pragma once

#include "libclient/append/append_queue.h"
#include "libclient/cache/read_ahead.h"
#include "libclient/io/writer.h"

namespace gabion::client {

/// The means to read and write one file, for as long as one session holds it.
struct Tenure {
    Tenure(Context& context, std::shared_ptr<Session> session, InodeId file,
           std::function<void(const Error&)> on_lost_write, std::function<void()> on_failed_appends)
        : inode(file),
          io(context, std::move(session)),
          layout(io.session(), inode),
          reader(io, layout, inode),
          read_ahead(context, reader),
          writer(context, io, layout, unreported, std::move(on_lost_write)),
          appends(context, io, layout, unreported, std::move(on_failed_appends)) {}

    /// Forgets all that it knows of the file. With `delegated`, it remembers what it learns from now on.
    void reset(bool delegated);

    /// Returns once every write and append taken so far has ended. False if the deadline came first.
    Task<bool> drain(Deadline deadline);

    /// Tells the master of the file's new size and mtime, if there is anything to tell.
    Task<Result<>> report(Deadline deadline);

    InodeId inode;
    Unreported unreported;
    Semaphore reporting;
    ChunkIo io;
    Layout layout;
    Reader reader;
    ReadAhead read_ahead;
    Writer writer;
    AppendQueue appends;
};

}  // namespace gabion::client
