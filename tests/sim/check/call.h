#pragma once

#include <cstdint>
#include <string>

#include "common/base/result.h"
#include "common/base/units.h"
#include "tests/support/sim/trace.h"

namespace gabion::sim {

inline constexpr Duration forever = Duration::max();

enum class Effect : std::uint8_t {
    happened,  ///< At some moment during the call.
    none,
    unknown,  ///< Once at any time after the start, or never.
};

/// One call in a history, in true time. As first made, it is a call whose client crashed before it returned.
struct Call {
    Duration start{};
    Duration end = forever;
    Effect effect = Effect::unknown;

    [[nodiscard]] bool happened() const { return effect == Effect::happened; }

    /// The last moment at which it can take effect.
    [[nodiscard]] Duration latest() const { return happened() ? end : forever; }
};

inline std::string to_text(const Call& call) {
    return fmt::format("[{}, {}]", seconds_text(call.start), call.end == forever ? "never" : seconds_text(call.end));
}

/// What one call showed of a file's size.
struct SizeBounds {
    static constexpr std::uint64_t unbounded = UINT64_MAX;

    std::uint64_t at_least = 0;
    std::uint64_t at_most = unbounded;

    static SizeBounds of_read(std::uint64_t offset, std::size_t asked, std::size_t got) {
        return {got == 0 ? 0 : offset + got, got < asked ? offset + got : unbounded};
    }
};

/// A checker's verdict on a history that no correct file system could have produced.
template <class... Args>
std::unexpected<Error> violation(fmt::format_string<Args...> text, Args&&... args) {
    return fail(Errc::damaged, text, std::forward<Args>(args)...);
}

}  // namespace gabion::sim
