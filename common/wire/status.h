#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/wire/files.h"

namespace gabion {

enum class Health : std::uint8_t { ok, degraded, unavailable };
constexpr Health last_value(Health /*tag*/) { return Health::unavailable; }

struct MasterStatus {
    std::string name;
    std::string address;
    bool up = false;
    bool voting = false;  ///< It has caught up, and counts towards the quorum.

    GABION_FIELDS(name, address, up, voting)
};

struct DiskStatus {
    std::string server;
    std::string host;
    std::string rack;
    std::string address;
    bool up = false;
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t replicas = 0;
    std::uint64_t used_bytes = 0;
    bool draining = false;

    GABION_FIELDS(server, host, rack, address, up, total_bytes, free_bytes, replicas, used_bytes, draining)
};

/// The cluster as its leading master sees it.
struct ClusterStatus {
    Health health = Health::unavailable;
    std::vector<std::string> problems;  ///< Why the health is not ok, a sentence each.
    std::string leader;
    std::vector<MasterStatus> masters;
    std::vector<DiskStatus> disks;
    Usage usage;
    std::uint64_t chunks = 0;
    std::uint64_t chunks_to_repair = 0;
    std::uint64_t clients = 0;

    GABION_FIELDS(health, problems, leader, masters, disks, usage, chunks, chunks_to_repair, clients)
};

}  // namespace gabion
