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
    WallTime expires;          ///< By the leading master's clock, which disks follow.
    bool append_only = false;  ///< It changes no byte that the chunk has.
    KeyBytes mac{};

    GABION_FIELDS(client, chunk, begin, end, write, expires, append_only, mac)
};

/// A ticket is not withdrawn when its file leaves the directory of a key, so such a key gets short ones.
inline Duration ticket_life(const Limits& limits) { return limits.is_confined() ? 1min : 10min; }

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
