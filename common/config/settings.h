#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/auth/keys.h"
#include "common/base/ids.h"
#include "common/base/units.h"

// What servers and clients are told when they start.
namespace gabion {

inline constexpr std::size_t max_masters = 7;

struct MasterAddress {
    std::string name;
    std::string address;  ///< HOST:PORT
    PublicKey key;

    GABION_FIELDS(name, address, key)
};

/// How to find one cluster and know it for that cluster. Nothing here is secret.
struct ClusterSettings {
    ClusterId id{};
    std::vector<MasterAddress> masters;  ///< One, three or five, and other numbers while they are being changed.
};

/// What has a sound default. docs/settings.md says which kind of server reads each.
struct Tuning {
    std::uint64_t copies = 3;             ///< Of each new file's chunks: 1 to 5.
    std::uint64_t chunk_size = 64 * MiB;  ///< A multiple of the block size, and no less than the largest record.
    Duration client_lease = 10s;
    Duration disk_lease = 2s;           ///< How long a disk may serve after its last heartbeat.
    Duration election_timeout = 500ms;  ///< A follower stands for election after one to two of these.
    Duration primary_idle = 10s;        ///< A chunk that nobody has asked to write for this long gives up its primary.
    Duration repair_delay = 60s;        ///< How long a disk may be away before its replicas are made again elsewhere.
    std::uint64_t log_entries_kept = 8192;  ///< A master that is further behind is sent a checkpoint.

    std::uint64_t journal_size = 64 * MiB;  ///< Fixed when a directory is first stamped.

    std::uint64_t direct_write_size = 128 * KiB;  ///< Appends at least this large bypass the journal.
    Duration scrub_period = 7 * 24h;              ///< Every replica is read and checked once in this time.
};

struct MasterSettings {
    ClusterSettings cluster;
    std::string name;    ///< Which of the cluster's masters this is.
    std::string listen;  ///< HOST:PORT to bind, where that differs from the master's address.
    Tuning tuning;
};

/// One disk of a chunk server. Each has its own loop and port.
struct DiskSettings {
    ClusterSettings cluster;
    std::string server;  ///< The chunk server's name.
    std::string host;    ///< The machine. Replicas are spread over racks, then hosts, then servers.
    std::string rack;
    std::string address;         ///< HOST:PORT where others reach this disk.
    std::string listen;          ///< HOST:PORT to bind, where that differs.
    std::uint64_t capacity = 0;  ///< The most bytes of chunks to keep here, or 0 for all that fit.
    Tuning tuning;
};

struct ClientSettings {
    ClusterSettings cluster;
    std::string label;  ///< Tells an operator who this is, such as "mount /mnt/g on host7".
    std::uint64_t write_buffer_size = 64 * MiB;
    std::uint64_t read_buffer_size = 64 * MiB;
    std::uint64_t names_cached = 131072;  ///< With their attributes, each takes about 500 bytes.
    std::uint64_t piece_size = 1 * MiB;   ///< File data is read ahead and written behind in pieces of this size.
};

}  // namespace gabion
