#pragma once

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "common/wire/data_messages.h"
#include "common/wire/disk_messages.h"
#include "tests/sim/harness/operator.h"

namespace gabion::sim {

using client::Access;

template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

template <class T>
std::optional<Errc> error_of(const Result<T>& result) {
    return result ? std::nullopt : std::optional(result.error().code);
}

inline Buffer buffer_of(std::string_view text) { return Buffer::copy_of(bytes_of(text)); }
inline std::string string_of(const Buffer& bytes) { return std::string(text_of(bytes.span())); }

/// The result of a call that runs while the test goes on.
template <class T>
using Pending = std::shared_ptr<std::optional<Result<T>>>;

/// A client that speaks the protocol itself, so that a test can send what the library would not, or send it late.
class RawClient {
public:
    RawClient(SimCluster& cluster, Process& process);

    template <class Request>
    Result<typename Request::Reply> ask(Request request) {
        return process_.world().run(process_, start(std::move(request)));
    }
    template <class Request>
    Task<Result<typename Request::Reply>> start(Request request) {
        if constexpr (requires { request.client; }) request.client = id_;
        return masters_.call(std::move(request), process_.loop().after(1min));
    }
    template <class Request>
    Result<typename Request::Reply> ask(const Node& node, Request request, Duration limit = 5s) {
        if constexpr (requires { request.client; }) request.client = id_;
        const Deadline deadline = process_.loop().after(limit);
        return process_.world().run(process_, channel_to(node).call(std::move(request), deadline));
    }

    /// Makes way for the change until it has an outcome.
    Outcome change(const Change& change);
    /// Sends one change down the stream, and yields its refusal.
    std::optional<Errc> stream(const Change& change);
    void hold(InodeId inode, HoldWish wish);
    /// Where the file's open chunk is, with a ticket to write to it. The first replica is the primary.
    ChunkPlace open_chunk(InodeId inode, HoldWish wish = {HoldMode::write});
    Result<Receipt> append(const Node& node, const ChunkPlace& place, std::uint64_t number, std::string_view record,
                           Duration limit = 5s);
    Result<std::string> read(const Node& node, const ChunkPlace& place, Duration limit = 5s);
    void stop_renewing() { renewals_.cancel(); }

private:
    gabion::Channel& channel_to(const Node& node);
    Task<> keep_renewing();

    Process& process_;
    MasterLink masters_;
    ChannelPool control_;
    ChannelPool data_;
    ClientId id_{};
    std::uint64_t sequence_ = 0;
    std::uint64_t streamed_ = 0;
    TaskGroup renewals_;
};

/// A simulated cluster for a test to steer step by step. Helpers block, and throw if they fail.
/// The library's clients are numbered 0 and 1, and `raw` is a third.
class Directed : public testing::Test {
protected:
    void start(Shape shape = {});
    void TearDown() override;

    SimCluster& cluster() { return *cluster_; }
    Node& node(std::string_view name) { return *cluster().named(name).at(0); }
    Node& leader() { return node(status().leader); }
    Node& primary_of(const ChunkPlace& place);
    /// The chunk servers other than that one.
    Nodes disks_but(const Node& one);

    Process& process(std::size_t client) { return cluster().client(client); }
    client::Core& core(std::size_t client);
    void restart_client(std::size_t client);
    RawClient& raw();

    template <class T>
    Result<T> attempt(std::size_t client, Task<Result<T>> task) {
        return world_.run(process(client), std::move(task), 2min);
    }
    template <class T>
    T run(std::size_t client, Task<Result<T>> task) {
        return must(attempt(client, std::move(task)));
    }
    template <class T>
    Pending<T> begin(std::size_t client, Task<Result<T>> task) {
        const auto pending = std::make_shared<std::optional<Result<T>>>();
        const auto fill = [](Task<Result<T>> call, Pending<T> slot) -> Task<> { slot->emplace(co_await call); };
        process(client).spawn(fill(std::move(task), pending));
        return pending;
    }
    template <class T>
    Result<T> finish(const Pending<T>& pending) {
        await([&] { return pending->has_value(); });
        return std::move(**pending);
    }
    template <class Request>
    Result<typename Request::Reply> administer(Request request) {
        return world_.run(cluster().admin(), ask_masters(cluster(), cluster().admin(), std::move(request)));
    }

    InodeId make(const std::string& name, InodeKind kind = InodeKind::file, InodeId directory = root_inode);
    client::Handle& open(std::size_t client, InodeId inode, Access access);
    std::uint64_t append(std::size_t client, client::Handle& handle, std::string_view record);
    /// By client 0, which then closes the file.
    Result<> write(InodeId inode, std::uint64_t offset, std::string_view bytes);
    /// Client 0 creates the file, writes it and closes it.
    InodeId put(InodeId directory, const std::string& name, std::string_view bytes);
    /// The whole file, as client 1 sees it without a cache.
    Result<std::string> read(InodeId inode, Duration limit = 1min);
    /// Bytes that differ from call to call.
    std::string noise(std::size_t size);
    /// Makes a file and waits until its chunks have no primary, and are written back.
    InodeId store(const std::string& name, std::string_view bytes);

    void await(const std::function<bool()>& condition);
    void await_probe(std::string_view probe);
    void await_health();
    void await_status(std::function<bool(const ClusterStatus&)> wanted);
    std::uint64_t reached(std::string_view probe) { return world_.trace().reached(probe); }
    ClusterStatus status() { return must(administer(GetStatus{})); }
    std::vector<Finding> fsck();

    /// The running disks that have a file for each chunk, by the chunk's part of the file's name.
    std::map<std::string, Nodes> holders();
    /// Whether there are chunks, and each has that many files.
    bool every_chunk_has(std::size_t copies);
    static std::vector<std::string> chunk_files(const Node& node);
    static void crash(const Nodes& nodes, Crash how = Crash::power_loss);
    void restart(const Nodes& nodes);
    void partition(const Nodes& left, const Nodes& right);

    World world_{1};

private:
    std::optional<SimCluster> cluster_;
    std::map<std::size_t, client::Core*> cores_;
    RawClient* raw_ = nullptr;
};

/// `small_tuning` with one change.
template <class Field, class Value>
Tuning tuning_with(Field Tuning::* field, Value value) {
    Tuning tuning = small_tuning();
    tuning.*field = value;
    return tuning;
}

}  // namespace gabion::sim
