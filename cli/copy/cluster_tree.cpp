#include "cli/copy/tree.h"

namespace gabion::cli {
namespace {

Node::Kind kind_of(FileType type) {
    if (type == FileType::file) return Node::Kind::file;
    if (type == FileType::directory) return Node::Kind::directory;
    if (type == FileType::symlink) return Node::Kind::symlink;
    return type == FileType::fifo ? Node::Kind::fifo : Node::Kind::stream;
}

class ClusterStream final : public Stream {
public:
    explicit ClusterStream(File file) : file_(std::move(file)) {}

    Result<std::size_t> read(std::span<std::byte> into) override {
        const std::size_t size = TRY(file_.read(offset_, into));
        offset_ += size;
        return size;
    }

    Result<> write(std::span<const std::byte> bytes) override {
        return file_.write(std::exchange(offset_, offset_ + bytes.size()), bytes);
    }

    Result<FileRange> find_data(std::uint64_t offset) override {
        const std::optional<std::uint64_t> begin = TRY(file_.next_data(offset));
        if (!begin) return FileRange{TRY(file_.size()), 0};
        return FileRange{*begin, TRY(file_.next_hole(*begin)).value_or(*begin) - *begin};
    }

    Result<> move_to(std::uint64_t offset) override {
        offset_ = offset;
        return {};
    }

    Result<> truncate(std::uint64_t size) override { return file_.truncate(size); }
    Result<> sync() override { return file_.sync(); }
    Result<> close() override { return file_.close(); }

private:
    File file_;
    std::uint64_t offset_ = 0;
};

class ClusterTree final : public Tree {
public:
    explicit ClusterTree(Client client) : client_(std::move(client)) {}

    Result<Node> stat(const std::string& path, Symlink last) override {
        const FileInfo info = TRY(client_.stat(path, last));
        Node node{kind_of(info.type), info.mode, info.size, info.modified, info.allocated < info.size};
        if (info.links > 1) node.identity = {0, info.inode};
        return node;
    }

    Result<std::vector<std::string>> list(const std::string& path) override {
        std::vector<std::string> names;
        for (DirectoryEntry& entry : TRY(client_.list(path))) names.push_back(std::move(entry.name));
        return names;
    }

    Result<std::string> read_link(const std::string& path) override { return client_.read_link(path); }

    Result<std::unique_ptr<Stream>> open(const std::string& path, OpenMode mode) override {
        return std::make_unique<ClusterStream>(TRY(client_.open(path, mode, 0600)));
    }

    Result<> make_directory(const std::string& path) override { return client_.make_directory(path, 0700); }
    Result<> make_fifo(const std::string& path) override { return client_.make_special(path, FileType::fifo, 0600); }

    Result<> link(const std::string& existing, const std::string& path) override {
        return client_.link(existing, path);
    }

    Result<> symlink(const std::string& target, const std::string& path) override {
        return client_.symlink(target, path);
    }

    Result<> set_attributes(const std::string& path, std::optional<std::uint32_t> mode,
                            std::optional<FileTime> modified) override {
        return client_.set_attributes(path, {.mode = mode, .modified = modified}, Symlink::itself);
    }

    Result<> rename(const std::string& from, const std::string& to) override { return client_.rename(from, to); }
    Result<> remove(const std::string& path) override { return client_.remove(path); }

private:
    Client client_;
};

}  // namespace

std::unique_ptr<Tree> make_cluster_tree(const Client& client) { return std::make_unique<ClusterTree>(client); }

}  // namespace gabion::cli
