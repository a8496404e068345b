#pragma once

#include <fmt/format.h>
#include <gabion/result.h>

#include <string_view>
#include <utility>

namespace gabion {

template <class... Args>
std::unexpected<Error> fail(Errc code, fmt::format_string<Args...> text, Args&&... args) {
    return std::unexpected(Error{code, fmt::format(text, std::forward<Args>(args)...)});
}

/// An error for a failed system call: "WHAT: the system's words for `number`".
std::unexpected<Error> fail_errno(int number, std::string_view what);

/// Puts "CONTEXT: " before the message of a failed result.
template <class T>
Result<T> in_context(std::string_view context, Result<T> result) {
    if (!result) return fail(result.error().code, "{}: {}", context, result.error().message);
    return result;
}

template <class T>
bool failed_with(const Result<T>& result, Errc code) {
    return !result && result.error().code == code;
}

constexpr Errc last_value(Errc /*tag*/) { return Errc::stale; }

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace gabion

/// For what only a bug can cause. Stays on in release builds.
#define GABION_ASSERT(condition) ((condition) ? void() : ::gabion::assertion_failed(#condition, __FILE__, __LINE__))

#define GABION_TRY_WITH(leave, ...)                                  \
    ({                                                               \
        auto tried = (__VA_ARGS__);                                  \
        if (!tried) leave std::unexpected(std::move(tried).error()); \
        *std::move(tried);                                           \
    })

/// The value of a Result. Its error is returned from the enclosing function (TRY) or coroutine (CO_TRY).
#define TRY(...) GABION_TRY_WITH(return, __VA_ARGS__)
#define CO_TRY(...) GABION_TRY_WITH(co_return, __VA_ARGS__)
