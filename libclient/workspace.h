#pragma once

#include "libclient/cache/file_table.h"
#include "libclient/names/claims.h"
#include "libclient/names/name_cache.h"
#include "libclient/packs/pack_reader.h"
#include "libclient/packs/small_file.h"

namespace gabion::client {

/// All that a client caches or buffers under its delegations on directories. It ends with its session.
/// Its own tasks never keep it alive, so whoever waits for one of them must.
struct Workspace : std::enable_shared_from_this<Workspace> {
    Workspace(FileTable& table, const std::shared_ptr<Session>& own_session)
        : context(table.context),
          files(table),
          session(own_session),
          stream(context, session),
          pack_reader(context, session),
          names(context, session, stream,
                [this](InodeId id) { return small_files.find(id) != nullptr || files.find(id); }),
          small_files(*this),
          claims(*this) {}

    Context& context;
    FileTable& files;
    std::shared_ptr<Session> session;
    bool abandoned = false;  ///< The loss of the session has been dealt with.
    Stream stream;
    PackReader pack_reader;
    NameCache names;
    SmallFiles small_files;
    Claims claims;
};

}  // namespace gabion::client
