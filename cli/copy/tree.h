#pragma once

#include <gabion/client.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cli/support/interruption.h"

namespace gabion::cli {

struct Node {
    enum class Kind : std::uint8_t {
        file,
        directory,
        symlink,
        fifo,
        stream,  ///< A device, a socket or an open descriptor.
        input,   ///< Standard input, which has no name to give its copy.
    };

    Kind kind = Kind::file;
    std::uint32_t mode = 0;
    std::uint64_t size = 0;
    FileTime modified;
    bool sparse = false;
    /// The device and the inode, if it has other names.
    std::optional<std::pair<std::uint64_t, std::uint64_t>> identity;

    /// Named by the user, one of these is read or written, where below a directory it would be made anew or skipped.
    [[nodiscard]] bool flows() const { return kind == Kind::fifo || kind == Kind::stream; }
};

/// A file that is read, or written, once from start to end.
class Stream {
public:
    virtual ~Stream() = default;

    /// Fills `into`, except at the end.
    virtual Result<std::size_t> read(std::span<std::byte> into) = 0;
    virtual Result<> write(std::span<const std::byte> bytes) = 0;

    /// The first run of data at or after `offset`. If there is none, it is empty and at the end of the file.
    virtual Result<FileRange> find_data(std::uint64_t offset) = 0;
    /// Sets where the next read or write is, which is not known after `find_data`.
    virtual Result<> move_to(std::uint64_t offset) = 0;
    virtual Result<> truncate(std::uint64_t size) = 0;

    virtual Result<> sync() = 0;
    virtual Result<> close() = 0;
};

/// Either end of a copy: the cluster, or this machine. Thread-safe. The calls mean what Client's do.
class Tree {
public:
    virtual ~Tree() = default;

    virtual Result<Node> stat(const std::string& path, Symlink last) = 0;
    virtual Result<std::vector<std::string>> list(const std::string& path) = 0;
    virtual Result<std::string> read_link(const std::string& path) = 0;

    /// What these create is private to its owner until `set_attributes`.
    virtual Result<std::unique_ptr<Stream>> open(const std::string& path, OpenMode mode) = 0;
    virtual Result<> make_directory(const std::string& path) = 0;
    virtual Result<> make_fifo(const std::string& path) = 0;

    virtual Result<> link(const std::string& existing, const std::string& path) = 0;
    virtual Result<> symlink(const std::string& target, const std::string& path) = 0;
    /// Sets the mode and the time of modification, of a link itself. A link has no mode.
    virtual Result<> set_attributes(const std::string& path, std::optional<std::uint32_t> mode,
                                    std::optional<FileTime> modified) = 0;
    virtual Result<> rename(const std::string& from, const std::string& to) = 0;
    virtual Result<> remove(const std::string& path) = 0;
};

std::unique_ptr<Tree> make_cluster_tree(const Client& client);

/// The path "-" is standard input.
std::unique_ptr<Tree> make_local_tree(const Interruption& interruption);

}  // namespace gabion::cli
