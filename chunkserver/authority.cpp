#include "chunkserver/authority.h"

#include <algorithm>

namespace gabion::chunk {

void Authority::renew(Instant asked, DiskLease lease) {
    if (lease.roster) {
        roster_ = std::move(*lease.roster);
        roles_.clear();
        for (const Principal& principal : roster_.principals) roles_[principal.key.data] = principal.role;
    }
    lease_end_ = std::max(lease_end_, asked + lease.length);
    master_time_offset_ = lease.master_time.time_since_epoch() - loop_.now().time_since_epoch();
    renewed_.notify();
}

Task<Result<>> Authority::await_lease() {
    if (has_lease() || co_await renewed_.until([this] { return has_lease(); }, loop_.after(1s))) co_return {};
    co_return fail(Errc::unavailable, "the disk has lost touch with the masters");
}

std::optional<Role> Authority::role_of(const KeyBytes& key) const {
    const auto role = roles_.find(key);
    return role == roles_.end() ? std::nullopt : std::optional(role->second);
}

bool Authority::is_gone(ClientId client) const {
    return client <= roster_.newest_client && !std::ranges::binary_search(roster_.clients, client);
}

Result<> Authority::check(const Ticket& ticket, const KeyBytes& holder) const {
    if (!TicketSigner(roster_.ticket_secret).is_genuine(ticket, holder)) {
        return fail(Errc::permission_denied, "the ticket was not issued to this key");
    }
    if (is_gone(ticket.client)) return fail(Errc::lease_lost, "the client's lease has ended");
    if (WallTime(loop_.now().time_since_epoch() + master_time_offset_) > ticket.expires) {
        return fail(Errc::stale, "the ticket has expired");
    }
    return {};
}

void Authority::resume_up_to(std::uint64_t suspensions) {
    std::erase_if(suspended_, [&](const auto& entry) { return entry.second <= suspensions; });
}

}  // namespace gabion::chunk
