#pragma once

#include "common/wire/report_messages.h"
#include "metamaster/chunks/chunks.h"
#include "metamaster/clients/sharing.h"

namespace gabion::master {

/// Answers the questions that name clients and files, a bounded page at a time.
struct Inspector {
    Task<Result<ClientPage>> list_clients(ListClients request);
    Task<Result<FileLayout>> locate_file(LocateFile request);

    Tuning tuning;
    Ledger& ledger;
    const Disks& disks;
    const Chunks& chunks;
    const Sharing& sharing;
};

}  // namespace gabion::master
