#include "fuse/device.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <linux/fuse.h>
#include <sched.h>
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

/// Waking this thread takes longer than most requests do. So while they come at least this often, and are answered
/// from memory, it looks out for the next one for a moment before it sleeps.
constexpr Duration busy_gap = 200us;
constexpr Duration spin_time = 50us;

/// FUSE_DIRECT_IO_ALLOW_MMAP, in the second word of flags. Debian 12's headers are older.
constexpr std::uint32_t allow_uncached_mmap = 1U << 4U;

/// FUSE_EXPIRE_ONLY, and the minor version of the protocol that brought it.
constexpr std::uint32_t expire_only = 1;
constexpr std::uint32_t expire_only_version = 38;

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
    std::string words = fmt::format("-osubtype=gabion,default_permissions,{}", fmt::join(options, ","));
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

void Device::pass_on(std::span<std::byte> request) {
    fuse_in_header header{};
    std::memcpy(&header, request.data(), sizeof header);
    unanswered_ = header.opcode == FUSE_FORGET || header.opcode == FUSE_BATCH_FORGET ? 0 : header.unique;
    if (header.opcode == FUSE_INIT) {
        fuse_init_in offer{};
        std::memcpy(&offer, &request[sizeof header], std::min(sizeof offer, request.size() - sizeof header));
        greeting_ = header.unique;
        maps_uncached_ = (offer.flags2 & allow_uncached_mmap) != 0;
        expires_names_ = offer.minor >= expire_only_version;
    }
    const fuse_buf buffer{.size = request.size(), .mem = request.data()};
    fuse_session_process_buf(session_, &buffer);
}

// libfuse 3.14 passes neither of these wishes on, so they are added to its answer. A kernel ignores what it does not
// know. Without parallel lookups, one that waits for a recall would block the whole directory.
ssize_t Device::send(int descriptor, iovec* parts, int count, void* device) {
    const auto* header = static_cast<const fuse_out_header*>(parts[0].iov_base);
    // Notifications have no number, and may come from any thread.
    if (header->unique != 0) {
        Device& self = *static_cast<Device*>(device);
        if (header->unique == self.unanswered_) self.unanswered_ = 0;
        if (header->unique == self.greeting_ && header->error == 0) {
            auto* answer = static_cast<fuse_init_out*>(parts[1].iov_base);
            answer->flags |= FUSE_PARALLEL_DIROPS;
            answer->flags2 |= allow_uncached_mmap;
        }
    }
    return writev(descriptor, parts, count);
}

Task<Result<>> Device::serve() {
    const int descriptor = fuse_session_fd(session_);
    ReadWatch watch(loop_, descriptor);
    Instant last_request;
    Instant spin_until;
    while (fuse_session_exited(session_) == 0) {
        if (request_.empty()) request_ = Buffer::allocate(block_size + max_write);
        const std::span<std::byte> room = request_.span().subspan(request_start);
        const ssize_t size = read(descriptor, room.data(), room.size());
        if (size > 0) {
            pass_on(room.first(size));
            co_await loop_.end_of_turn();
            const Instant now = loop_.loop().now();
            const bool busy = now - std::exchange(last_request, now) < busy_gap;
            spin_until = busy && unanswered_ == 0 ? now + spin_time : now;
        } else if (errno == ENODEV) {
            co_return {};
        } else if (errno != EAGAIN) {
            // ENOENT: the request was withdrawn.
            if (errno != EINTR && errno != ENOENT) co_return fail_errno(errno, "cannot read /dev/fuse");
        } else if (loop_.loop().now() < spin_until) {
            co_await next_turn();
            // The caller may have been woken on this very core.
            sched_yield();
        } else {
            co_await watch.readable();
        }
    }
    co_return fail(Errc::unsupported, "the kernel and libfuse found no protocol in common");
}

bool Device::void_attributes(fuse_ino_t node) const {
    return session_ != nullptr && fuse_lowlevel_notify_inval_inode(session_, node, -1, 0) == 0;
}

void Device::void_pages(fuse_ino_t node) const { fuse_lowlevel_notify_inval_inode(session_, node, 0, 0); }

// libfuse's function for this takes other arguments after 3.14. It fails only where there is nothing to void.
void Device::void_name(fuse_ino_t directory, const std::string& name, bool expire) const {
    fuse_notify_inval_entry_out entry{directory, static_cast<std::uint32_t>(name.size()), expire ? expire_only : 0};
    fuse_out_header header{.error = FUSE_NOTIFY_INVAL_ENTRY};
    header.len = sizeof header + sizeof entry + name.size() + 1;
    const std::array<iovec, 3> parts{
        {{&header, sizeof header}, {&entry, sizeof entry}, {const_cast<char*>(name.c_str()), name.size() + 1}}};
    std::ignore = writev(fuse_session_fd(session_), parts.data(), parts.size());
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
