#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <utility>

#include "cli/arguments.h"
#include "cli/manual.h"
#include "cli/support/output.h"

namespace gabion::cli {
namespace {

/// A standard descriptor that the caller left closed would be reused, and output would land in some other file.
/// These stand-ins fail when used, as the closed ones would.
void occupy_standard_descriptors() {
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

/// The build asks for these two, to install them.
Exit run(const std::vector<std::string>& words) {
    const std::string only = words.size() == 2 ? words[1] : "";
    if (only != "--manual-page" && only != "--bash-completion") return run_command_line(words);
    const Result<> printed = print((only == "--manual-page" ? manual_page : bash_completion)(describe_commands()));
    if (!printed) complain(printed.error().message);
    return printed ? Exit::done : Exit::failed;
}

}  // namespace
}  // namespace gabion::cli

int main(int count, char** words) {
    using namespace gabion::cli;
    occupy_standard_descriptors();
    // If the caller ignored it, no child's exit could be waited for.
    std::signal(SIGCHLD, SIG_DFL);
    try {
        return std::to_underlying(run({words, words + count}));
    } catch (const std::exception& error) {
        complain(error.what());
        return std::to_underlying(Exit::failed);
    }
}
