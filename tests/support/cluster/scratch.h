#pragma once

#include <sys/types.h>

#include <filesystem>

namespace gabion::test {

/// A temporary folder, watched by a process of its own (guard.sh). However the test ends, that process unmounts what is
/// mounted below the folder, kills the processes recorded in it, and removes it. It also frees a test that hangs.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
    pid_t guard_ = 0;
    int lifeline_ = -1;  ///< The guard acts when this pipe closes.
};

}  // namespace gabion::test
