#include "tests/support/sim/disk.h"

#include <algorithm>
#include <cerrno>

#include "tests/support/sim/process.h"

namespace gabion::sim {
namespace {

std::string_view folder_of(std::string_view name) {
    const std::size_t slash = name.find('/');
    return slash == std::string_view::npos ? "" : name.substr(0, slash);
}

/// Performs an operation that yields a value. `effect` must own what it uses, as for Device::perform.
template <class T, class Effect>
Task<Result<T>> obtain(Device& device, Effect effect) {
    const auto value = std::make_shared<T>();
    CO_TRY(co_await device.perform([value, effect = std::move(effect)](bool /*cut_short*/) -> Result<> {
        *value = TRY(Result<T>(effect()));
        return {};
    }));
    co_return std::move(*value);
}

}  // namespace

class SimDisk::File final : public DiskFile {
public:
    File(SimDisk& disk, std::string name, std::shared_ptr<FileImage> image)
        : disk_(disk), name_(std::move(name)), image_(std::move(image)) {}

    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size) override {
        GABION_ASSERT(offset % block_size == 0 && size % block_size == 0);
        return obtain<Buffer>(disk_.device_, [file = *this, offset, size] {
            Buffer data = file.image_->read(offset, size);
            file.disk_.device_.record({.verb = "read", .subject = file.name_, .number = offset, .data = data.span()});
            return data;
        });
    }

    Task<Result<>> write(std::uint64_t offset, Buffer data, Sync sync) override {
        GABION_ASSERT(offset % block_size == 0 && data.size() % block_size == 0 && data.is_aligned());
        return disk_.device_.perform([file = *this, offset, data = std::move(data), sync](bool cut_short) {
            return file.disk_.write(file.name_, *file.image_, offset, data.span(), cut_short ? Sync::later : sync);
        });
    }

    Task<Result<>> punch(std::uint64_t offset, std::uint64_t size) override {
        GABION_ASSERT(offset % block_size == 0 && size % block_size == 0);
        return disk_.device_.perform([file = *this, offset, size](bool /*cut_short*/) {
            file.disk_.device_.record({.verb = "punch", .subject = file.name_, .number = offset});
            file.image_->punch(offset, size);
            return Result<>();
        });
    }

    Task<Result<>> sync() override {
        co_return co_await disk_.device_.perform([file = *this, mark = image_->mark()](bool cut_short) -> Result<> {
            if (cut_short) return {};
            file.disk_.device_.record({.verb = "sync", .subject = file.name_});
            TRY(file.disk_.check_sync(file.name_, *file.image_));
            file.image_->sync(mark);
            return {};
        });
    }

private:
    SimDisk& disk_;
    std::string name_;
    std::shared_ptr<FileImage> image_;
};

Task<Result<std::shared_ptr<DiskFile>>> SimDisk::open(std::string name, Opening opening) {
    using Opened = std::shared_ptr<DiskFile>;
    return obtain<Opened>(device_, [this, name = std::move(name), opening]() -> Result<Opened> {
        device_.record({.verb = opening == Opening::create ? "create" : "open", .subject = name});
        if (opening == Opening::create) TRY(create(name));
        const auto found = files_.find(name);
        if (found == files_.end()) return fail_errno(ENOENT, fmt::format("{}/{}", path(), name));
        return std::make_shared<File>(*this, name, found->second);
    });
}

Result<> SimDisk::create(const std::string& name) {
    if (!files_.contains(name)) {
        TRY(check_room(name, block_size));
        files_.emplace(name, std::make_shared<FileImage>());
    }
    std::erase_if(removed_, [&](const Removed& file) { return folder_of(file.name) == folder_of(name); });
    return {};
}

Task<Result<>> SimDisk::remove(std::string name) {
    return device_.perform([this, name = std::move(name)](bool /*cut_short*/) {
        device_.record({.verb = "remove", .subject = name});
        if (auto file = files_.extract(name)) removed_.push_back({name, std::move(file.mapped())});
        return Result<>();
    });
}

Task<Result<std::vector<std::string>>> SimDisk::list(std::string folder) {
    return obtain<std::vector<std::string>>(device_, [this, folder = std::move(folder)] {
        device_.record({.verb = "list", .subject = folder});
        return names_in(folder);
    });
}

Task<Result<DiskSpace>> SimDisk::space() {
    return obtain<DiskSpace>(device_, [this] {
        const std::uint64_t free_bytes = capacity_ - std::min(capacity_, used_bytes());
        device_.record({.verb = "measure", .subject = "space", .number = free_bytes});
        return DiskSpace{capacity_, free_bytes};
    });
}

Task<Result<std::unique_ptr<Store>>> SimDisk::open_store(Opening opening) {
    CO_TRY(co_await device_.perform([this, opening](bool /*cut_short*/) {
        device_.record({.verb = "open", .subject = "store"});
        if (!store_ && opening == Opening::create) store_ = std::make_shared<StoreImage>();
        return Result<>();
    }));
    if (!store_) co_return fail(Errc::not_found, "{} holds no store", path());
    if (store_->open) co_return fail(Errc::io_error, "{} is in use by another process", path());
    co_return std::make_unique<MemoryStore>(device_, store_);
}

std::string SimDisk::path() const { return "/disks/" + device_.process().name(); }

Result<> SimDisk::write(const std::string& name, FileImage& image, std::uint64_t offset, ByteView data, Sync sync) {
    const std::uint64_t blocks = image.size() / block_size;
    if (misdirected_prefix_ && name.starts_with(*misdirected_prefix_) && blocks > 1) {
        misdirected_prefix_.reset();
        const std::uint64_t meant = offset;
        offset = ((meant / block_size) + device_.dice().between(1, blocks - 1)) % blocks * block_size;
        device_.process().say(fmt::format("* a write to {} at {} lands at {}", name, meant, offset));
    }
    device_.record(
        {.verb = sync == Sync::now ? "write+sync" : "write", .subject = name, .number = offset, .data = data});
    TRY(check_room(name, image.growth(offset, data.size())));
    if (sync == Sync::later) {
        image.write(offset, data);
        return {};
    }
    TRY(check_sync(name, image));
    image.write_durably(offset, data);
    return {};
}

Result<> SimDisk::check_sync(const std::string& name, FileImage& image) {
    if (!std::exchange(fail_next_sync_, false)) return {};
    device_.process().say(fmt::format("* a sync of {} fails", name));
    image.drop_unsynced();
    return fail_errno(EIO, fmt::format("{}/{}", path(), name));
}

Result<> SimDisk::check_room(const std::string& name, std::uint64_t bytes) const {
    if (bytes == 0 || used_bytes() + bytes <= capacity_) return {};
    return fail_errno(ENOSPC, fmt::format("{}/{}", path(), name));
}

std::uint64_t SimDisk::used_bytes() const {
    std::uint64_t bytes = 0;
    for (const auto& [name, image] : files_) bytes += image->allocated_bytes();
    return bytes;
}

std::vector<std::string> SimDisk::names_in(const std::string& folder) const {
    std::vector<std::string> names;
    for (const auto& [name, image] : files_) {
        if (folder_of(name) == folder) names.push_back(name.substr(folder.empty() ? 0 : folder.size() + 1));
    }
    return names;
}

void SimDisk::crash(Crash how) {
    const bool the_store_outlived_the_crash = store_ && store_->open;
    GABION_ASSERT(!the_store_outlived_the_crash);
    device_.crash();
    if (how == Crash::kill) return;
    for (Removed& file : std::exchange(removed_, {})) {
        if (device_.dice().one_in(2)) files_.emplace(std::move(file.name), std::move(file.image));
    }
    for (const auto& [name, image] : files_) image->lose_power(device_.dice());
}

void SimDisk::wipe() {
    GABION_ASSERT(!device_.process().alive());
    device_.process().say("* its disk is wiped");
    files_.clear();
    removed_.clear();
    store_.reset();
}

void SimDisk::copy_from(const SimDisk& other) {
    wipe();
    for (const auto& [name, image] : other.files_) {
        files_[name] = std::make_shared<FileImage>();
        files_[name]->write_durably(0, image->read(0, image->size()).span());
    }
    store_ = std::make_shared<StoreImage>(*other.store_);
}

void SimDisk::end_faults() {
    capacity_ = default_capacity;
    fail_next_sync_ = false;
    misdirected_prefix_.reset();
    device_.set_latency(Device::healthy);
    device_.set_error_odds(0);
    device_.set_hung(false);
}

}  // namespace gabion::sim
