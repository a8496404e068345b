#include "fuse/device.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <linux/fuse.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

#include "common/base/scope_exit.h"

namespace gabion::fuse {
namespace {

constexpr std::size_t request_start = block_size - sizeof(fuse_in_header) - sizeof(fuse_write_in);

/// A write at least this large keeps the buffer that it arrived in. A smaller one is copied, so as not to pin it.
constexpr std::size_t large_write = Device::max_write / 2;

/// How many requests are read before their tasks get to run.
constexpr int max_batch = 16;

/// FUSE_DIRECT_IO_ALLOW_MMAP, in the second word of flags. Debian 12's headers are older.
constexpr std::uint32_t allow_uncached_mmap = 1U << 4U;

/// libfuse tells why it failed only to its log, whose callback takes no context.
std::string& last_complaint() {
    static std::string complaint;
    return complaint;
}

void keep_complaint(fuse_log_level /*level*/, const char* format, va_list arguments) {
    std::array<char, 512> text{};
    std::ignore = std::vsnprintf(text.data(), text.size(), format, arguments);
    last_complaint().assign(text.data(), std::strcspn(text.data(), "\n"));
}

}  // namespace

void Device::unmount() {
    if (session_ == nullptr) return;
    fuse_session_unmount(session_);
    fuse_session_destroy(std::exchange(session_, nullptr));
}

Result<> Device::mount(const std::filesystem::path& mountpoint, const std::vector<std::string>& options,
                       const fuse_lowlevel_ops& operations, void* context) {
    std::string program = "gabion";
    std::string words = fmt::format("-ofsname=gabion,subtype=gabion,default_permissions,{}", fmt::join(options, ","));
    if (options.empty()) words.pop_back();
    std::array<char*, 3> pointers{program.data(), words.data(), nullptr};
    fuse_args arguments{.argc = 2, .argv = pointers.data()};

    last_complaint() = "fusermount3 refused";
    fuse_set_log_func(keep_complaint);
    const ScopeExit restore([&] {
        fuse_set_log_func(nullptr);
        fuse_opt_free_args(&arguments);
    });
    session_ = fuse_session_new(&arguments, &operations, sizeof operations, this);
    if (session_ == nullptr || fuse_session_mount(session_, mountpoint.c_str()) != 0) {
        return fail(Errc::unsupported, "FUSE is unavailable for {} ({})", mountpoint.string(), last_complaint());
    }
    context_ = context;
    const int descriptor = fuse_session_fd(session_);
    const fuse_custom_io io{
        .writev = send, .read = [](int from, void* into, std::size_t size, void*) { return read(from, into, size); }};
    if (fcntl(descriptor, F_SETFL, O_NONBLOCK) != 0 || fuse_session_custom_io(session_, &io, descriptor) != 0) {
        return fail_errno(errno, "cannot set up /dev/fuse");
    }
    return {};
}

void Device::note_greeting(ByteView request) {
    fuse_in_header header{};
    std::memcpy(&header, request.data(), std::min(sizeof header, request.size()));
    greeting_ = header.unique;
}

// libfuse 3.14 passes neither of these wishes on, so they are added to its answer. A kernel ignores what it does not
// know. Without parallel lookups, one that waits for a recall would block the whole directory.
ssize_t Device::send(int descriptor, iovec* parts, int count, void* device) {
    const auto* header = static_cast<const fuse_out_header*>(parts[0].iov_base);
    if (header->unique == static_cast<Device*>(device)->greeting_ && header->error == 0) {
        auto* answer = static_cast<fuse_init_out*>(parts[1].iov_base);
        answer->flags |= FUSE_PARALLEL_DIROPS;
        answer->flags2 |= allow_uncached_mmap;
    }
    return writev(descriptor, parts, count);
}

Task<Result<>> Device::serve() {
    const int descriptor = fuse_session_fd(session_);
    ReadWatch watch(loop_, descriptor);
    for (int batch = 0; fuse_session_exited(session_) == 0;) {
        if (request_.empty()) request_ = Buffer::allocate(block_size + max_write);
        const std::span<std::byte> room = request_.span().subspan(request_start);
        const ssize_t size = read(descriptor, room.data(), room.size());
        if (size > 0) {
            if (!greeting_) note_greeting(room.first(size));
            const fuse_buf request{.size = static_cast<std::size_t>(size), .mem = room.data()};
            fuse_session_process_buf(session_, &request);
            if (++batch < max_batch) continue;
            co_await next_turn();
        } else if (errno == ENODEV) {
            co_return {};
        } else if (errno == EAGAIN) {
            co_await watch.readable();
        } else if (errno != EINTR && errno != ENOENT) {  // ENOENT: the request was withdrawn.
            co_return fail_errno(errno, "cannot read /dev/fuse");
        }
        batch = 0;
    }
    co_return fail(Errc::unsupported, "the kernel and libfuse found no protocol in common");
}

WriteData Device::take_write(const char* bytes, std::size_t size) {
    const Buffer arrived = request_.slice(block_size, size);
    GABION_ASSERT(size == 0 || text_of(arrived.span()).data() == bytes);
    fuse_write_in header{};
    std::memcpy(&header, request_.data() + block_size - sizeof header, sizeof header);
    const bool drops_privileges = (header.write_flags & FUSE_WRITE_KILL_SUIDGID) != 0;

    if (size < large_write) return {Buffer::copy_of(arrived.span()), drops_privileges};
    request_ = {};
    return {arrived, drops_privileges};
}

}  // namespace gabion::fuse
