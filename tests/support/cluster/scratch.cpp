#include "tests/support/cluster/scratch.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tests/support/cluster/files.h"
#include "tests/support/cluster/process.h"

namespace gabion::test {
namespace {

/// Well within CTest's limit, which would end the guard too.
constexpr std::chrono::seconds time_limit = 300s;

/// Not /tmp, which may be too small, and without direct I/O.
std::filesystem::path make_folder() {
    std::string name = "/var/tmp/gabion-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw_errno("mkdtemp " + name);
    // Some tests act as another user.
    std::filesystem::permissions(name, std::filesystem::perms{0755});
    return std::filesystem::canonical(name);
}

}  // namespace

Scratch::Scratch() : path_(make_folder()) {
    std::array<int, 2> pipe{};
    if (pipe2(pipe.data(), O_CLOEXEC) != 0) throw_errno("pipe");
    lifeline_ = pipe[1];
    guard_ = spawn({.words = {GABION_GUARD, path_, std::to_string(time_limit.count())}},
                   {pipe[0], STDOUT_FILENO, STDERR_FILENO});
    close(pipe[0]);
}

Scratch::~Scratch() {
    close(lifeline_);
    waitpid(guard_, nullptr, 0);
}

}  // namespace gabion::test
