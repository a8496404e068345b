// GABION_FUZZ_TARGET names the target to run. Without it, the program lists them.
#include <algorithm>
#include <cstdlib>

#include "tests/fuzz/target.h"

namespace {

using gabion::fuzz::Target;

Target choose_target() {
    const std::vector<Target> targets = gabion::fuzz::all_targets();
    const char* name = std::getenv("GABION_FUZZ_TARGET");
    if (name == nullptr) {
        for (const Target& target : targets) fmt::print("{}\n", target.name);
        std::exit(0);
    }
    const auto found = std::ranges::find(targets, name, &Target::name);
    if (found != targets.end()) return *found;
    fmt::print(stderr, "there is no fuzz target called {}\n", name);
    std::exit(2);
}

const Target& target() {
    static const Target chosen = choose_target();
    return chosen;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
    target();
    return 0;
}

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    target().run({data, size});
    return 0;
}

/// Mixes in fresh samples, so that no corpus has to be kept in step with the formats.
std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size, unsigned seed) {
    gabion::sim::Dice dice(seed);
    return dice.one_in(16) ? target().sample(dice).copy(data, max_size) : LLVMFuzzerMutate(data, size, max_size);
}
}
// NOLINTEND(readability-identifier-naming)
