#pragma once

#include <fuse_lowlevel.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/runtime/real/event_loop.h"

namespace gabion::fuse {

/// What libfuse leaves out when it passes on a write.
struct WriteData {
    Buffer bytes;
    bool drops_privileges = false;  ///< The writer may not leave setuid and setgid bits on the file.
};

/// The connection to the kernel: a libfuse session whose requests are read on the event loop.
class Device {
public:
    static constexpr std::size_t max_write = 1 * MiB;

    explicit Device(EventLoop& loop) : loop_(loop) {}
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;
    ~Device() { unmount(); }

    /// Fails with Errc::unsupported if FUSE is missing or not allowed here.
    Result<> mount(const std::filesystem::path& mountpoint, const std::vector<std::string>& options,
                   const fuse_lowlevel_ops& operations, void* context);

    /// Works even if files are open. Every request must have been answered.
    void unmount();

    /// Calls the operations, until the file system is unmounted.
    Task<Result<>> serve();

    /// For the `write` operation to call, with the bytes that libfuse gave it.
    WriteData take_write(const char* bytes, std::size_t size);

    [[nodiscard]] fuse_session* session() const { return session_; }

    /// The `context` of the mount that the request came to.
    static void* context_of(fuse_req_t request) { return static_cast<Device*>(fuse_req_userdata(request))->context_; }

private:
    void note_greeting(ByteView request);
    static ssize_t send(int descriptor, iovec* parts, int count, void* device);

    EventLoop& loop_;
    fuse_session* session_ = nullptr;
    void* context_ = nullptr;
    std::optional<std::uint64_t> greeting_;  ///< The number of the INIT request.

    Buffer request_;  ///< The request that is being passed on. The data of a write starts at its second block.
};

}  // namespace gabion::fuse
