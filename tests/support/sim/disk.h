#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/runtime/disk.h"
#include "tests/support/sim/device.h"
#include "tests/support/sim/file_image.h"
#include "tests/support/sim/memory_store.h"

// The fault model of a disk.
//
// Always:
// - An operation takes effect when it ends, and those that overlap end in any order. Cancelling one does not stop it.
// - A sync covers only the writes that had ended when it began.
// - When the process is killed, each operation under way takes effect or does not, and none makes anything durable.
//   Unsynced writes stay visible, and stay unsynced.
// - When power is lost, each 512-byte sector of an unsynced write keeps its old bytes, takes those of any unsynced
//   write to it, or turns to garbage, even if the write would not have changed it. A file that grew may be cut back
//   as far as its synced size. Names removed since the last creation in their folder may come back.
// - Unaligned I/O is a bug, and fails an assertion.
//
// When a test asks: a full disk, flipped bits, a misdirected write, a file truncated or deleted behind the server's
// back, a sync that fails once and loses its pages, and (through `device`) slowness, I/O errors and a hang.
//
// Never: a sync that succeeds and lies, or damage inside the Store.
namespace gabion::sim {

enum class Crash : std::uint8_t {
    kill,        ///< The machine stays up: ports close and connections are reset.
    power_loss,  ///< The machine falls silent until the restart, and its disk tears what was not synced.
};

class SimDisk final : public Disk {
public:
    explicit SimDisk(Process& process) : device_(process) {}

    Task<Result<std::shared_ptr<DiskFile>>> open(std::string name, Opening opening) override;
    Task<Result<>> remove(std::string name) override;
    Task<Result<std::vector<std::string>>> list(std::string folder) override;
    Task<Result<DiskSpace>> space() override;
    Task<Result<std::unique_ptr<Store>>> open_store(Opening opening) override;
    [[nodiscard]] std::string path() const override;

    // The rest is for tests, and acts at once.

    Device& device() { return device_; }

    /// As `list`. The folder "" holds the names that have none.
    [[nodiscard]] std::vector<std::string> names_in(const std::string& folder) const;

    /// To look at a file or damage it. It must exist.
    FileImage& image(const std::string& name) { return *files_.at(name); }
    void delete_file(const std::string& name) { files_.erase(name); }

    /// Empties the disk of a process that is down.
    void wipe();

    /// Gives the disk of a process that is down the contents of another, as from a backup.
    void copy_from(const SimDisk& other);

    /// Beyond this, creating a file or writing to a new block fails with Errc::no_space.
    void set_capacity(std::uint64_t bytes) { capacity_ = bytes; }
    [[nodiscard]] std::uint64_t used_bytes() const;

    /// The next sync, or write with Sync::now, fails and loses its file's unsynced writes. Later ones succeed.
    void fail_next_sync() { fail_next_sync_ = true; }

    /// The next write to a file whose name starts with `prefix` reports success, but lands elsewhere in that file.
    void misdirect_next_write(std::string prefix) { misdirected_prefix_ = std::move(prefix); }

    /// Ends every fault that is still going on or waiting to strike. Damage that has been done stays.
    void end_faults();

    static constexpr std::uint64_t default_capacity = 64 * GiB;

private:
    friend class Process;
    class File;

    struct Removed {
        std::string name;
        std::shared_ptr<FileImage> image;
    };

    void crash(Crash how);
    Result<> create(const std::string& name);
    Result<> write(const std::string& name, FileImage& image, std::uint64_t offset, ByteView data, Sync sync);
    Result<> check_sync(const std::string& name, FileImage& image);
    Result<> check_room(const std::string& name, std::uint64_t bytes) const;

    Device device_;
    std::map<std::string, std::shared_ptr<FileImage>> files_;
    std::vector<Removed> removed_;  ///< Those whose folder has not been synced since.
    std::shared_ptr<StoreImage> store_;
    std::uint64_t capacity_ = default_capacity;
    bool fail_next_sync_ = false;
    std::optional<std::string> misdirected_prefix_;
};

}  // namespace gabion::sim
