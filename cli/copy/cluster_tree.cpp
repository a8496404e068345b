#include "cli/copy/tree.h"

namespace gabion::cli {
namespace {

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
        Node node{Node::Kind::file, info.mode, info.size, info.modified};
        if (info.type == FileType::directory) node.kind = Node::Kind::directory;
        if (info.type == FileType::symlink) node.kind = Node::Kind::symlink;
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
