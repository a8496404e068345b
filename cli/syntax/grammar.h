#pragma once

#include "cli/commands/client_commands.h"
#include "cli/support/admin.h"
#include "cli/syntax/parser.h"
#include "common/config/values.h"

// What the definitions of many commands share.
namespace gabion::cli {

inline constexpr std::uint64_t max_count = std::uint64_t{1} << 53U;
inline constexpr config::Range timeouts = config::durations(1ms, 365 * 24h);

/// For an option's value: keeps what `parse` makes of it.
template <class Target, class Parse>
Command::Take into(Target& target, Parse parse) {
    return [&target, parse](const std::string& text) -> Result<> {
        target = TRY(parse(text));
        return {};
    };
}

template <class Target>
Option add_number(Command command, const std::string& name, Target& target, config::Range range,
                  const std::string& help) {
    return command.value(name, range.unit == config::Unit::bytes ? "SIZE" : "N", help,
                         into(target, [range](const std::string& text) { return config::parse_number(text, range); }));
}

/// A bare number is seconds.
template <class Target>
void add_seconds(Command command, const std::string& name, Target& target, config::Range range,
                 const std::string& help) {
    command.value(name, "SECONDS", help, into(target, [range](const std::string& text) -> Result<Duration> {
                      const bool bare = text.find_first_not_of("0123456789.") == std::string::npos;
                      return Duration(TRY(config::parse_number(bare ? text + "s" : text, range)));
                  }));
}

inline void add_json(Command command, bool& json) { command.flag("--json", json, "Print JSON"); }

/// Owns what the commands parse their arguments into, and gives them their way to the cluster.
class Grammar {
public:
    /// A value that lives as long as this does.
    template <class Options>
    Options& keep() {
        const auto options = std::make_shared<Options>();
        kept_.push_back(options);
        return *options;
    }

    std::string& config() { return config_; }
    void add_config(Command command);

    /// A command that needs a client's settings file.
    Command add_configured(const Command& parent, const std::string& name, const std::string& help,
                           const Action& action);

    /// The same, with --timeout, for one that calls `with_client` or `with_admin`.
    Command add_connected(const Command& parent, const std::string& name, const std::string& help,
                          const Action& action);

    template <class Options>
    Command add(const Command& parent, const std::string& name, const std::string& help,
                Result<> (*command)(const Context&, const Options&), const Options& options) {
        return add_connected(parent, name, help, [this, command, &options] {
            return with_client([&](const Context& context) { return command(context, options); });
        });
    }

    template <class Options>
    Command add(const Command& parent, const std::string& name, const std::string& help,
                Result<> (*command)(Admin&, const Options&), const Options& options) {
        return add_connected(parent, name, help, [this, command, &options] {
            return with_admin([&](Admin& admin) { return command(admin, options); });
        });
    }

    Result<> with_client(const std::function<Result<>(const Context&)>& command);
    Result<> with_admin(const std::function<Result<>(Admin&)>& command);

private:
    std::string config_;
    ClientOptions client_;
    std::vector<std::shared_ptr<void>> kept_;
};

void define_cluster_commands(Grammar& grammar, const Command& top);
void define_file_commands(Grammar& grammar, const Command& top);

/// The options that mount(8) passes to its helpers. Returns what to do with them.
Action define_mount_helper(Grammar& grammar, Command top);

}  // namespace gabion::cli
