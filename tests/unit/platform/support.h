#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <sstream>

#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/runtime/real/descriptor.h"
#include "common/runtime/real/event_loop.h"

namespace gabion {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// How long a test waits for what must happen.
inline constexpr Duration time_limit = 30s;

class TempFolder {
public:
    TempFolder() {
        std::string name = fs::temp_directory_path() / "gabion-platform-XXXXXX";
        GABION_ASSERT(mkdtemp(name.data()) != nullptr);
        path_ = name;
    }
    TempFolder(const TempFolder&) = delete;
    TempFolder& operator=(const TempFolder&) = delete;
    ~TempFolder() { fs::remove_all(path_); }

    fs::path operator/(const fs::path& name) const { return path_ / name; }

private:
    fs::path path_;
};

/// The value of a result that the test needs to go on.
template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    return *std::move(result);
}

template <class T>
testing::AssertionResult fails(const Result<T>& result, Errc code, std::string_view words = {}) {
    if (result) return testing::AssertionFailure() << "it succeeded";
    if (result.error().code == code && result.error().message.contains(words)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "error " << static_cast<int>(result.error().code) << ": "
                                       << result.error().message;
}

inline Buffer noise(std::size_t size, std::uint64_t seed = 1) {
    const Buffer buffer = Buffer::allocate(size);
    std::mt19937_64 numbers(seed);
    for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
        const std::uint64_t number = numbers();
        buffer.fill(at, std::as_bytes(std::span(&number, 1)).first(std::min(sizeof number, size - at)));
    }
    return buffer;
}

inline bool same(const Buffer& left, const Buffer& right) { return text_of(left.span()) == text_of(right.span()); }

inline std::string contents_of(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

/// The names in a folder of /proc/self, which are numbers.
inline std::set<int> numbers_in(const fs::path& folder) {
    std::set<int> numbers;
    for (const auto& entry : fs::directory_iterator(folder)) numbers.insert(std::stoi(entry.path().filename()));
    return numbers;
}

template <class T>
Task<> discard(Task<T> task) {
    co_await task;
}

/// A test on a real loop. The loop runs only inside these calls, so a test reads top to bottom.
class LoopTest : public testing::Test {
protected:
    /// Runs the loop until `condition` holds, and yields false if it never does.
    bool eventually(const std::function<bool()>& condition) {
        for (const Deadline deadline = soon(); loop.loop().now() < deadline; loop.run(sleep_for(1ms))) {
            if (condition()) return true;
        }
        return false;
    }

    Task<> sleep_for(Duration time) { co_await sleep_until(loop.loop().after(time)); }

    void run_turns(int count) {
        const auto idle = [&]() -> Task<> {
            for (int turn = 0; turn < count; ++turn) co_await next_turn();
        };
        loop.run(idle());
    }

    /// Lets `task` run for some turns, and destroys it wherever it has got to.
    template <class T>
    void cancel_after(int turns, Task<T> task) {
        TaskGroup group(loop.loop());
        group.spawn(discard(std::move(task)));
        run_turns(turns);
    }

    Deadline soon() { return loop.loop().after(time_limit); }

    TempFolder folder;
    EventLoop loop;
};

}  // namespace gabion
