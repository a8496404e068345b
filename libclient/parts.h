#pragma once

#include "libclient/workspace.h"

namespace gabion::client {

/// What a Core is made of, and its answers to the masters.
struct Parts {
    Parts(const Env& env, const ClientSettings& settings);

    /// That of the session, once it is valid.
    Task<Result<std::shared_ptr<Workspace>>> workspace(Deadline deadline);

    Context context;
    MasterLink masters;
    Lease lease;
    FileTable files;
    std::shared_ptr<Workspace> current;  ///< Its session may have been lost.
    bool lost_changes = false;           ///< Since the last `sync`.

private:
    Task<> dispatch(Incoming incoming);
    Task<Result<Done>> recall(Recall notice);
    Task<Result<std::vector<InodeId>>> invalidate(Invalidate request);
    Task<Result<>> pack_file(const Session& session, Attributes attributes, std::uint32_t copies, Buffer bytes);
    void absorb(const InodeView& view) const;
    void note_lost_session();

    Service service_;
};

}  // namespace gabion::client
