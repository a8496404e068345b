#include "metamaster/ops/commands.h"

namespace gabion::master {

std::string encode_command(const Command& command) { return encode(command); }

std::string apply_encoded(Transaction& tables, WallTime time, std::string_view command) {
    // To skip a command that another master understood would leave this one with a different state.
    const Result<Command> decoded = in_context("a command in the Raft log", decode<Command>(command));
    if (!decoded) throw StoreFailure{decoded.error()};

    State state(tables, time);
    const auto run = [&]<class Kind>(const Kind& kind) {
        using Encoded = std::variant<typename Kind::Reply, Error>;
        const std::size_t before = tables.savepoint();
        Result<typename Kind::Reply> reply = apply(state, kind);
        if (reply) return encode(Encoded(std::in_place_index<0>, std::move(*reply)));
        tables.roll_back(before);
        return encode(Encoded(std::in_place_index<1>, std::move(reply.error())));
    };
    return std::visit(run, *decoded);
}

}  // namespace gabion::master
