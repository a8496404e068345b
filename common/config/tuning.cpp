#include "common/config/tuning.h"

#include <algorithm>
#include <array>

#include "common/wire/files.h"

namespace gabion::config {
namespace {

constexpr auto tuning_table = std::to_array<Knob<Tuning>>({
    {"copies", &Tuning::copies, {Unit::count, 1, 5}},
    {"chunk_size", &Tuning::chunk_size, {Unit::bytes, max_record_size, 64 * MiB, block_size}},
    {"client_lease", &Tuning::client_lease, durations(1s, 10min)},
    {"disk_lease", &Tuning::disk_lease, durations(500ms, 1min)},
    {"election_timeout", &Tuning::election_timeout, durations(100ms, 30s)},
    {"primary_idle", &Tuning::primary_idle, durations(1s, 1h)},
    {"repair_delay", &Tuning::repair_delay, durations(0s, 7 * 24h)},
    {"log_entries_kept", &Tuning::log_entries_kept, {Unit::count, 16, 1'000'000}},
    {"journal_size", &Tuning::journal_size, {Unit::bytes, 48 * MiB, 4 * GiB, MiB}},
    {"direct_write_size", &Tuning::direct_write_size, {Unit::bytes, block_size, max_record_size}},
    {"scrub_period", &Tuning::scrub_period, durations(1s, 365 * 24h)},
});
static_assert(tuning_table.size() * sizeof(std::uint64_t) == sizeof(Tuning), "every field of Tuning needs a row");

constexpr auto client_table = std::to_array<Knob<ClientSettings>>({
    {"write_buffer_size", &ClientSettings::write_buffer_size, {Unit::bytes, 4 * MiB, 64 * GiB}},
    {"read_buffer_size", &ClientSettings::read_buffer_size, {Unit::bytes, 4 * MiB, 64 * GiB}},
    {"names_cached", &ClientSettings::names_cached, {Unit::count, 1024, 100'000'000}},
    {"piece_size", &ClientSettings::piece_size, {Unit::bytes, 64 * KiB, 4 * MiB, block_size}},
});

}  // namespace

Knobs<Tuning> tuning_knobs() { return tuning_table; }
Knobs<ClientSettings> client_knobs() { return client_table; }

Result<> apply_setting(Tuning& tuning, std::string_view assignment) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string_view::npos) return fail(Errc::malformed, "\"{}\" is not NAME=VALUE", assignment);
    const std::string_view name = assignment.substr(0, equals);
    const Knobs<Tuning> knobs = tuning_knobs();
    const auto knob = std::ranges::find(knobs, name, &Knob<Tuning>::name);
    if (knob == knobs.end()) {
        return fail(Errc::malformed, "unknown setting \"{}\"; {}", name, suggest(name, names_of(knobs)));
    }
    knob->set(tuning, TRY(in_context(name, parse_number(assignment.substr(equals + 1), knob->range))));
    return {};
}

}  // namespace gabion::config
