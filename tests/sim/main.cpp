#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>

#include "tests/sim/harness/scenario.h"

namespace gabion::sim {
namespace {

struct Options {
    std::uint64_t first = 1;
    std::uint64_t last = 1;
    Choices choices;
    Verbosity verbosity = verbosity_from_environment();
    bool replay = false;
};

/// A failed assertion or a bad access ends the program, and this tells in which seed.
std::array<char, 64> last_words{};

void say_last_words(int signal) {
    const std::string_view words(last_words.data());
    std::ignore = write(STDERR_FILENO, words.data(), words.size());
    std::ignore = std::signal(signal, SIG_DFL);
    std::ignore = std::raise(signal);
}

std::uint64_t parse_seed(std::string_view text) {
    std::uint64_t seed = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
    if (error != std::errc() || end != text.end()) throw CLI::ValidationError(fmt::format("'{}' is no seed", text));
    return seed;
}

void parse_seeds(std::string_view text, Options& options) {
    const std::size_t dots = text.find("..");
    options.first = parse_seed(text.substr(0, dots));
    options.last = dots == std::string_view::npos ? options.first : parse_seed(text.substr(dots + 2));
    if (options.last < options.first) throw CLI::ValidationError(fmt::format("{} holds no seed", text));
}

template <class Enum>
void add_list(CLI::App& app, const std::string& flag, std::span<const std::string_view> names,
              std::optional<std::set<Enum>>& target) {
    const auto parse = [flag, names, &target](const std::vector<std::string>& words) {
        target.emplace();
        for (const std::string& word : words) {
            const auto found = std::ranges::find(names, word);
            if (found != names.end()) {
                target->insert(static_cast<Enum>(found - names.begin()));
            } else if (word != "none") {
                throw CLI::ValidationError(flag, fmt::format("'{}' is not one of {}", word, fmt::join(names, ",")));
            }
        }
    };
    const std::string help = fmt::format("Exactly these, or none: {}", fmt::join(names, ","));
    app.add_option_function<std::vector<std::string>>(flag, parse, help)->delimiter(',');
}

void describe(CLI::App& app, Options& options) {
    app.add_option_function<std::string>(
        "--seed,--seeds", [&](const std::string& text) { parse_seeds(text, options); },
        "N, or FROM..TO with both ends");
    add_list(app, "--faults", fault_names, options.choices.faults);
    add_list(app, "--workloads", work_names, options.choices.workloads);
    app.add_option("--masters", options.choices.masters, "How many")->check(CLI::IsMember({1, 3, 5}));
    app.add_option("--clients", options.choices.clients, "How many")->check(CLI::Range(1, 16));
    app.add_flag_callback(
        "--verbose", [&] { options.verbosity = Verbosity::log; }, "Print calls, faults and log lines");
    app.add_flag_callback(
        "--trace", [&] { options.verbosity = Verbosity::all; }, "Also every frame and disk operation");
    app.add_flag("--replay", options.replay, "Run each seed twice, and fail it unless the two runs are the same");
    app.callback([&] {
        if (const Result<> valid = validate(options.choices); !valid) throw CLI::ValidationError(valid.error().message);
    });
}

Report run_one(std::uint64_t seed, const Options& options) {
    *fmt::format_to(last_words.data(), "seed {} crashed\n", seed) = '\0';
    Report report = run_seed(seed, options.choices, options.verbosity);
    if (options.replay && !report.failure && run_seed(seed, options.choices, options.verbosity).hash != report.hash) {
        report.failure = "a second run went differently";
    }
    if (report.failure) fmt::print("seed {} FAILED: {}\n    {}\n", seed, *report.failure, report.plan);
    if (options.first == options.last) fmt::print("seed {} has hash {:016x}\n", seed, report.hash);
    std::ignore = std::fflush(stdout);
    return report;
}

int run_all(const Options& options) {
    struct Tally {
        std::uint64_t times = 0;
        std::uint64_t seeds = 0;
    };
    std::map<std::string, Tally> probes;
    std::uint64_t failures = 0;
    Report total;
    const std::uint64_t count = options.last - options.first + 1;
    const auto start = std::chrono::steady_clock::now();
    for (std::uint64_t index = 0; index < count; ++index) {
        const Report report = run_one(options.first + index, options);
        failures += report.failure ? 1 : 0;
        total.time += report.time;
        total.steps += report.steps;
        for (const auto& [name, times] : report.probes) {
            probes[name].times += times;
            ++probes[name].seeds;
        }
    }
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    fmt::print("{:>10} {:>7}  probe\n", "times", "seeds");
    for (const auto& [name, tally] : probes) fmt::print("{:>10} {:>7}  {}\n", tally.times, tally.seeds, name);
    fmt::print("{} of {} seeds failed. A seed took {:.1f} ms, for {} steps and {} s of simulated time.\n", failures,
               count, elapsed.count() / static_cast<double>(count), total.steps / count, total.time / count / 1s);
    return failures == 0 ? 0 : 1;
}

int run(int argc, char** argv) {
    CLI::App app(
        "Runs whole Gabion clusters under faults, each from a seed, which decides what the options leave open.");
    Options options;
    describe(app, options);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : 2;
    }
    for (const int signal : {SIGABRT, SIGSEGV, SIGILL, SIGFPE}) std::ignore = std::signal(signal, say_last_words);
    return run_all(options);
}

}  // namespace
}  // namespace gabion::sim

int main(int argc, char** argv) try { return gabion::sim::run(argc, argv); } catch (const std::exception& error) {
    std::fprintf(stderr, "gabion-sim: %s\n%s", error.what(), gabion::sim::last_words.data());
    return 1;
}
