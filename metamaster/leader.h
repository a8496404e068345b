#pragma once

#include "metamaster/chunks/registrar.h"
#include "metamaster/clients/lookups.h"
#include "metamaster/clients/namespace_service.h"
#include "metamaster/gate.h"
#include "metamaster/jobs/checker.h"
#include "metamaster/jobs/keys.h"
#include "metamaster/jobs/nodes.h"
#include "metamaster/status/inspector.h"
#include "metamaster/status/reporter.h"

namespace gabion::master {

/// All that only a leader knows or does. It is made once the takeover is complete, and destroyed at step-down, which
/// cancels every request in hand. Their callers then look for the next leader.
class Leader {
public:
    struct Inheritance {
        std::vector<DiskRecord> disks;
        std::vector<decltype(client_table)::Row> clients;
    };
    static Inheritance read_inheritance(const State& state);

    Leader(const Env& env, const Tuning& tuning, Ledger& ledger, const Peers& peers, const Gate& gate,
           const Inheritance& inheritance);

    void dispatch(Incoming incoming) { service_.dispatch(std::move(incoming)); }

private:
    /// Handles a request only under the leader's lease and, if it names a client, only for that client. The handler
    /// may take the limits of the caller's key, after the caller. If it does not, the `inode` of a request that has one
    /// is checked against them here.
    template <class Request, class Handler>
    void serve(Handler handler);
    template <class Request, class Handler>
    Task<Result<typename Request::Reply>> checked(Handler handler, Caller caller, Request request);
    template <class Object, class Reply, class Request>
    void serve(Object& object, Task<Result<Reply>> (Object::*member)(Request));
    template <class Object, class Reply, class Request>
    void serve(Object& object, Task<Result<Reply>> (Object::*member)(Limits, Request));
    template <class Request, class Handler>
    Task<Result<typename Request::Reply>> within(Limits limits, Handler handler, Caller caller, Request request);

    Ledger& ledger_;
    const Gate& gate_;
    Disks disks_;
    Placement placement_;
    Chunks chunks_;
    Packs packs_;
    InodeWatch watch_;
    FileMapper mapper_;
    Registrar registrar_;
    ClientLeases leases_;
    Sharing sharing_;
    Lookups lookups_;
    NamespaceService names_;
    Repair repair_;
    Census census_;
    Recorder recorder_;
    Reporter reporter_;
    Inspector inspector_;
    Keys keys_;
    Nodes nodes_;
    Checker checker_;
    Service service_;
    TaskGroup jobs_;
};

}  // namespace gabion::master
