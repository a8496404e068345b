#include "metamaster/status/inquiry.h"

#include "metamaster/status/diagnosis.h"

namespace gabion::master {

Task<ClusterStatus> inquire(MasterLink& masters, Deadline deadline) {
    Result<ClusterStatus> answer = co_await masters.call(GetStatus{}, deadline);
    if (answer) co_return std::move(*answer);
    if (answer.error().code != Errc::timed_out) co_return refusal(answer.error().message);
    ClusterStatus status;
    for (const MasterLink::Contact& contact : masters.contacts())
        status.masters.push_back({contact.master.name, contact.master.address, contact.answers});
    diagnose_leaderless(status);
    co_return status;
}

}  // namespace gabion::master
