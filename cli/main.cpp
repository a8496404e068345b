#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <utility>

#include "cli/arguments.h"
#include "cli/support/output.h"

namespace {

/// A standard descriptor that the caller left closed would be reused, and output would land in some other file.
/// These stand-ins fail when used, as the closed ones would.
void occupy_standard_descriptors() {
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

}  // namespace

int main(int count, char** words) {
    using namespace gabion::cli;
    occupy_standard_descriptors();
    // If the caller ignored it, no child's exit could be waited for.
    std::signal(SIGCHLD, SIG_DFL);
    try {
        return std::to_underlying(run_command_line({words, words + count}));
    } catch (const std::exception& error) {
        complain(error.what());
        return std::to_underlying(Exit::failed);
    }
}
