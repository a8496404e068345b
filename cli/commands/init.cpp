#include <fmt/ranges.h>
#include <openssl/hmac.h>

#include <map>
#include <set>
#include <sstream>

#include "chunkserver/disk_server.h"
#include "cli/commands/cluster_commands.h"
#include "cli/support/host.h"
#include "cli/support/output.h"
#include "common/config/text_file.h"
#include "common/config/tuning.h"
#include "common/runtime/real/descriptor.h"
#include "common/runtime/real/local_disk.h"
#include "metamaster/master.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view key_name = "secret.key";

struct Folder {
    SecretKey key;
    std::string settings;
};
using Folders = std::map<std::string, Folder>;

Result<> check_servers(const ClusterPlan& plan) {
    std::set<std::string_view> names{admin_name, client_name};
    std::set<std::string_view> addresses;
    for (const auto* group : {&plan.masters, &plan.chunk_servers}) {
        for (const ServerPlan& server : *group) {
            if (!names.insert(server.name).second) {
                return fail(Errc::invalid_argument, "the name {} is taken: each server needs its own", server.name);
            }
            if (group == &plan.masters && server.addresses.size() != 1) {
                return fail(Errc::invalid_argument, "{}: a master has one address", server.name);
            }
            for (const std::string& address : server.addresses) {
                if (!addresses.insert(address).second) return fail(Errc::invalid_argument, "{} is used twice", address);
            }
        }
    }
    return {};
}

Result<Tuning> tuning_for(const ClusterPlan& plan) {
    Tuning tuning;
    tuning.copies = std::min<std::uint64_t>(tuning.copies, plan.chunk_servers.size());
    for (const std::string& assignment : plan.settings) TRY(config::apply_setting(tuning, assignment));
    if (tuning.copies > plan.chunk_servers.size()) {
        return fail(Errc::invalid_argument, "{} copies need as many chunk servers, but there are {}", tuning.copies,
                    plan.chunk_servers.size());
    }
    return tuning;
}

ChunkServerConfig chunk_server_config(const ServerPlan& server, DiskSettings settings) {
    ChunkServerConfig config;
    config.http.listen = server.http;
    settings.server = server.name;
    for (const std::string& address : server.addresses) {
        settings.address = address;
        const std::size_t number = config.disks.size() + 1;
        config.disks.push_back({settings, server.addresses.size() == 1 ? "data" : fmt::format("data{}", number)});
    }
    return config;
}

MasterConfig master_config(const ServerPlan& server, const ClusterSettings& cluster, const Tuning& tuning,
                           std::vector<Principal> principals) {
    return {.settings = {.cluster = cluster, .name = server.name, .tuning = tuning},
            .directory = "data",
            .principals = std::move(principals),
            .http = {.listen = server.http}};
}

Folders lay_out(const ClusterPlan& plan, const Tuning& tuning, Random& random) {
    Folders folders;
    const auto new_key = [&](std::string_view name) {
        return (folders[std::string(name)].key = generate_key(random)).public_key;
    };
    ClusterSettings cluster{.id = ClusterId{random.next() | 1U}};
    for (const ServerPlan& master : plan.masters) {
        cluster.masters.push_back({master.name, master.addresses.front(), new_key(master.name)});
    }
    std::vector<Principal> principals;
    for (const auto& [name, role] : {std::pair{admin_name, Role::admin}, {client_name, Role::client}}) {
        principals.push_back({std::string(name), role, new_key(name)});
        folders[std::string(name)].settings = to_toml(ClientConfig{.settings = {.cluster = cluster}}, key_name);
    }
    for (const ServerPlan& server : plan.chunk_servers) {
        principals.push_back({server.name, Role::server, new_key(server.name)});
        const DiskSettings shared{.cluster = cluster, .capacity = plan.capacity, .tuning = tuning};
        folders[server.name].settings = to_toml(chunk_server_config(server, shared), key_name);
    }
    for (const ServerPlan& master : plan.masters) {
        folders[master.name].settings = to_toml(master_config(master, cluster, tuning, principals), key_name);
    }
    return folders;
}

/// Adds to `made` each directory that it creates.
Result<> write_folders(const fs::path& directory, const Folders& folders, std::vector<fs::path>& made) {
    if (::mkdir(directory.c_str(), 0777) == 0) {
        made.push_back(directory);
    } else if (errno != EEXIST) {
        return cannot("create", directory);
    }
    for (const auto& [name, folder] : folders) {
        const fs::path path = directory / name;
        if (::mkdir(path.c_str(), 0700) != 0) return cannot("create", path);
        made.push_back(path);
        TRY(write_key_file(path / key_name, folder.key));
        TRY(config::write_text_file(settings_file(directory, name), folder.settings));
        TRY(sync_name(path));
    }
    return {};
}

Result<> write_all_or_none(const fs::path& directory, const Folders& folders) {
    std::vector<fs::path> made;
    Result<> written = write_folders(directory, folders, made);
    if (written) return {};
    for (const fs::path& path : made) fs::remove_all(path);
    return written;
}

Result<std::vector<fs::path>> stamp_master(const MasterConfig& config) {
    Host host(config.key);
    const auto disk = make_local_disk(host.events(), config.directory);
    TRY(host.events().run(master::format(host.env(), *disk, config.settings, config.principals)));
    return std::vector{config.directory};
}

/// Passes over the disks that are stamped or in use, so that a new one can be added to a server.
Result<std::vector<fs::path>> stamp_disks(const ChunkServerConfig& config) {
    Host host(config.key);
    std::vector<fs::path> stamped;
    Result<> outcome;
    for (const auto& [settings, directory] : config.disks) {
        const auto disk = make_local_disk(host.events(), directory);
        outcome = host.events().run(chunk::format(host.env(), *disk, settings));
        if (failed_with(outcome, Errc::exists)) continue;
        TRY(outcome);
        stamped.push_back(directory);
    }
    if (stamped.empty()) TRY(outcome);
    return stamped;
}

Result<> check_settings(const fs::path& file) {
    if (TRY(read_config_kind(file)) == ConfigKind::master) {
        TRY(load_master_config(file));
    } else {
        TRY(load_chunk_server_config(file));
    }
    return {};
}

/// Bytes that follow from a seed and a purpose, and tell nothing of the seed or of the bytes for another purpose.
/// Running clusters depend on them, so they must never change.
class Derivation final : public Random {
public:
    Derivation(const SecretKey& seed, std::string purpose) : secret_(seed.control), purpose_(std::move(purpose)) {}

    void fill(std::span<std::byte> bytes) override {
        const std::string text = fmt::format("gabion {} {}", draws_++, purpose_);
        KeyBytes block{};
        const unsigned char* mac = HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
                                        reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                                        reinterpret_cast<unsigned char*>(block.data()), nullptr);
        GABION_ASSERT(mac != nullptr && bytes.size() <= block.size());
        std::copy_n(block.begin(), bytes.size(), bytes.begin());
    }

private:
    KeyBytes secret_;
    std::string purpose_;
    std::uint64_t draws_ = 0;
};

}  // namespace

Result<ServerPlan> parse_server_plan(std::string_view text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) return fail(Errc::malformed, "\"{}\" is not NAME=HOST:PORT", text);
    ServerPlan server{.name = TRY(config::parse_name(text.substr(0, equals)))};
    std::istringstream addresses(fmt::format("{},", text.substr(equals + 1)));
    for (std::string address; std::getline(addresses, address, ',');) {
        server.addresses.push_back(TRY(config::parse_address(address)));
    }
    return server;
}

Result<> check_plan(const ClusterPlan& plan) {
    TRY(config::check_master_count(plan.masters.size()));
    TRY(check_servers(plan));
    TRY(tuning_for(plan));
    return {};
}

Result<> write_cluster(const fs::path& directory, const ClusterPlan& plan) {
    TRY(check_plan(plan));
    EventLoop events;
    return write_all_or_none(directory, lay_out(plan, TRY(tuning_for(plan)), events.random()));
}

Result<> write_client(const fs::path& directory, const ClusterSettings& cluster, const std::string& name) {
    const std::string settings = to_toml(ClientConfig{.settings = {.cluster = cluster}}, key_name);
    return write_all_or_none(directory, {{name, {generate_key(EventLoop().random()), settings}}});
}

Result<> write_server(const fs::path& directory, ClusterSettings cluster, const NewServer& server) {
    ClusterPlan alone;
    (server.is_master ? alone.masters : alone.chunk_servers).push_back(server.plan);
    TRY(check_servers(alone));
    EventLoop events;
    Folder folder{.key = generate_key(events.random())};
    if (server.is_master) {
        // It learns the cluster's keys from the log, so it needs no principals.
        cluster.masters.push_back({server.plan.name, server.plan.addresses.front(), folder.key.public_key});
        folder.settings = to_toml(master_config(server.plan, cluster, server.tuning, {}), key_name);
    } else {
        const DiskSettings shared{.cluster = cluster, .capacity = server.capacity, .tuning = server.tuning};
        folder.settings = to_toml(chunk_server_config(server.plan, shared), key_name);
    }
    return write_all_or_none(directory, {{server.plan.name, folder}});
}

Result<std::vector<fs::path>> stamp_server(const fs::path& file) {
    if (TRY(read_config_kind(file)) == ConfigKind::master) return stamp_master(TRY(load_master_config(file)));
    return stamp_disks(TRY(load_chunk_server_config(file)));
}

Result<> init_cluster(const fs::path& directory, const ClusterPlan& plan) {
    TRY(write_cluster(directory, plan));
    return print(fmt::format(
        "Wrote a folder for each server, the admin and a client to {0}. Each holds a secret key.\n"
        "Move each server's folder to its host, check the directories in its settings.toml, and run there:\n"
        "  gabion init server FOLDER/settings.toml\n"
        "  gabion metamaster FOLDER/settings.toml      # or: gabion chunkserver ...\n"
        "Then:\n"
        "  gabion status --config {1}\n",
        shown(directory.native()), shown(shell_quoted(settings_file(directory, admin_name).native()))));
}

Result<> init_server(const fs::path& file, const StampOptions& options) {
    Result<std::vector<fs::path>> stamped;
    if (options.check) {
        TRY(check_settings(file));
    } else {
        stamped = stamp_server(file);
        if (options.if_needed && failed_with(stamped, Errc::exists)) stamped.emplace();
    }
    if (!stamped) return std::unexpected(stamped.error());
    if (options.json) return print(fmt::format("{{\"stamped\":{}}}\n", stamped->size()));
    for (const fs::path& directory : *stamped) TRY(print(fmt::format("Stamped {}\n", shown(directory.native()))));
    return {};
}

Result<> init_keys(const SeedOptions& options) {
    for (const std::string& name : options.names) TRY(config::parse_name(name));
    const bool created = options.create && ::access(options.file.c_str(), F_OK) != 0;
    if (created) TRY(write_key_file(options.file, generate_key(EventLoop().random())));
    const SecretKey seed = TRY(read_key_file(options.file));

    // Names and keys have no character that JSON would escape, but for the ends of lines.
    std::vector<std::string> keys;
    keys.reserve(options.names.size());
    for (const std::string& name : options.names) {
        Derivation derivation(seed, "key " + name);
        const SecretKey key = generate_key(derivation);
        std::string secret;
        for (const char letter : key_file_text(key)) secret += letter == '\n' ? "\\n" : std::string(1, letter);
        keys.push_back(fmt::format(R"("{}":{{"public":"{}"{}}})", name, to_text(key.public_key),
                                   options.secrets ? fmt::format(R"(,"secret":"{}")", secret) : ""));
    }
    KeyBytes token{};
    Derivation(seed, "token").fill(token);
    return print(fmt::format(R"({{"created":{},"cluster":"{:016x}","keys":{{{}}}{}}})"
                             "\n",
                             created, Derivation(seed, "cluster").next() | 1U, fmt::join(keys, ","),
                             options.secrets ? fmt::format(R"(,"token":"{:02x}")", fmt::join(token, "")) : ""));
}

}  // namespace gabion::cli
