#include "common/auth/ticket.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "common/wire/codec.h"

namespace gabion {

Ticket TicketSigner::sign(Ticket ticket, const KeyBytes& holder) const {
    ticket.mac = {};
    const std::string text = encode(ticket, holder);
    const unsigned char* mac = HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
                                    reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                                    reinterpret_cast<unsigned char*>(ticket.mac.data()), nullptr);
    GABION_ASSERT(mac != nullptr);
    return ticket;
}

bool TicketSigner::is_genuine(const Ticket& ticket, const KeyBytes& holder) const {
    return CRYPTO_memcmp(sign(ticket, holder).mac.data(), ticket.mac.data(), ticket.mac.size()) == 0;
}

}  // namespace gabion
