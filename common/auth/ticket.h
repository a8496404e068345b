#pragma once

#include "common/auth/keys.h"
#include "common/base/ids.h"
#include "common/base/units.h"

namespace gabion {

/// The masters' word that one client may use part of one chunk. Only the holder of that client's key can present it.
struct Ticket {
    ClientId client{};
    ChunkId chunk{};
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    bool write = false;
    WallTime expires;  ///< By the leading master's clock, which disks follow.
    KeyBytes mac{};

    GABION_FIELDS(client, chunk, begin, end, write, expires, mac)
};

/// Signs and checks tickets, with HMAC-SHA256 under the secret that masters share with disks.
class TicketSigner {
public:
    explicit TicketSigner(const KeyBytes& secret) : secret_(secret) {}

    [[nodiscard]] Ticket sign(Ticket ticket, const KeyBytes& holder) const;
    [[nodiscard]] bool is_genuine(const Ticket& ticket, const KeyBytes& holder) const;

private:
    KeyBytes secret_;
};

}  // namespace gabion
