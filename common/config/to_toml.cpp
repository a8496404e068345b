#include <toml++/toml.h>

#include <sstream>

#include "common/config/files.h"
#include "common/config/schema.h"
#include "common/config/tuning.h"

namespace gabion {
namespace {

using namespace config;

/// Writes settings in the order a person would read them. toml++ would sort them by name.
class Writer {
public:
    Writer(ConfigKind kind, std::string_view key_file) {
        text("kind", kind_names.at(std::to_underlying(kind)));
        text("key_file", key_file);
    }

    void heading(std::string_view line) { out_ << '\n' << line << '\n'; }

    /// An empty value stands for the default.
    void text(std::string_view name, std::string_view value) {
        if (value.empty()) return;
        out_ << name << " = " << toml::toml_formatter(toml::value<std::string>(value), {}) << '\n';
    }

    void number(std::string_view name, std::uint64_t value, Unit unit) {
        if (unit == Unit::count) {
            out_ << name << " = " << std::to_string(value) << '\n';
        } else {
            text(name, format_number(value, unit));
        }
    }

    template <class Settings>
    void changed(Knobs<Settings> knobs, const Settings& settings) {
        for (const Knob<Settings>& knob : knobs) {
            if (knob.get(settings) != knob.get({})) number(knob.name, knob.get(settings), knob.range.unit);
        }
    }

    void tuning(const Tuning& values) {
        heading("[tuning]");
        changed(tuning_knobs(), values);
    }

    void http(const HttpSettings& settings) {
        if (settings.listen.empty()) return;
        heading("[http]");
        text("listen", settings.listen);
        text("token_file", settings.token_file.native());
        text("certificate_file", settings.certificate_file.native());
        text("certificate_key_file", settings.certificate_key_file.native());
    }

    void cluster(const ClusterSettings& settings) {
        heading("[cluster]");
        text("id", fmt::format("{:016x}", raw(settings.id)));
        for (const MasterAddress& master : settings.masters) {
            heading("[[cluster.master]]");
            text("name", master.name);
            text("address", master.address);
            text("key", to_text(master.key));
        }
    }

    [[nodiscard]] std::string result() const { return out_.str(); }

private:
    std::ostringstream out_;
};

}  // namespace

std::string to_toml(const ClientConfig& config, std::string_view key_file) {
    Writer out(ConfigKind::client, key_file);
    out.changed(client_knobs(), config.settings);
    out.cluster(config.settings.cluster);
    return out.result();
}

std::string to_toml(const MasterConfig& config, std::string_view key_file) {
    Writer out(ConfigKind::master, key_file);
    out.text("name", config.settings.name);
    out.text("directory", config.directory.native());
    out.text("listen", config.settings.listen);
    out.http(config.http);
    out.tuning(config.settings.tuning);
    out.cluster(config.settings.cluster);
    for (const Principal& principal : config.principals) {
        out.heading("[[principal]]");
        out.text("name", principal.name);
        out.text("role", role_names.at(std::to_underlying(principal.role)));
        out.text("key", to_text(principal.key));
    }
    return out.result();
}

std::string to_toml(const ChunkServerConfig& config, std::string_view key_file) {
    const DiskSettings& shared = config.disks.front().settings;
    Writer out(ConfigKind::chunk_server, key_file);
    out.text("name", shared.server);
    out.text("host", shared.host);
    out.text("rack", shared.rack);
    for (const auto& [settings, directory] : config.disks) {
        out.heading("[[disk]]");
        out.text("directory", directory.native());
        out.text("address", settings.address);
        out.text("listen", settings.listen);
        if (settings.capacity != 0) out.number("capacity", settings.capacity, Unit::bytes);
    }
    out.http(config.http);
    out.tuning(shared.tuning);
    out.cluster(shared.cluster);
    return out.result();
}

}  // namespace gabion
