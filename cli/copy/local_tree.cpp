#include <array>
#include <cstdio>

#include "cli/copy/tree.h"
#include "common/base/buffer.h"
#include "common/config/text_file.h"

namespace gabion::cli {
namespace {

Result<> checked(int status, std::string_view verb, const std::string& path) {
    if (status != 0) return cannot(verb, path);
    return {};
}

/// Whoever holds the descriptor would go on using the old file if it were replaced.
bool names_a_descriptor(std::string_view path) {
    return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
}

Node::Kind kind_of(std::string_view path, mode_t mode) {
    if (S_ISREG(mode)) return names_a_descriptor(path) ? Node::Kind::stream : Node::Kind::file;
    if (S_ISDIR(mode)) return Node::Kind::directory;
    if (S_ISFIFO(mode)) return Node::Kind::fifo;
    return S_ISLNK(mode) ? Node::Kind::symlink : Node::Kind::stream;
}

timespec to_timespec(std::optional<FileTime> time) {
    if (!time) return {0, UTIME_OMIT};
    const auto seconds = std::chrono::floor<std::chrono::seconds>(*time);
    return {seconds.time_since_epoch().count(), (*time - seconds).count()};
}

class LocalStream final : public Stream {
public:
    LocalStream(Descriptor file, std::string path, const Interruption& interruption)
        : file_(std::move(file)), path_(std::move(path)), interruption_(interruption) {}

    /// Fills `into` even from a pipe, since large writes are much cheaper for the cluster.
    Result<std::size_t> read(std::span<std::byte> into) override {
        std::size_t filled = 0;
        while (filled < into.size() && !ended_) {
            const std::size_t size = TRY(interruption_.read(file_.get(), into.subspan(filled), path_));
            ended_ = size == 0;
            filled += size;
        }
        return filled;
    }

    Result<> write(std::span<const std::byte> bytes) override {
        return config::write_all(file_.get(), text_of(bytes), path_);
    }

    Result<FileRange> find_data(std::uint64_t offset) override {
        const off_t data = ::lseek(file_.get(), static_cast<off_t>(offset), SEEK_DATA);
        if (data < 0 && errno != ENXIO) return cannot("seek in", path_);
        if (data < 0) return FileRange{TRY(seek(0, SEEK_END)), 0};
        const auto begin = static_cast<std::uint64_t>(data);
        return FileRange{begin, TRY(seek(begin, SEEK_HOLE)) - begin};
    }

    Result<> move_to(std::uint64_t offset) override {
        TRY(seek(offset, SEEK_SET));
        return {};
    }

    Result<> truncate(std::uint64_t size) override {
        return checked(::ftruncate(file_.get(), static_cast<off_t>(size)), "set the size of", path_);
    }

    Result<> sync() override { return checked(::fsync(file_.get()), "sync", path_); }
    Result<> close() override { return checked(::close(file_.release()), "close", path_); }

private:
    Result<std::uint64_t> seek(std::uint64_t offset, int whence) {
        const off_t position = ::lseek(file_.get(), static_cast<off_t>(offset), whence);
        if (position < 0) return cannot("seek in", path_);
        return static_cast<std::uint64_t>(position);
    }

    Descriptor file_;
    std::string path_;
    const Interruption& interruption_;
    bool ended_ = false;
};

class LocalTree final : public Tree {
public:
    explicit LocalTree(const Interruption& interruption) : interruption_(interruption) {}

    Result<Node> stat(const std::string& path, Symlink last) override {
        if (path == "-") return Node{.kind = Node::Kind::input};
        struct stat status{};
        const int flags = last == Symlink::itself ? AT_SYMLINK_NOFOLLOW : 0;
        TRY(checked(::fstatat(AT_FDCWD, path.c_str(), &status, flags), "find", path));
        const FileTime modified(std::chrono::seconds(status.st_mtim.tv_sec) +
                                std::chrono::nanoseconds(status.st_mtim.tv_nsec));
        Node node{kind_of(path, status.st_mode), status.st_mode & 07777U, static_cast<std::uint64_t>(status.st_size),
                  modified, status.st_blocks * S_BLKSIZE < status.st_size};
        if (status.st_nlink > 1) node.identity = {status.st_dev, status.st_ino};
        return node;
    }

    Result<std::vector<std::string>> list(const std::string& path) override {
        std::vector<std::string> names;
        std::error_code problem;
        for (std::filesystem::directory_iterator entry(path, problem), end; entry != end; entry.increment(problem)) {
            names.push_back(entry->path().filename());
        }
        if (problem) return cannot("list", path, problem.value());
        return names;
    }

    Result<std::string> read_link(const std::string& path) override {
        std::error_code problem;
        const std::filesystem::path target = std::filesystem::read_symlink(path, problem);
        if (problem) return cannot("read the link", path, problem.value());
        return target.native();
    }

    Result<std::unique_ptr<Stream>> open(const std::string& path, OpenMode mode) override {
        if (path == "-") {
            return std::make_unique<LocalStream>(Descriptor(::dup(STDIN_FILENO)), "standard input", interruption_);
        }
        int flags = mode == OpenMode::read ? O_RDONLY : O_WRONLY | O_APPEND;
        if (mode == OpenMode::create_new) flags = O_WRONLY | O_CREAT | O_EXCL;
        return std::make_unique<LocalStream>(TRY(open_path(path, flags)), path, interruption_);
    }

    Result<> make_directory(const std::string& path) override {
        return checked(::mkdir(path.c_str(), 0700), "create", path);
    }

    Result<> make_fifo(const std::string& path) override {
        return checked(::mkfifo(path.c_str(), 0600), "create", path);
    }

    Result<> link(const std::string& existing, const std::string& path) override {
        return checked(::linkat(AT_FDCWD, existing.c_str(), AT_FDCWD, path.c_str(), 0), "create", path);
    }

    Result<> symlink(const std::string& target, const std::string& path) override {
        return checked(::symlink(target.c_str(), path.c_str()), "create", path);
    }

    Result<> set_attributes(const std::string& path, std::optional<std::uint32_t> mode,
                            std::optional<FileTime> modified) override {
        if (mode) TRY(checked(::fchmodat(AT_FDCWD, path.c_str(), *mode, AT_SYMLINK_NOFOLLOW), "set the mode of", path));
        const std::array times{to_timespec(std::nullopt), to_timespec(modified)};
        return checked(::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set the time of", path);
    }

    Result<> rename(const std::string& from, const std::string& to) override {
        return checked(std::rename(from.c_str(), to.c_str()), "replace", to);
    }

    Result<> remove(const std::string& path) override { return checked(::unlink(path.c_str()), "remove", path); }

private:
    const Interruption& interruption_;
};

}  // namespace

std::unique_ptr<Tree> make_local_tree(const Interruption& interruption) {
    return std::make_unique<LocalTree>(interruption);
}

}  // namespace gabion::cli
