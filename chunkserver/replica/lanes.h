#pragma once

#include <functional>
#include <map>
#include <optional>

#include "common/wire/data_messages.h"

namespace gabion::chunk {

/// Stands in for the client in the leader's own mutations. They have no stamps, and are never sent again.
inline constexpr ClientId no_client{};

/// Which mutations of each client a chunk holds, so that one that is sent again is not applied again.
/// An offset is kept until its client confirms it or loses its lease.
class Lanes {
public:
    struct Landing {
        std::uint64_t sequence = 0;
        std::uint64_t offset = 0;

        GABION_FIELDS(sequence, offset)
    };

    [[nodiscard]] std::optional<Landing> find(ClientId client, const Stamp& stamp) const;

    /// Whether it is new, and everything before it in its lane is either here or known to have gone elsewhere.
    [[nodiscard]] bool is_next(ClientId client, const Stamp& stamp) const;

    void record(ClientId client, const Stamp& stamp, Landing landing);
    void forget_clients(const std::function<bool(ClientId)>& is_gone);

    GABION_FIELDS(clients_)

private:
    struct Lane {
        std::uint64_t next = 0;
        std::map<std::uint64_t, Landing> unconfirmed;

        GABION_FIELDS(next, unconfirmed)
    };

    [[nodiscard]] const Lane* lane_of(ClientId client, const Stamp& stamp) const;

    std::map<ClientId, std::map<std::uint32_t, Lane>> clients_;
};

}  // namespace gabion::chunk
