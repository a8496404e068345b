#include "tests/cluster/random_operations.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/scope_exit.h"
#include "common/base/units.h"
#include "tests/cluster/outcomes.h"
#include "tests/support/cluster/files.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

/// For a call that takes a path.
template <class Call>
Operation at(const std::string& kind, const std::string& path, Call call) {
    return {kind + " " + shown(path), [=](Place& place) { return call((place.root / path).c_str()); }};
}

/// For a call that takes a descriptor.
template <class Call>
Operation through(const std::string& kind, std::size_t slot, Call call) {
    return {fmt::format("{} #{}", kind, slot), [=](Place& place) { return call(place.descriptors.at(slot)); }};
}

std::string describe_descriptor(int descriptor) {
    struct stat status{};
    return fstat(descriptor, &status) < 0 ? outcome_of(-1) : describe_status(status);
}

uid_t owner_of(int descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) < 0) throw_errno("fstat");
    return status.st_uid;
}

std::string count_of(ssize_t result) { return result < 0 ? outcome_of(result) : fmt::format("ok {}", result); }

/// Whether it leads to a device, or to a pipe that would block.
bool is_unsafe_to_open(const fs::path& path) {
    std::error_code missing;
    const fs::file_status status = fs::status(path, missing);
    return is_fifo(status) || is_character_file(status) || is_block_file(status);
}

/// The locks go first, because the kernel tells a mount of a file's last close only after `close` has returned.
std::string unlock_and_close(int& descriptor) {
    struct flock all{.l_type = F_UNLCK};
    if (flock(descriptor, LOCK_UN) < 0 || fcntl(descriptor, F_OFD_SETLK, &all) < 0) return outcome_of(-1);
    return outcome_of(close(std::exchange(descriptor, -1)));
}

std::string touch_as_root(int descriptor) {
    const ScopeExit restore([user = setfsuid(0)] { setfsuid(user); });
    return outcome_of(futimens(descriptor, nullptr));
}

template <class T>
void append_bytes(std::string& bytes, const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

Place::~Place() {
    for (const int descriptor : descriptors) {
        if (descriptor >= 0) close(descriptor);
    }
}

Operation OperationChooser::next() {
    using Self = OperationChooser;
    static constexpr std::pair<Operation (Self::*)(), std::uint64_t> shares[]{{&Self::open_or_close, 12},
                                                                              {&Self::use_descriptor, 28},
                                                                              {&Self::whole_file, 12},
                                                                              {&Self::truncate, 4},
                                                                              {&Self::make, 6},
                                                                              {&Self::remove, 7},
                                                                              {&Self::rename_or_link, 8},
                                                                              {&Self::change_times, 4},
                                                                              {&Self::change_mode_or_owner, 5},
                                                                              {&Self::change_xattr, 3},
                                                                              {&Self::change_acl, 2},
                                                                              {&Self::look, 14}};
    while (true) {
        const auto& [choose, share] = dice_.pick(shares);
        if (dice_.between(1, 28) <= share) return (this->*choose)();
    }
}

std::string OperationChooser::name() {
    if (dice_.one_in(100)) return std::string(256, 'x');
    if (!dice_.one_in(6)) return std::string(1, static_cast<char>(dice_.between('a', 'h')));
    return dice_.one_of<std::string>({"A", " ", "...", "-\n\\*", "\xff\xfe", "\x01", "é", std::string(255, 'x')});
}

std::string OperationChooser::directory() {
    fs::path path = model_.root;
    for (int depth = 0; depth < 3 && !dice_.one_in(3); ++depth) {
        std::vector<fs::path> children = children_of(path);
        std::erase_if(children, [](const fs::path& child) { return !S_ISDIR(status_of(child).st_mode); });
        if (!children.empty()) path = dice_.pick(children);
    }
    return path == model_.root ? "" : path.lexically_relative(model_.root).string() + "/";
}

std::string OperationChooser::new_path() {
    const std::string parent = dice_.one_in(20) ? old_path() + "/" : directory();
    return parent + name();
}

std::string OperationChooser::old_path(fs::file_type preferred) {
    const std::string parent = directory();
    std::vector<fs::path> children = children_of(model_.root / parent);
    if (preferred != fs::file_type::none && !dice_.one_in(5)) {
        std::erase_if(children, [&](const fs::path& child) { return symlink_status(child).type() != preferred; });
    }
    return parent + (children.empty() || dice_.one_in(15) ? name() : dice_.pick(children).filename().string());
}

std::optional<std::size_t> OperationChooser::open_slot() {
    const std::size_t slot = dice_.between(0, model_.descriptors.size() - 1);
    return model_.descriptors.at(slot) < 0 ? std::nullopt : std::optional(slot);
}

template <class ByPath, class ByDescriptor>
Operation OperationChooser::either_way(const std::string& kind, ByPath by_path, ByDescriptor by_descriptor) {
    const auto slot = open_slot();
    if (!slot || !dice_.one_in(2)) return at(kind, old_path(), by_path);
    return through("f" + kind, *slot, [=, owner = owner_of(model_.descriptors.at(*slot))](int file) {
        // The kernel refuses a new owner by itself, until it has had a reason to ask for the attributes.
        if (owner != 0 && static_cast<uid_t>(setfsuid(-1)) == owner) owner_of(file);
        return by_descriptor(file);
    });
}

// Most files stay small enough for a pack, and some cross that limit in either direction.
std::uint64_t OperationChooser::length() {
    if (dice_.one_in(12)) return dice_.between(200 * KiB, 700 * KiB);
    return dice_.one_in(4) ? 4 * KiB * dice_.between(0, 4) : dice_.skewed(0, 40 * KiB);
}

std::uint64_t OperationChooser::offset(std::size_t slot) {
    const std::uint64_t size = lseek(model_.descriptors.at(slot), 0, SEEK_END);
    if (dice_.one_in(40)) return dice_.between(0, 3 * MiB);
    return dice_.one_of<std::uint64_t>({0, size, dice_.between(0, size), dice_.between(0, size + (8 * KiB))});
}

// POSIX leaves open whether a write clears the setgid bit of a file that its group may not run, and kernels differ.
// So no mode or ACL makes such a file.
mode_t OperationChooser::mode() {
    const mode_t bits = dice_.one_in(3) ? dice_.between(0, 07777) : dice_.one_of<mode_t>({0777, 0777, 0755, 0666});
    return (bits & S_ISGID) != 0 ? bits | S_IXGRP : bits;
}

Operation OperationChooser::open_or_close() {
    const std::size_t slot = dice_.between(0, model_.descriptors.size() - 1);
    if (model_.descriptors.at(slot) < 0) return open(slot);
    if (dice_.one_in(2)) return through("fstat", slot, describe_descriptor);
    return {fmt::format("close #{}", slot), [=](Place& place) { return unlock_and_close(place.descriptors.at(slot)); }};
}

Operation OperationChooser::open(std::size_t slot) {
    int flags = dice_.one_of({O_RDONLY, O_WRONLY, O_RDWR, O_RDWR, O_RDWR});
    for (const auto& [flag, odds] : {std::pair{O_CREAT, 2},
                                     {O_TRUNC, 6},
                                     {O_APPEND, 6},
                                     {O_NOFOLLOW, 6},
                                     {O_NONBLOCK, 10},
                                     {O_SYNC, 20},
                                     {O_DSYNC, 20}}) {
        if (dice_.one_in(odds)) flags |= flag;
    }
    const bool creates = (flags & O_CREAT) != 0;
    if (dice_.one_in(creates ? 3 : 15)) flags |= creates ? O_EXCL : O_DIRECTORY;
    const std::string path = creates ? new_path() : old_path(fs::file_type::regular);
    if (is_unsafe_to_open(model_.root / path)) return look();
    const mode_t rights = mode();
    return {fmt::format("open flags={:o} mode={:o} {} as #{}", flags, rights, shown(path), slot), [=](Place& place) {
                int& descriptor = place.descriptors.at(slot);
                descriptor = ::open((place.root / path).c_str(), flags | O_CLOEXEC, rights);
                if (descriptor < 0) return outcome_of(descriptor);
                std::string outcome = describe_descriptor(descriptor);
                if (fs::is_directory(place.root / path)) close(std::exchange(descriptor, -1));
                return outcome;
            }};
}

Operation OperationChooser::use_descriptor() {
    const auto slot = open_slot();
    if (!slot) return open_or_close();
    if (dice_.one_in(20)) return through("fsync", *slot, [](int file) { return outcome_of(fsync(file)); });
    if (dice_.one_in(20)) return through("seek", *slot, describe_sparse_contents);
    using Self = OperationChooser;
    const auto choose = dice_.one_of(
        {&Self::read, &Self::read, &Self::write, &Self::write, &Self::write, &Self::map, &Self::allocate, &Self::lock});
    return (this->*choose)(*slot);
}

Operation OperationChooser::read(std::size_t slot) {
    const off_t from = offset(slot);
    const std::size_t size = length();
    return through(fmt::format("read {} at {}", size, from), slot, [=](int file) {
        std::string bytes(size, '\0');
        const ssize_t count = pread(file, bytes.data(), size, from);
        return count < 0 ? outcome_of(count) : "ok " + digest_of(bytes.substr(0, count));
    });
}

Operation OperationChooser::write(std::size_t slot) {
    const off_t from = offset(slot);
    const std::size_t size = length();
    const std::string bytes = random_bytes(size, dice_.roll());
    if ((fcntl(model_.descriptors.at(slot), F_GETFL) & O_APPEND) != 0) {
        return through(fmt::format("append {}", size), slot,
                       [=](int file) { return count_of(::write(file, bytes.data(), size)); });
    }
    return through(fmt::format("write {} at {}", size, from), slot,
                   [=](int file) { return count_of(pwrite(file, bytes.data(), size, from)); });
}

Operation OperationChooser::map(std::size_t slot) {
    const bool shared = may_map_shared_ && dice_.one_in(2);
    const std::uint64_t place = dice_.roll();
    const std::string bytes = random_bytes(dice_.skewed(1, 16 * KiB), place);
    return through(shared ? "mmap-shared" : "mmap-private", slot, [=](int file) {
        const off_t size = lseek(file, 0, SEEK_END);
        void* const address = mmap(nullptr, size, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE, file, 0);
        if (address == MAP_FAILED) return outcome_of(-1);
        const ScopeExit unmap([&] { munmap(address, size); });
        char* const memory = static_cast<char*>(address);
        const std::string before = digest_of({memory, memory + size});
        bytes.copy(memory + (place % size), size - (place % size));
        return outcome_of(msync(address, size, MS_SYNC)) + " " + before;
    });
}

Operation OperationChooser::allocate(std::size_t slot) {
    const auto [kind, how] = dice_.one_of<std::pair<const char*, int>>(
        {{"fallocate", 0}, {"reserve", FALLOC_FL_KEEP_SIZE}, {"punch", FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE}});
    const off_t from = offset(slot);
    const off_t size = length();
    const off_t old_size = lseek(model_.descriptors.at(slot), 0, SEEK_END);
    const bool changes_bytes = how == 0 ? from + size > old_size : (how & FALLOC_FL_PUNCH_HOLE) != 0 && from < old_size;
    return through(fmt::format("{} {} at {}", kind, size, from), slot, [=](int file) {
        if (fallocate(file, how, from, size) < 0) return outcome_of(-1);
        // Local file systems differ in whether one that changes no byte moves the mtime.
        return changes_bytes ? "ok" : touch_as_root(file);
    });
}

// Locks of open files and not of processes: to two mounts, one process is two owners.
Operation OperationChooser::lock(std::size_t slot) {
    if (dice_.one_in(3)) {
        const int how = dice_.one_of({LOCK_SH, LOCK_EX, LOCK_UN});
        // What a failed conversion leaves behind is not specified.
        return through(fmt::format("flock {}", how), slot, [=](int file) {
            return outcome_of(flock(file, LOCK_UN) < 0 ? -1 : flock(file, how | LOCK_NB));
        });
    }
    const bool only_asks = dice_.one_in(3);
    const struct flock wanted{
        .l_type = dice_.one_of<short>({F_RDLCK, F_WRLCK, only_asks ? short{F_WRLCK} : short{F_UNLCK}}),
        .l_start = static_cast<off_t>(dice_.between(0, 10)),
        .l_len = static_cast<off_t>(dice_.between(0, 6))};
    const std::string text =
        fmt::format("{} type={} {} at {}", only_asks ? "getlk" : "setlk", wanted.l_type, wanted.l_len, wanted.l_start);
    return through(text, slot, [=](int file) {
        struct flock range = wanted;
        const std::string outcome = outcome_of(fcntl(file, only_asks ? F_OFD_GETLK : F_OFD_SETLK, &range));
        return outcome + (range.l_type == F_UNLCK ? " free" : " locked");
    });
}

Operation OperationChooser::whole_file() {
    const bool writes = dice_.one_in(2);
    const std::string path = writes ? new_path() : old_path(fs::file_type::regular);
    if (is_unsafe_to_open(model_.root / path)) return look();
    if (!writes) return at("read-whole", path, describe_contents);
    const std::size_t size = length();
    const std::string bytes = random_bytes(size, dice_.roll());
    return at(fmt::format("write-whole {}", size), path, [=](const char* file) {
        const int descriptor = creat(file, 0666);
        if (descriptor < 0) return outcome_of(descriptor);
        const std::string written = count_of(::write(descriptor, bytes.data(), size));
        return written + " " + outcome_of(close(descriptor));
    });
}

Operation OperationChooser::truncate() {
    const off_t size = length();
    return either_way(
        fmt::format("truncate {}", size), [=](const char* path) { return outcome_of(::truncate(path, size)); },
        [=](int file) { return outcome_of(ftruncate(file, size)); });
}

Operation OperationChooser::make() {
    const std::string path = new_path();
    const mode_t rights = mode();
    if (dice_.one_in(2)) {
        return at(fmt::format("mkdir {:o}", rights), path,
                  [=](const char* at) { return outcome_of(mkdir(at, rights)); });
    }
    if (dice_.one_in(2)) {
        const std::string target = dice_.one_in(2) ? name() : old_path();
        return at("symlink to " + shown(target), path,
                  [=](const char* at) { return outcome_of(symlink(target.c_str(), at)); });
    }
    const mode_t kind = dice_.one_of<mode_t>({S_IFREG, S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK});
    constexpr unsigned unassigned_major = 60;
    const dev_t device = makedev(unassigned_major, dice_.skewed(0, 0xfffff));
    return at(fmt::format("mknod {:o}", kind | rights), path,
              [=](const char* at) { return outcome_of(mknod(at, kind | rights, device)); });
}

Operation OperationChooser::remove() {
    if (!dice_.one_in(4)) return at("unlink", old_path(), [](const char* path) { return outcome_of(unlink(path)); });
    return at("rmdir", old_path(fs::file_type::directory), [](const char* path) { return outcome_of(rmdir(path)); });
}

Operation OperationChooser::rename_or_link() {
    const std::string from = old_path();
    const auto [kind, flags] =
        dice_.one_of<std::pair<std::string_view, unsigned>>({{"link", 0},
                                                             {"rename", 0},
                                                             {"rename", 0},
                                                             {"rename-noreplace", RENAME_NOREPLACE},
                                                             {"exchange", RENAME_EXCHANGE}});
    const std::string to = flags == RENAME_EXCHANGE ? old_path() : new_path();
    return {fmt::format("{} {} to {}", kind, shown(from), shown(to)), [=](Place& place) {
                const fs::path source = place.root / from;
                const fs::path target = place.root / to;
                return outcome_of(kind == "link"
                                      ? link(source.c_str(), target.c_str())
                                      : renameat2(AT_FDCWD, source.c_str(), AT_FDCWD, target.c_str(), flags));
            }};
}

Operation OperationChooser::change_mode_or_owner() {
    if (dice_.one_in(2)) {
        const mode_t rights = mode();
        return either_way(
            fmt::format("chmod {:o}", rights), [=](const char* path) { return outcome_of(chmod(path, rights)); },
            [=](int file) { return outcome_of(fchmod(file, rights)); });
    }
    const uid_t user = dice_.one_in(4) ? -1 : dice_.pick(ids);
    const gid_t group = dice_.one_in(4) ? -1 : dice_.pick(ids);
    return either_way(
        fmt::format("chown {}:{}", user, group),
        [=](const char* path) { return outcome_of(lchown(path, user, group)); },
        [=](int file) { return outcome_of(fchown(file, user, group)); });
}

// Reads move the access time on a local disk, so it is compared only here.
Operation OperationChooser::change_times() {
    std::array<timespec, 2> times{};
    for (timespec& time : times) {
        time.tv_sec = static_cast<time_t>(dice_.between(0, 2 * latest_chosen_time)) - latest_chosen_time;
        time.tv_nsec = dice_.one_in(4) ? dice_.one_of({UTIME_NOW, UTIME_OMIT}) : dice_.between(0, 999'999'999);
    }
    const auto accessed = [=](const struct stat& status) {
        return times[0].tv_nsec == UTIME_OMIT ? "ok" : "ok accessed=" + describe_time(status.st_atim);
    };
    return either_way(
        fmt::format("utimens {} {}", describe_time(times[0]), describe_time(times[1])),
        [=](const char* path) {
            struct stat status{};
            const bool failed =
                utimensat(AT_FDCWD, path, times.data(), AT_SYMLINK_NOFOLLOW) < 0 || lstat(path, &status) < 0;
            return failed ? outcome_of(-1) : accessed(status);
        },
        [=](int file) {
            struct stat status{};
            return futimens(file, times.data()) < 0 || fstat(file, &status) < 0 ? outcome_of(-1) : accessed(status);
        });
}

// Few and short, since ext4 has one block for those of a file.
Operation OperationChooser::change_xattr() {
    const char* const key = dice_.one_of({"user.a", "user.a", "user.\xff b", "user.c"});
    if (dice_.one_in(3)) {
        return either_way(
            "removexattr " + shown(key), [=](const char* path) { return outcome_of(lremovexattr(path, key)); },
            [=](int file) { return outcome_of(fremovexattr(file, key)); });
    }
    const std::size_t size = dice_.skewed(0, 500);
    const std::string value = random_bytes(size, dice_.roll());
    const int flags = dice_.one_of<int>({0, 0, XATTR_CREATE, XATTR_REPLACE});
    return either_way(
        fmt::format("setxattr {} size={} flags={}", shown(key), size, flags),
        [=](const char* path) { return outcome_of(lsetxattr(path, key, value.data(), size, flags)); },
        [=](int file) { return outcome_of(fsetxattr(file, key, value.data(), size, flags)); });
}

Operation OperationChooser::change_acl() {
    const bool is_default = dice_.one_in(2);
    const char* const key = is_default ? "system.posix_acl_default" : "system.posix_acl_access";
    const std::string path = old_path(is_default ? fs::file_type::directory : fs::file_type::none);
    if (dice_.one_in(5)) {
        return at(fmt::format("removeacl {}", key), path,
                  [=](const char* at) { return outcome_of(removexattr(at, key)); });
    }
    const bool extended = !dice_.one_in(4);
    std::string text = fmt::format("setacl {}", key);
    std::string value;
    append_bytes(value, posix_acl_xattr_header{POSIX_ACL_XATTR_VERSION});
    for (const std::uint16_t tag : {ACL_USER_OBJ, ACL_USER, ACL_GROUP_OBJ, ACL_GROUP, ACL_MASK, ACL_OTHER}) {
        const bool named = tag == ACL_USER || tag == ACL_GROUP;
        if (!extended && (named || tag == ACL_MASK)) continue;
        posix_acl_xattr_entry entry{tag, dice_.one_of<std::uint16_t>({0, 1, 2, 4, 5, 6, 7, 7, 7}),
                                    named ? dice_.pick(ids) : static_cast<unsigned>(ACL_UNDEFINED_ID)};
        if (tag == (extended ? ACL_MASK : ACL_GROUP_OBJ)) entry.e_perm |= ACL_EXECUTE;
        append_bytes(value, entry);
        text += fmt::format(" {}:{}:{}", tag, static_cast<int>(entry.e_id), entry.e_perm);
    }
    return at(text, path, [=](const char* at) { return outcome_of(setxattr(at, key, value.data(), value.size(), 0)); });
}

Operation OperationChooser::look() {
    if (dice_.one_in(4)) return at("list", dice_.one_in(5) ? old_path() : directory(), describe_listing);
    if (dice_.one_in(8)) return at("readlink", old_path(fs::file_type::symlink), describe_link);
    if (dice_.one_in(4)) return at("inspect", old_path(), describe_file);
    return either_way(
        "stat",
        [](const char* path) {
            struct stat status{};
            return stat(path, &status) < 0 ? outcome_of(-1) : describe_status(status);
        },
        describe_descriptor);
}

}  // namespace gabion::test
