#pragma once

#include <csignal>
#include <span>
#include <stop_token>
#include <thread>

#include "common/runtime/real/descriptor.h"

namespace gabion::cli {

/// Delays death by SIGINT, SIGTERM, SIGHUP or SIGPIPE until this is destroyed, or for two seconds at most. A command
/// can then remove what it has half written, and give back its lease so that other clients need not wait it out.
/// Create it before any thread.
class Interruption {
public:
    Interruption();
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption();

    /// Fails with Errc::closed once a signal has come.
    [[nodiscard]] Result<> check() const;
    [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }

    /// Reads what a descriptor has, which is nothing only at its end. A signal ends the wait.
    [[nodiscard]] Result<std::size_t> read(int descriptor, std::span<std::byte> into, std::string_view name) const;

private:
    void watch();
    void restore_signals() const;

    sigset_t before_{};
    Descriptor signals_;  ///< Never read, so that a signal stays pending.
    Descriptor finished_;
    std::stop_source stop_;
    std::thread watcher_;
};

}  // namespace gabion::cli
