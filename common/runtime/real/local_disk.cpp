#include "common/runtime/real/local_disk.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "common/runtime/real/descriptor.h"
#include "common/runtime/real/file_queue.h"
#include "common/store/rocks/rocks_store.h"

namespace gabion {
namespace {

namespace fs = std::filesystem;
using Kind = FileOperation::Kind;

class LocalFile final : public DiskFile {
public:
    LocalFile(EventLoop& loop, fs::path path, Descriptor file)
        : loop_(loop),
          queue_(loop.files()),
          path_(std::move(path)),
          // The last close of a removed file frees its blocks, which takes a while.
          file_(new Descriptor(std::move(file)),
                [&loop](Descriptor* unused) { loop.detach([closing = std::unique_ptr<Descriptor>(unused)] {}); }) {}

    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size) override {
        return perform<Buffer>(queue_, "read", transfer(Kind::read, offset, Buffer::allocate(size)), path_);
    }

    Task<Result<>> write(std::uint64_t offset, Buffer data, Sync sync) override {
        const Kind kind = sync == Sync::now ? Kind::synced_write : Kind::write;
        return perform<void>(queue_, "write", transfer(kind, offset, std::move(data)), path_);
    }

    Task<Result<>> punch(std::uint64_t offset, std::uint64_t size) override {
        return loop_.compute([file = file_, path = path_, offset, size]() -> Result<> {
            const int result = ::fallocate(file->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                           static_cast<off_t>(offset), static_cast<off_t>(size));
            if (result != 0 && errno != EOPNOTSUPP) return cannot("punch a hole in", path);
            return {};
        });
    }

    Task<Result<>> sync() override { return perform<void>(queue_, "sync", {Kind::sync, file_}, path_); }

private:
    [[nodiscard]] FileOperation transfer(Kind kind, std::uint64_t offset, Buffer data) const {
        GABION_ASSERT(offset % block_size == 0 && data.size() % block_size == 0 && data.is_aligned());
        return {kind, file_, offset, std::move(data)};
    }

    /// Static, since the file may be destroyed while its caller waits.
    template <class T>
    static Task<Result<T>> perform(FileQueue& queue, std::string_view verb, FileOperation operation, std::string path) {
        const FileOperation done = co_await queue.perform(std::move(operation));
        if (done.error != 0) co_return cannot(verb, path, done.error);
        if constexpr (std::is_void_v<T>) {
            co_return {};
        } else {
            co_return done.data.slice(0, done.transferred);
        }
    }

    EventLoop& loop_;
    FileQueue& queue_;
    std::string path_;
    std::shared_ptr<Descriptor> file_;
};

/// Makes a disk's folders, for several workers at once. None of them sees a folder before its name is durable.
class Folders {
public:
    explicit Folders(fs::path root) : root_(std::move(root)) {}

    Result<> make(const fs::path& folder) {
        const std::lock_guard lock(mutex_);
        TRY(make_missing(folder));
        // An earlier process may have died between making the folder and syncing it.
        if (folder != root_ && !synced_.contains(folder)) TRY(sync_name(folder));
        synced_.insert(folder);
        return {};
    }

private:
    static Result<> make_missing(const fs::path& folder) {
        if (folder.empty() || ::access(folder.c_str(), F_OK) == 0) return {};
        if (errno == ENOENT) TRY(make_missing(folder.parent_path()));
        if (::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) return cannot("create", folder);
        return sync_name(folder);
    }

    const fs::path root_;
    std::mutex mutex_;
    std::set<fs::path> synced_;
};

Result<Descriptor> open_direct(Folders& folders, const fs::path& path, Opening opening) {
    const bool create = opening == Opening::create;
    if (create) TRY(folders.make(path.parent_path()));
    Descriptor file = TRY(open_path(path, create ? O_RDWR | O_CREAT : O_RDWR));
    // EINVAL is a file system without direct I/O. The file then stays buffered.
    if (::fcntl(file.get(), F_SETFL, O_DIRECT) != 0 && errno != EINVAL) return cannot("open", path);
    if (create) TRY(sync_name(path));
    return file;
}

Result<std::vector<std::string>> list_folder(const fs::path& folder) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
        names.push_back(entry->path().filename());
    }
    if (error && error != std::errc::no_such_file_or_directory) return cannot("list", folder, error.value());
    std::ranges::sort(names);
    return names;
}

class LocalDisk final : public Disk {
public:
    LocalDisk(EventLoop& loop, fs::path directory)
        : loop_(loop), directory_(std::move(directory)), folders_(std::make_shared<Folders>(directory_)) {}

    Task<Result<std::shared_ptr<DiskFile>>> open(std::string name, Opening opening) override {
        const fs::path path = directory_ / name;
        Descriptor file = CO_TRY(co_await loop_.compute(
            [folders = folders_, path, opening] { return open_direct(*folders, path, opening); }));
        co_return std::make_shared<LocalFile>(loop_, path, std::move(file));
    }

    Task<Result<>> remove(std::string name) override {
        return loop_.compute([path = directory_ / name]() -> Result<> {
            if (::unlink(path.c_str()) != 0 && errno != ENOENT) return cannot("remove", path);
            return {};
        });
    }

    Task<Result<std::vector<std::string>>> list(std::string folder) override {
        return loop_.compute([path = directory_ / folder] { return list_folder(path); });
    }

    Task<Result<DiskSpace>> space() override {
        return loop_.compute([path = directory_]() -> Result<DiskSpace> {
            struct statvfs status{};
            if (::statvfs(path.c_str(), &status) != 0) return cannot("measure the free space of", path);
            return DiskSpace{status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize};
        });
    }

    Task<Result<std::unique_ptr<Store>>> open_store(Opening opening) override {
        const fs::path folder = directory_ / "store";
        if (opening == Opening::create) {
            CO_TRY(co_await loop_.compute([folders = folders_, folder] { return folders->make(folder); }));
        }
        co_return co_await open_rocks_store(loop_, folder, opening);
    }

    [[nodiscard]] std::string path() const override { return directory_; }

private:
    EventLoop& loop_;
    fs::path directory_;
    std::shared_ptr<Folders> folders_;
};

}  // namespace

std::unique_ptr<Disk> make_local_disk(EventLoop& loop, std::filesystem::path directory) {
    // Without a trailing slash, it equals the parent of the names in it.
    if (!directory.has_filename()) directory = directory.parent_path();
    return std::make_unique<LocalDisk>(loop, std::move(directory));
}

}  // namespace gabion
