#include "tests/sim/harness/operator.h"

#include <algorithm>

namespace gabion::sim {
namespace {

constexpr Duration patience = 2min;

bool is_working(const MasterStatus& master) { return master.up && master.voting; }

Task<Result<>> check_entry(MasterLink& masters, CheckInode request, Deadline deadline, std::vector<Finding>& findings) {
    for (;;) {
        const InodeReport report = CO_TRY(co_await masters.call(request, deadline));
        for (const Finding& finding : report.findings)
            findings.push_back({finding.serious, request.name + ": " + finding.text});
        if (!report.next_offset) co_return {};
        request.offset = *report.next_offset;
    }
}

}  // namespace

Task<Result<>> admit(SimCluster& cluster, Nodes nodes) {
    const Node& first = *nodes.front();
    const AddNode request{first.server, first.is_master(), first.address(), first.process.key()};
    CO_TRY(co_await ask_masters(cluster, cluster.admin(), request));
    for (Node* node : nodes) cluster.enlist(*node);
    co_return {};
}

Task<Result<std::vector<Finding>>> check_files(SimCluster& cluster, client::Core& core) {
    MasterLink masters(cluster.admin().env(), cluster.settings());
    const Deadline deadline = cluster.admin().loop().after(patience);
    std::vector<Finding> findings;
    for (std::deque<InodeId> directories{root_inode}; !directories.empty(); directories.pop_front()) {
        for (DirectoryPage page{.more = true}; page.more;) {
            const std::string after = page.entries.empty() ? "" : page.entries.back().name;
            page = CO_TRY(co_await core.list(directories.front(), after, deadline));
            for (const NamedInode& entry : page.entries) {
                CO_TRY(co_await check_entry(masters, {directories.front(), entry.name}, deadline, findings));
                if (entry.kind == InodeKind::directory) directories.push_back(entry.inode);
            }
        }
    }
    for (OrphanPage page{.next = root_inode}; page.next != InodeId{};) {
        page = CO_TRY(co_await masters.call(FindOrphans{page.next}, deadline));
        std::ranges::copy(page.findings, std::back_inserter(findings));
    }
    co_return findings;
}

Operator::Operator(Stage& stage, SimCluster& cluster, const Nemesis& nemesis)
    : stage_(stage),
      cluster_(cluster),
      nemesis_(nemesis),
      dice_(stage.dice()),
      most_copies_(cluster.shape().tuning.copies) {}

Task<> Operator::run() {
    std::vector<Fault> duties;
    std::ranges::copy_if(stage_.plan().faults, std::back_inserter(duties), is_operators);
    const Duration end = stage_.world().now() + stage_.plan().length;
    while (!duties.empty()) {
        co_await sleep(dice_.between(100ms, 4s));
        if (stage_.world().now() >= end) co_return;
        stage_.stir();
        if (const Result<> done = co_await act(dice_.pick(duties)); !done)
            co_return stage_.object("the operator is stuck: " + done.error().message);
    }
}

Task<Result<>> Operator::act(Fault fault) {
    if (fault == Fault::amnesia) return wipe_master();
    if (fault == Fault::masters) return change_masters();
    return fault == Fault::servers ? change_servers() : change_copies();
}

Wait Operator::sleep(Duration length) { return sleep_until(cluster_.admin().loop().after(length)); }

void Operator::announce(const std::string& action) { stage_.world().trace().probe("operator", "operator " + action); }

Task<Result<>> Operator::change_node(std::string node, NodeAction action) {
    constexpr std::array verbs{"drain", "undrain", "remove"};
    cluster_.admin().say(fmt::format("* {} {}", verbs.at(std::to_underlying(action)), node));
    CO_TRY(co_await ask_masters(cluster_, cluster_.admin(), ChangeNode{node, action}));
    co_return {};
}

// A master that missed the news of another refuses its key, until it is restarted with settings that name it.
Task<Result<>> Operator::await_masters() {
    const auto all_work = [](const ClusterStatus& status) { return std::ranges::all_of(status.masters, is_working); };
    if (co_await cluster_.await_status(all_work, stage_.plan().length)) co_return {};
    announce("restarted the masters");
    for (Node* node : cluster_.masters()) {
        node->process.crash(Crash::kill);
        cluster_.start(*node);
    }
    co_return co_await cluster_.await_status(all_work, patience);
}

Task<Result<>> Operator::wipe_master() {
    Nodes masters = cluster_.masters();
    std::erase_if(masters, std::mem_fn(&Node::leaving));
    if (masters.size() < 3 || !co_await cluster_.await_health(patience)) co_return {};
    announce("wiped a master");
    Node& node = *dice_.pick(masters);
    SimCluster::take_away(node);
    SimCluster::wipe(node);
    // Until the leader has missed it, its status would invite the next wipe.
    const auto is_missed = [&](const ClusterStatus& status) {
        return !std::ranges::find(status.masters, node.server, &MasterStatus::name)->up;
    };
    CO_TRY(co_await cluster_.await_status(is_missed, patience));
    cluster_.enlist(node);
    co_return co_await await_masters();
}

Task<Result<>> Operator::change_masters() {
    CO_TRY(co_await await_masters());
    const std::size_t count = cluster_.settings().masters.size();
    if (count <= cluster_.shape().masters && (count < 3 || dice_.one_in(2))) {
        announce("added a master");
        CO_TRY(co_await admit(cluster_, {&cluster_.new_master()}));
        co_return co_await await_masters();
    }
    std::string name = dice_.pick(cluster_.settings().masters).name;
    const auto status = co_await ask_masters(cluster_, cluster_.admin(), GetStatus{});
    if (dice_.one_in(2)) name = CO_TRY(status).leader;
    // It is refused while too few of the others work.
    const Result<> removed = co_await change_node(name, NodeAction::remove);
    if (failed_with(removed, Errc::invalid_argument)) co_return {};
    CO_TRY(removed);
    announce(status && name == status->leader ? "removed the leader" : "removed a master");
    Node& node = *cluster_.named(name).front();
    cluster_.unlist(node);
    // A client that has been cut off all along knows only the first masters, and learns of the rest from one of them.
    const Nodes all = cluster_.every_node();
    const bool a_founder_stays = !std::ranges::all_of(std::span(all).first(cluster_.shape().masters), &Node::leaving);
    if (a_founder_stays && dice_.one_in(2)) SimCluster::take_away(node);
    co_return {};
}

std::size_t Operator::chunk_servers() const { return cluster_.disks().size() / cluster_.shape().disks_per_server; }

Task<Result<>> Operator::change_servers() {
    if (chunk_servers() <= most_copies_ || (chunk_servers() < 6 && dice_.one_in(4))) {
        announce("added a chunk server");
        co_return co_await admit(cluster_, cluster_.new_chunk_server());
    }
    const Nodes disks = cluster_.disks();
    const std::string server = dice_.pick(disks)->server;
    // The lemon may come back with a new disk, which nobody has drained.
    const bool for_good = server != nemesis_.lemon() && !dice_.one_in(3);
    for (Node* node : cluster_.named(server)) node->leaving = for_good;
    // One that was only just added may not have joined yet.
    CO_TRY(co_await cluster_.await_health(patience, server));
    CO_TRY(co_await change_node(server, NodeAction::drain));
    if (for_good) co_return co_await remove_server(server);
    co_await sleep(dice_.between(1ms, 3s));
    announce("undrained a chunk server");
    co_return co_await change_node(server, NodeAction::undrain);
}

Task<Result<>> Operator::remove_server(std::string server) {
    for (Result<> removed = fail(Errc::not_empty, "it has replicas"); !removed;) {
        if (removed.error().code != Errc::not_empty) co_return removed;
        CO_TRY(co_await cluster_.await_health(patience));
        removed = co_await change_node(server, NodeAction::remove);
    }
    announce("removed a chunk server");
    for (Node* node : cluster_.named(server)) SimCluster::take_away(*node);
    co_return {};
}

Task<Result<>> Operator::change_copies() {
    const Deadline deadline = cluster_.admin().loop().after(patience);
    const auto core = CO_TRY(co_await cluster_.connect(cluster_.admin(), deadline));
    std::vector<NamedInode> entries = CO_TRY(co_await core->list(root_inode, "", deadline)).entries;
    entries.push_back({"/", root_inode});
    NamedInode entry = dice_.pick(entries);
    if (entry.kind == InodeKind::directory && dice_.one_in(2)) {
        const Result<DirectoryPage> below = co_await core->list(entry.inode, "", deadline);
        if (below && !below->entries.empty()) entry = dice_.pick(below->entries);
    }
    const std::uint64_t copies =
        dice_.between(stage_.plan().destructive() ? 2 : 1, std::min<std::size_t>(chunk_servers(), 5));
    most_copies_ = std::max(most_copies_, copies);
    cluster_.admin().say(fmt::format("* {} is to have {} copies", entry.name, copies));
    const Result<> set = co_await core->set_copies(entry.inode, static_cast<std::uint32_t>(copies), deadline);
    if (set) announce("changed a file's copies");
    const bool had_no_room = failed_with(set, Errc::no_space) && stage_.plan().faults.contains(Fault::full);
    if (!had_no_room && !failed_with(set, Errc::not_found) && !failed_with(set, Errc::outcome_unknown)) CO_TRY(set);
    // Faults may have cost it its lease already.
    std::ignore = co_await core->disconnect(deadline);
    co_return {};
}

}  // namespace gabion::sim
