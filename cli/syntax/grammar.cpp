#include "cli/syntax/grammar.h"

#include <cstdlib>

namespace gabion::cli {

void Grammar::add_config(Command command) {
    command.word("--config", config_, "The settings file (for clients, $GABION_CONFIG by default)").type("FILE");
}

Command Grammar::add_configured(const Command& parent, const std::string& name, const std::string& help,
                                const Action& action) {
    Command command = parent.command(name, help, action);
    command.check([this]() -> Result<> {
        const char* from_environment = std::getenv("GABION_CONFIG");  // NOLINT(concurrency-mt-unsafe)
        if (config_.empty() && from_environment != nullptr) config_ = from_environment;
        if (!config_.empty()) return {};
        return fail(Errc::invalid_argument,
                    "Name a cluster with --config FILE or GABION_CONFIG. For a local one: . DIR/env");
    });
    add_config(command);
    return command;
}

Command Grammar::add_connected(const Command& parent, const std::string& name, const std::string& help,
                               const Action& action) {
    Command command = add_configured(parent, name, help, action);
    add_seconds(command, "--timeout", client_.timeout, timeouts, "How long each step waits for the cluster (60)");
    return command;
}

Result<> Grammar::with_client(const std::function<Result<>(const Context&)>& command) {
    const Interruption interruption;
    client_.connect_timeout = std::min(client_.connect_timeout, client_.timeout);
    const Client client = TRY(Client::connect(config_, client_));
    return command({client, interruption});
}

Result<> Grammar::with_admin(const std::function<Result<>(Admin&)>& command) {
    const auto admin = TRY(Admin::connect(config_, client_.timeout, client_.connect_timeout));
    return command(*admin);
}

}  // namespace gabion::cli
