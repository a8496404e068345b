#include "common/config/files.h"

#include <sys/utsname.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "common/config/schema.h"
#include "common/config/section.h"
#include "common/config/tuning.h"

namespace gabion {
namespace config {
namespace {

template <class Enum>
Result<Enum> read_choice(const Section& section, std::string_view name, std::span<const std::string_view> choices) {
    const std::string word = TRY(section.text(name));
    const auto choice = std::ranges::find(choices, word);
    if (choice == choices.end()) {
        return section.wrong(name, fmt::format("\"{}\" is unknown; {}", word, suggest(word, choices)));
    }
    return static_cast<Enum>(choice - choices.begin());
}

/// Refuses a value that two entries of a list share.
class Distinct {
public:
    Result<> add(const Section& entry, std::string_view name, const std::string& value) {
        if (!seen_.emplace(name, value).second) return entry.wrong(name, fmt::format("\"{}\" is used twice", value));
        return {};
    }

private:
    std::set<std::pair<std::string_view, std::string>> seen_;
};

Result<ClusterId> parse_cluster_id(std::string_view text) {
    std::uint64_t id = 0;
    if (text.size() != 16 || std::from_chars(text.begin(), text.end(), id, 16).ptr != text.end() || id == 0) {
        return fail(Errc::malformed, "\"{}\" is not the 16 hexadecimal digits that `gabion init` wrote", text);
    }
    return ClusterId{id};
}

Result<std::string> parse_reachable_address(std::string_view text) {
    if (!is_wildcard(host_of(text))) return parse_address(text);
    return fail(Errc::malformed, "nobody can connect to {}: give the host's name or address here, and this as `listen`",
                text);
}

Result<ClusterSettings> read_cluster(const Section& top) {
    const Section section = TRY(top.section("cluster"));
    TRY(section.allow_only({"id", "master"}));
    ClusterSettings cluster{.id = TRY(section.parsed("id", parse_cluster_id))};
    Distinct distinct;
    for (const Section& entry : TRY(section.sections("master"))) {
        TRY(entry.allow_only({"name", "address", "key"}));
        MasterAddress master;
        master.name = TRY(entry.parsed("name", parse_name));
        master.address = TRY(entry.parsed("address", parse_reachable_address));
        master.key = TRY(entry.parsed("key", parse_public_key));
        TRY(distinct.add(entry, "name", master.name));
        TRY(distinct.add(entry, "address", master.address));
        TRY(distinct.add(entry, "key", to_text(master.key)));
        cluster.masters.push_back(std::move(master));
    }
    // A cluster is made with one, three or five, and passes through the other numbers while they are changed.
    if (cluster.masters.empty() || cluster.masters.size() > max_masters) {
        return section.wrong("master",
                             fmt::format("a cluster has 1 to {} masters, not {}", max_masters, cluster.masters.size()));
    }
    return cluster;
}

template <class Settings>
Result<> read_knobs(const Section& section, Knobs<Settings> knobs, Settings& settings) {
    for (const Knob<Settings>& knob : knobs) {
        if (section.has(knob.name)) knob.set(settings, TRY(section.number(knob.name, knob.range)));
    }
    return {};
}

Result<Tuning> read_tuning(const Section& top) {
    Tuning tuning;
    if (!top.has("tuning")) return tuning;
    const Section section = TRY(top.section("tuning"));
    TRY(section.allow_only(names_of(tuning_knobs())));
    TRY(read_knobs(section, tuning_knobs(), tuning));
    return tuning;
}

Result<std::vector<Principal>> read_principals(const Section& top) {
    std::vector<Principal> principals;
    if (!top.has("principal")) return principals;
    Distinct distinct;
    for (const Section& entry : TRY(top.sections("principal"))) {
        TRY(entry.allow_only({"name", "role", "key"}));
        Principal principal;
        principal.name = TRY(entry.parsed("name", parse_name));
        principal.role = TRY(read_choice<Role>(entry, "role", role_names));
        principal.key = TRY(entry.parsed("key", parse_public_key));
        TRY(distinct.add(entry, "name", principal.name));
        TRY(distinct.add(entry, "key", to_text(principal.key)));
        principals.push_back(std::move(principal));
    }
    return principals;
}

Result<DiskConfig> read_disk(const Section& entry, const DiskSettings& shared) {
    TRY(entry.allow_only({"directory", "address", "listen", "capacity"}));
    DiskConfig disk{.settings = shared};
    disk.directory = TRY(entry.path("directory"));
    disk.settings.address = TRY(entry.parsed("address", parse_reachable_address));
    disk.settings.listen = TRY(entry.parsed_or("listen", parse_address, ""));
    if (entry.has("capacity")) disk.settings.capacity = TRY(entry.number("capacity", disk_capacities));
    return disk;
}

Result<HttpSettings> read_http(const Section& top) {
    if (!top.has("http")) return HttpSettings{};
    const Section section = TRY(top.section("http"));
    TRY(section.allow_only({"listen", "token_file", "certificate_file", "certificate_key_file"}));
    HttpSettings http{.listen = TRY(section.parsed("listen", parse_address))};
    const bool exposed = !is_loopback(host_of(http.listen));
    if (exposed || section.has("token_file")) http.token_file = TRY(section.path_or("token_file", "http.token"));
    if (exposed || section.has("certificate_file") || section.has("certificate_key_file")) {
        http.certificate_file = TRY(section.path_or("certificate_file", "http.crt"));
        http.certificate_key_file = TRY(section.path_or("certificate_key_file", "http.key"));
    }
    return http;
}

Result<SecretKey> read_key(const Section& top) {
    return top.about("key_file", read_key_file(TRY(top.path("key_file"))));
}

/// The top level of a file of the given kind, which may hold `names` and what every kind holds.
Result<Section> open_as(ConfigKind kind, const std::filesystem::path& file, std::vector<std::string_view> names) {
    Section top = TRY(Section::load(file));
    names.insert(names.end(), {"kind", "key_file", "cluster"});
    if (!top.has("kind")) TRY(top.allow_only(names));
    const ConfigKind found = TRY(read_choice<ConfigKind>(top, "kind", kind_names));
    if (found != kind) {
        return top.wrong(
            "kind", fmt::format("these are a {}'s settings, but a {}'s are needed",
                                kind_names.at(std::to_underlying(found)), kind_names.at(std::to_underlying(kind))));
    }
    TRY(top.allow_only(names));
    return top;
}

/// All but the key.
Result<MasterConfig> read_master(const Section& top) {
    MasterConfig loaded;
    MasterSettings& settings = loaded.settings;
    settings.name = TRY(top.parsed("name", parse_name));
    settings.listen = TRY(top.parsed_or("listen", parse_address, ""));
    settings.cluster = TRY(read_cluster(top));
    settings.tuning = TRY(read_tuning(top));
    loaded.directory = TRY(top.path("directory"));
    loaded.principals = TRY(read_principals(top));
    loaded.http = TRY(read_http(top));
    if (std::ranges::count(settings.cluster.masters, settings.name, &MasterAddress::name) == 0) {
        return top.wrong("name", fmt::format("no [[cluster.master]] is called \"{}\"", settings.name));
    }
    return loaded;
}

/// All but the key.
Result<ChunkServerConfig> read_chunk_server(const Section& top) {
    DiskSettings shared;
    shared.server = TRY(top.parsed("name", parse_name));
    shared.host = TRY(top.parsed_or("host", parse_name, host_name()));
    shared.rack = TRY(top.parsed_or("rack", parse_name, ""));
    shared.cluster = TRY(read_cluster(top));
    shared.tuning = TRY(read_tuning(top));

    ChunkServerConfig loaded{.http = TRY(read_http(top))};
    Distinct distinct;
    for (const Section& entry : TRY(top.sections("disk"))) {
        const DiskConfig& disk = loaded.disks.emplace_back(TRY(read_disk(entry, shared)));
        TRY(distinct.add(entry, "directory", (disk.directory / "").lexically_normal()));
        TRY(distinct.add(entry, "address", disk.settings.address));
    }
    return loaded;
}

Result<Section> open_master(const std::filesystem::path& file) {
    return open_as(ConfigKind::master, file, {"name", "directory", "listen", "tuning", "principal", "http"});
}

Result<Section> open_chunk_server(const std::filesystem::path& file) {
    return open_as(ConfigKind::chunk_server, file, {"name", "host", "rack", "disk", "tuning", "http"});
}

}  // namespace
}  // namespace config

using namespace config;

Result<ClientConfig> load_client_config(const std::filesystem::path& file) {
    const Section top = TRY(open_as(ConfigKind::client, file, names_of(client_knobs())));
    ClientConfig loaded;
    loaded.settings.cluster = TRY(read_cluster(top));
    TRY(read_knobs(top, client_knobs(), loaded.settings));
    loaded.key = TRY(read_key(top));
    return loaded;
}

Result<MasterConfig> load_master_config(const std::filesystem::path& file) {
    const Section top = TRY(open_master(file));
    MasterConfig loaded = TRY(read_master(top));
    loaded.key = TRY(read_key(top));
    if (loaded.key.public_key != own_entry(loaded.settings).key) {
        return top.wrong("key_file",
                         fmt::format("this is not the key that [[cluster.master]] gives for {}", loaded.settings.name));
    }
    return loaded;
}

Result<ChunkServerConfig> load_chunk_server_config(const std::filesystem::path& file) {
    const Section top = TRY(open_chunk_server(file));
    ChunkServerConfig loaded = TRY(read_chunk_server(top));
    loaded.key = TRY(read_key(top));
    return loaded;
}

const MasterAddress& own_entry(const MasterSettings& settings) {
    return *std::ranges::find(settings.cluster.masters, settings.name, &MasterAddress::name);
}

Result<HttpConfig> load_http_config(const std::filesystem::path& file) {
    if (TRY(read_config_kind(file)) != ConfigKind::chunk_server) {
        const MasterConfig master = TRY(read_master(TRY(open_master(file))));
        return HttpConfig{master.http, master.settings.name, {own_entry(master.settings).address}};
    }
    const ChunkServerConfig server = TRY(read_chunk_server(TRY(open_chunk_server(file))));
    HttpConfig loaded{server.http, server.disks.front().settings.server};
    loaded.addresses.reserve(server.disks.size());
    for (const DiskConfig& disk : server.disks) loaded.addresses.push_back(disk.settings.address);
    return loaded;
}

Result<ConfigKind> read_config_kind(const std::filesystem::path& file) {
    return read_choice<ConfigKind>(TRY(Section::load(file)), "kind", kind_names);
}

std::string host_name() {
    utsname machine{};
    uname(&machine);
    return machine.nodename;
}

}  // namespace gabion
