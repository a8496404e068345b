#include "tests/sim/directed/fixture.h"

#include <algorithm>

#include "common/base/checksum.h"

namespace gabion::sim {

RawClient::RawClient(SimCluster& cluster, Process& process)
    : process_(process),
      masters_(process.env(), cluster.settings()),
      control_(process.env(), Plane::control),
      data_(process.env(), Plane::data),
      renewals_(process.loop()) {
    id_ = must(ask(BeginLease{"raw"})).client;
    renewals_.spawn(keep_renewing());
}

Task<> RawClient::keep_renewing() {
    for (;; co_await sleep_until(process_.loop().after(1s))) std::ignore = co_await start(RenewLease{});
}

gabion::Channel& RawClient::channel_to(const Node& node) {
    const PublicKey& key = node.process.key();
    return *(node.is_master() ? control_.to({node.address(), key.control}) : data_.to({node.address(), key.data}));
}

Outcome RawClient::change(const Change& change) {
    for (;;) {
        Outcome outcome = must(ask(ApplyChanges{.sequence = ++sequence_, .changes = {{{}, change}}})).at(0);
        if (!outcome.obstacle) return outcome;
        must(ask(MakeWay{.obstacle = *outcome.obstacle}));
    }
}

std::optional<Errc> RawClient::stream(const Change& change) {
    const std::vector<Error> refusals = must(ask(ApplyAhead{.part = {++streamed_, {{{}, change}}}}));
    return refusals.empty() ? std::nullopt : std::optional(refusals.front().code);
}

void RawClient::hold(InodeId inode, HoldWish wish) {
    if (const auto error = change(SetHold{inode, wish}).error) throw std::runtime_error(error->message);
}

ChunkPlace RawClient::open_chunk(InodeId inode, HoldWish wish) {
    hold(inode, wish);
    const ChunkId chunk = must(ask(MapRange{.inode = inode, .intent = Intent::append})).extents.at(0).chunk;
    return must(ask(LocateChunk{.chunk = chunk, .write = true}));
}

Result<Receipt> RawClient::append(const Node& node, const ChunkPlace& place, std::uint64_t number,
                                  std::string_view record, Duration limit) {
    const Stamp stamp{.number = number};
    return ask(node, Mutate{place.ticket, place.version, stamp, {}, crc32c(bytes_of(record)), buffer_of(record)},
               limit);
}

Result<std::string> RawClient::read(const Node& node, const ChunkPlace& place, Duration limit) {
    return string_of(TRY(ask(node, ReadChunk{place.ticket, place.version, 0, block_size}, limit)).payload);
}

void Directed::start(Shape shape) {
    shape.clients = 3;
    cluster_.emplace(world_, shape);
    await_health();
}

void Directed::TearDown() {
    if (cluster_) EXPECT_EQ(cluster().surprises(), std::vector<std::string>());
}

Node& Directed::primary_of(const ChunkPlace& place) {
    const Nodes disks = cluster().disks();
    return **std::ranges::find(disks, place.replicas.at(0).address, &Node::address);
}

Nodes Directed::disks_but(const Node& one) {
    Nodes others = cluster().disks();
    std::erase(others, &one);
    return others;
}

client::Core& Directed::core(std::size_t client) {
    if (!cores_.contains(client))
        cores_[client] = &process(client).keep(run(client, cluster().connect(process(client), never)));
    return *cores_.at(client);
}

void Directed::restart_client(std::size_t client) {
    process(client).crash(Crash::kill);
    process(client).restart();
    cores_.erase(client);
}

RawClient& Directed::raw() {
    if (raw_ == nullptr) raw_ = &process(2).keep(std::make_unique<RawClient>(cluster(), process(2)));
    return *raw_;
}

InodeId Directed::make(const std::string& name, InodeKind kind, InodeId directory) {
    return run(0, core(0).make(directory, name, {.kind = kind}, never)).attributes.inode;
}

client::Handle& Directed::open(std::size_t client, InodeId inode, Access access) {
    return process(client).keep(run(client, core(client).open(inode, access, never)));
}

std::uint64_t Directed::append(std::size_t client, client::Handle& handle, std::string_view record) {
    return run(client, handle.append(buffer_of(record), never));
}

Result<> Directed::write(InodeId inode, std::uint64_t offset, std::string_view bytes) {
    const auto steps = [&](client::Core& writer) -> Task<Result<>> {
        const auto handle = CO_TRY(co_await writer.open(inode, Access::write, never));
        CO_TRY(co_await handle->write(offset, buffer_of(bytes), never));
        co_return co_await handle->flush(never);
    };
    return attempt(0, steps(core(0)));
}

InodeId Directed::put(InodeId directory, const std::string& name, std::string_view bytes) {
    const auto steps = [&](client::Core& writer) -> Task<Result<InodeId>> {
        const auto [stat, handle] = CO_TRY(co_await writer.create(directory, name, {}, Access::write, never));
        CO_TRY(co_await handle->write(0, buffer_of(bytes), never));
        CO_TRY(co_await handle->flush(never));
        co_return handle->inode();
    };
    return run(0, steps(core(0)));
}

Result<std::string> Directed::read(InodeId inode, Duration limit) {
    const auto steps = [&](client::Core& reader) -> Task<Result<std::string>> {
        const Deadline deadline = process(1).loop().after(limit);
        const auto handle = CO_TRY(co_await reader.open(inode, Access::follow, deadline));
        co_return string_of(CO_TRY(co_await handle->read(0, 4 * MiB, deadline)));
    };
    return attempt(1, steps(core(1)));
}

std::string Directed::noise(std::size_t size) {
    std::string bytes(size, '\0');
    world_.dice().fill(std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

InodeId Directed::store(const std::string& name, std::string_view bytes) {
    const InodeId inode = make(name);
    const std::uint64_t chunk_size = cluster().shape().tuning.chunk_size;
    for (std::size_t offset = 0; offset < bytes.size(); offset += chunk_size)
        must(write(inode, offset, bytes.substr(offset, chunk_size)));
    world_.run_for(10s);
    return inode;
}

void Directed::await(const std::function<bool()>& condition) {
    if (!world_.run_until(condition, 2min)) throw Stuck("what the test waits for does not happen");
}

void Directed::await_probe(std::string_view probe) {
    if (!world_.run_until([&] { return reached(probe) > 0; }, 2min)) throw Stuck(fmt::format("never: {}", probe));
}

void Directed::await_health() { must(world_.run(cluster().admin(), cluster().await_health(2min))); }

void Directed::await_status(std::function<bool(const ClusterStatus&)> wanted) {
    must(world_.run(cluster().admin(), cluster().await_status(std::move(wanted), 2min)));
}

std::vector<Finding> Directed::fsck() {
    Process& admin = cluster().admin();
    client::Core& lister = admin.keep(must(world_.run(admin, cluster().connect(admin, never))));
    return must(world_.run(admin, check_files(cluster(), lister)));
}

std::vector<std::string> Directed::chunk_files(const Node& node) {
    std::vector<std::string> names = node.process.disk().names_in(chunk_folder);
    for (std::string& name : names) name = fmt::format("{}/{}", chunk_folder, name);
    return names;
}

std::map<std::string, Nodes> Directed::holders() {
    std::map<std::string, Nodes> found;
    for (Node* disk : cluster().disks()) {
        if (!disk->process.alive()) continue;
        for (const std::string& name : chunk_files(*disk)) found[name.substr(0, name.find('.'))].push_back(disk);
    }
    return found;
}

bool Directed::every_chunk_has(std::size_t copies) {
    const auto chunks = holders();
    return !chunks.empty() &&
           std::ranges::all_of(chunks, [copies](const auto& chunk) { return chunk.second.size() == copies; });
}

void Directed::crash(const Nodes& nodes, Crash how) {
    for (Node* one : nodes) one->process.crash(how);
}

void Directed::restart(const Nodes& nodes) {
    for (Node* one : nodes) cluster().start(*one);
}

void Directed::partition(const Nodes& left, const Nodes& right) {
    for (Node* one : left) {
        for (Node* other : right) {
            if (one == other) continue;
            world_.fabric().cut(one->process, other->process);
            world_.fabric().cut(other->process, one->process);
        }
    }
}

}  // namespace gabion::sim
