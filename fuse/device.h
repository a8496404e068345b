#pragma once

#include <fuse_lowlevel.h>

#include <filesystem>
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

    /// Whether a descriptor that bypasses the page cache can be mapped shared. So it is from Linux 6.6.
    [[nodiscard]] bool maps_uncached() const { return maps_uncached_; }
    [[nodiscard]] bool expires_names() const { return expires_names_; }

    /// Makes the kernel ask again for the attributes and ACLs, and voids those in the answers to `lookup`, `getattr`
    /// and `readdirplus` that are on their way. Never waits. False if the kernel does not have the inode, or not yet.
    bool void_attributes(fuse_ino_t node) const;  // NOLINT(modernize-use-nodiscard)

    // The rest wait for requests, so the loop's thread must not call them.

    /// Waits for every request that has one of the pages locked, and writes dirty ones back.
    void void_pages(fuse_ino_t node) const;

    /// Waits for the directory's lock, which the kernel holds around a change to it, a listing, and the first lookup of
    /// a name. To `expire` only has the name looked up again. Otherwise it counts as removed: `getcwd` fails below it,
    /// and what is mounted there is detached.
    void void_name(fuse_ino_t directory, const std::string& name, bool expire) const;

    /// The `context` of the mount that the request came to.
    static void* context_of(fuse_req_t request) { return static_cast<Device*>(fuse_req_userdata(request))->context_; }

private:
    void pass_on(std::span<std::byte> request);
    static ssize_t send(int descriptor, iovec* parts, int count, void* device);

    EventLoop& loop_;
    fuse_session* session_ = nullptr;
    void* context_ = nullptr;
    std::uint64_t greeting_ = 0;    ///< The number of the INIT request.
    std::uint64_t unanswered_ = 0;  ///< That of the latest request, until it is answered.
    bool maps_uncached_ = false;
    bool expires_names_ = false;

    Buffer request_;  ///< The request that is being passed on. The data of a write starts at its second block.
};

}  // namespace gabion::fuse
