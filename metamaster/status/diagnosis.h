#pragma once

#include "common/wire/status.h"

// Every warning that an operator gets, with what to do about it.
namespace gabion::master {

/// What a diagnosis needs to know, beyond the status itself.
struct Circumstances {
    bool is_full = false;
    bool writes_wait = false;  ///< For more chunk servers.
    std::vector<std::string> leaving_masters;
    std::vector<std::string> absent_servers;  ///< Admitted, but no disk of theirs has ever joined.
};

/// Sets the health, the problems and the notices of a leader's status.
void diagnose(ClusterStatus& status, const Circumstances& circumstances);

/// The same for a status that has only the masters, which are up if they answer the caller.
void diagnose_leaderless(ClusterStatus& status);

/// The status of a cluster that will not talk to the caller.
ClusterStatus refusal(const std::string& why);

}  // namespace gabion::master
