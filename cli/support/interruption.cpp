#include "cli/support/interruption.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>

namespace gabion::cli {
namespace {

constexpr int grace_milliseconds = 2000;

std::unexpected<Error> interrupted() { return fail(Errc::closed, "interrupted"); }

/// Waits for either to be readable, and says whether the first is.
bool first_is_readable(int first, int second) {
    std::array<pollfd, 2> both{{{first, POLLIN}, {second, POLLIN}}};
    while (poll(both.data(), both.size(), -1) < 0) GABION_ASSERT(errno == EINTR);
    return both[0].revents != 0;
}

}  // namespace

Interruption::Interruption() : finished_(eventfd(0, EFD_CLOEXEC)) {
    sigset_t held;
    sigemptyset(&held);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        // A blocked signal is queued even if it is ignored, as under nohup.
        struct sigaction current{};
        sigaction(number, nullptr, &current);
        if (current.sa_handler != SIG_IGN) sigaddset(&held, number);
    }
    signals_ = Descriptor(signalfd(-1, &held, SFD_CLOEXEC));
    if (!signals_ || !finished_) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
    sigaddset(&held, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
    watcher_ = std::thread([this] { watch(); });
}

Interruption::~Interruption() {
    eventfd_write(finished_.get(), 1);
    watcher_.join();
    restore_signals();
}

Result<> Interruption::check() const {
    if (stop_.stop_requested()) return interrupted();
    return {};
}

Result<std::size_t> Interruption::read(int descriptor, std::span<std::byte> into, std::string_view name) const {
    if (first_is_readable(signals_.get(), descriptor)) return interrupted();
    const ssize_t size = ::read(descriptor, into.data(), into.size());
    if (size < 0) return cannot("read", name);
    return static_cast<std::size_t>(size);
}

void Interruption::watch() {
    if (first_is_readable(finished_.get(), signals_.get())) return;
    stop_.request_stop();
    pollfd finished{finished_.get(), POLLIN};
    poll(&finished, 1, grace_milliseconds);
    restore_signals();
}

void Interruption::restore_signals() const { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

}  // namespace gabion::cli
