#include "tests/sim/harness/plan.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace gabion::sim {
namespace {

/// At least one of the values from `first` to `last`.
template <class Enum>
std::set<Enum> draw_some(Dice& dice, Enum first, Enum last) {
    const std::uint64_t low = std::to_underlying(first);
    const std::uint64_t high = std::to_underlying(last);
    std::set<Enum> drawn{static_cast<Enum>(dice.between(low, high))};
    const std::uint64_t odds = dice.between(2, 5);
    for (std::uint64_t value = low; value <= high; ++value) {
        if (dice.one_in(odds)) drawn.insert(static_cast<Enum>(value));
    }
    return drawn;
}

template <class Enum>
std::string names_of(const std::set<Enum>& values, std::span<const std::string_view> names) {
    std::vector<std::string_view> chosen;
    chosen.reserve(values.size());
    for (const Enum value : values) chosen.push_back(names[std::to_underlying(value)]);
    return chosen.empty() ? "none" : fmt::format("{}", fmt::join(chosen, ","));
}

std::set<Fault> draw_faults(Dice& dice, const Choices& choices) {
    if (choices.faults) return *choices.faults;
    if (dice.one_in(20)) return {};
    if (choices.masters != 1 && dice.one_in(5)) return {Fault::single};
    std::set<Fault> faults = draw_some(dice, Fault::crash, Fault::copies);
    if (dice.one_in(4)) faults.insert(Fault::client);
    return faults;
}

std::set<Work> draw_workloads(Dice& dice) {
    std::set<Work> workloads = draw_some(dice, Work::append, Work::locks);
    if (dice.one_in(3)) workloads.insert(Work::unlink);
    return workloads;
}

Tuning draw_tuning(Dice& dice, const Plan& plan) {
    Tuning tuning;
    tuning.chunk_size = dice.one_of({32, 32, 64, 100, 256}) * KiB;
    tuning.primary_idle = dice.between(1s, 6s);
    tuning.repair_delay = dice.between(1s, 8s);
    tuning.log_entries_kept = dice.between(8, 64);
    tuning.journal_size = dice.one_of({256, 256, 512, 1024}) * KiB;
    tuning.direct_write_size = dice.between(2, 4) * block_size;
    tuning.scrub_period = dice.between(5s, 20s);
    if (plan.faults.contains(Fault::single)) return tuning;

    tuning.copies = dice.one_of({plan.destructive() ? 3 : 1, 2, 3, 3, 3, 3});
    tuning.client_lease = dice.one_of({3s, 5s, 10s});
    return tuning;
}

Shape draw_shape(Dice& dice, const Plan& plan, const Choices& choices) {
    const bool single = plan.faults.contains(Fault::single);
    Shape shape;
    shape.tuning = draw_tuning(dice, plan);
    shape.masters = choices.masters.value_or(dice.one_of({single ? 3 : 1, 3, 3, 3, 5}));
    shape.clients = choices.clients.value_or(dice.between(2, 4));
    shape.chunk_servers = shape.tuning.copies + dice.one_of({0, 0, 1, 2});
    shape.disks_per_server = dice.one_of({1, 1, 1, 2});
    // The promise covers a host that runs one master and one chunk server, and no more.
    const bool crowded = !single && dice.one_in(4);
    shape.hosts = crowded ? dice.between(1, shape.chunk_servers) : std::max(shape.masters, shape.chunk_servers);
    shape.racks = dice.between(1, 3);
    shape.piece_size = dice.between(2, 8) * block_size;
    shape.buffer_size = shape.piece_size * dice.one_of({4, 16, 64});
    if (dice.one_in(4)) shape.names_cached = dice.between(4, 40);
    return shape;
}

}  // namespace

bool Plan::destructive() const {
    return std::ranges::any_of(std::array{Fault::disk, Fault::rot, Fault::journal, Fault::wipe},
                               [this](Fault fault) { return faults.contains(fault); });
}

Result<> validate(const Choices& choices) {
    if (choices.workloads && choices.workloads->size() == choices.workloads->count(Work::unlink)) {
        return fail(Errc::invalid_argument, "choose at least one workload other than unlink");
    }
    if (!choices.faults || !choices.faults->contains(Fault::single)) return {};
    if (choices.faults->size() > 1) return fail(Errc::invalid_argument, "the fault single goes with no other");
    if (choices.masters == 1) return fail(Errc::invalid_argument, "the fault single needs three masters or five");
    return {};
}

Plan draw_plan(Dice& dice, const Choices& choices) {
    Plan plan;
    plan.faults = draw_faults(dice, choices);
    plan.workloads = choices.workloads.value_or(draw_workloads(dice));
    plan.shape = draw_shape(dice, plan, choices);
    plan.length = plan.faults.empty() ? 8s : dice.between(10s, 25s);
    return plan;
}

std::string to_text(const Plan& plan) {
    const Shape& shape = plan.shape;
    const Tuning& tuning = shape.tuning;
    return fmt::format(
        "faults {}; workloads {}; {} masters, {} chunk servers with {} disks, {} hosts, {} racks, {} clients; {} "
        "copies; "
        "KiB: chunk {}, journal {}, direct write {}, piece {}, buffer {}; ms: client lease {}, primary idle {}, "
        "repair delay {}, scrub {}; {} log entries kept, {} names cached",
        names_of(plan.faults, fault_names), names_of(plan.workloads, work_names), shape.masters, shape.chunk_servers,
        shape.disks_per_server, shape.hosts, shape.racks, shape.clients, tuning.copies, tuning.chunk_size / KiB,
        tuning.journal_size / KiB, tuning.direct_write_size / KiB, shape.piece_size / KiB, shape.buffer_size / KiB,
        tuning.client_lease / 1ms, tuning.primary_idle / 1ms, tuning.repair_delay / 1ms, tuning.scrub_period / 1ms,
        tuning.log_entries_kept, shape.names_cached);
}

}  // namespace gabion::sim
