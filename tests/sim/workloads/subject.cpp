#include "tests/sim/workloads/subject.h"

namespace gabion::sim {

Task<std::optional<Subject>> Subject::make(Actor& actor, std::string_view stem, InodeKind kind) {
    const std::string name = fmt::format("{}{}", stem, actor.stage().new_number());
    const auto made = co_await actor.call({"make " + name}, [&](Deadline deadline) {
        return actor.core().make(root_inode, name, {.kind = kind}, deadline);
    });
    if (!made) co_return std::nullopt;
    actor.process().say(fmt::format("{} is inode {}", name, raw(made->attributes.inode)));
    co_return Subject{.name = name, .inode = made->attributes.inode, .known_to = {actor.number()}};
}

Task<bool> Subject::come_across(Actor& actor) {
    if (known_to.contains(actor.number())) co_return true;
    const auto found = co_await actor.call(by_number("lookup"), [&](Deadline deadline) {
        return actor.kernel().lookup(scope(), directory, name, deadline);
    });
    if (found) known_to.insert(actor.number());
    co_return found.has_value();
}

Request Subject::by_number(const std::string& verb, Call* call) const {
    return {fmt::format("{} ({})", verb, name), call,
            [this](Errc code) { return (doomed || fragile) && code == Errc::not_found; }};
}

Request Subject::by_handle(const Actor& actor, const std::string& verb, Call* call) const {
    Request request = by_number(verb, call);
    if (!actor.troubled()) request.expected = nullptr;
    return request;
}

Request Subject::changing(Request request) const {
    request.changes = scope();
    return request;
}

Task<std::unique_ptr<client::Handle>> Subject::open(Actor& actor, client::Access access) const {
    constexpr std::array purposes{"read", "follow", "write", "append"};
    auto handle = co_await actor.call(by_number(fmt::format("open to {}", purposes.at(std::to_underlying(access)))),
                                      [&](Deadline deadline) { return actor.core().open(inode, access, deadline); });
    co_return handle ? std::move(*handle) : nullptr;
}

Task<Result<Buffer>> Subject::read(Actor& actor, client::Handle& handle, std::uint64_t offset, std::size_t size,
                                   Call& call) const {
    auto bytes = co_await actor.call(by_handle(actor, fmt::format("read {} at {}", size, offset), &call),
                                     [&](Deadline deadline) { return handle.read(offset, size, deadline); });
    if (bytes) actor.process().say(fmt::format("  got {} bytes", bytes->size()));
    co_return bytes;
}

Task<std::optional<std::uint64_t>> Subject::size(Actor& actor, Call& call) const {
    const auto stat = co_await actor.call(
        by_number("stat", &call), [&](Deadline deadline) { return actor.kernel().stat(scope(), inode, deadline); });
    if (!stat) co_return std::nullopt;
    actor.process().say(fmt::format("  size {}", stat->size));
    co_return stat->size;
}

Task<> Subject::truncate(Actor& actor, std::uint64_t size, Call& call) const {
    std::ignore = co_await actor.call(
        changing(by_number(fmt::format("truncate to {}", size), &call)),
        [&](Deadline deadline) { return actor.core().set_attributes(inode, {.size = size}, deadline); });
}

Task<> Subject::unlink_now_and_then(Actor& actor) {
    if (doomed || directory != root_inode || !actor.stage().plan().workloads.contains(Work::unlink) ||
        !actor.dice().one_in(40))
        co_return;
    doomed = true;
    std::ignore = co_await actor.call(changing({"unlink " + name}), [&](Deadline deadline) {
        return actor.core().unlink(root_inode, name, deadline);
    });
}

}  // namespace gabion::sim
