#include "cli/copy/copy.h"

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <thread>

#include "cli/copy/progress.h"
#include "cli/support/paths.h"
#include "common/base/buffer.h"
#include "common/base/scope_exit.h"
#include "common/wire/files.h"

namespace gabion::cli {
namespace {

using Kind = Node::Kind;

/// Enough to hide the round trips of small files, and to share the masters' commits among them.
constexpr std::size_t max_workers = 16;
constexpr std::size_t piece_size = 1 * MiB;

struct Item {
    std::string source;
    std::string target;
    const Item* parent = nullptr;  ///< None for a source that the user named.
    Node node;
    std::vector<std::string> children;
    bool failed = false;
    bool fresh = false;              ///< A directory that this copy made, so that it holds nothing to replace.
    const Item* original = nullptr;  ///< Another name of the same file, whose copy this is to be a link to.
};

/// The items at one depth of the trees.
using Level = std::vector<Item>;

/// The whole of the sources is listed first. That gives the bar its total, and ends a copy of a tree into itself
/// through a mount.
class Copier {
public:
    Copier(Tree& from, Tree& to, const Interruption& interruption)
        : from_(from), to_(to), interruption_(interruption) {}

    Result<> run(Level top) {
        std::deque<Level> levels;
        for (Level level = std::move(top); !level.empty(); level = below(levels.back())) {
            for_each(levels.emplace_back(std::move(level)), &Copier::inspect);
        }
        pair_links(levels);
        for (Level& level : levels) for_each(level, &Copier::copy_original);
        for (Level& level : levels) for_each(level, &Copier::copy_other_name);
        // Last, since filling a directory changes its time and may need rights that its mode lacks.
        for (; !levels.empty(); levels.pop_back()) for_each(levels.back(), &Copier::finish_directory);
        return progress_.outcome();
    }

private:
    static Level below(Level& level) {
        Level next;
        for (Item& item : level) {
            for (const std::string& name : std::exchange(item.children, {})) {
                next.push_back({join(item.source, name), join(item.target, name), &item});
            }
        }
        return next;
    }

    /// Only within one source. Two sources may have the same target, and the link would then be to the wrong file.
    static void pair_links(std::deque<Level>& levels) {
        std::map<std::pair<const Item*, decltype(Node::identity)>, const Item*> originals;
        for (Level& level : levels) {
            for (Item& item : level) {
                if (item.failed || !item.node.identity || item.node.kind == Kind::directory) continue;
                const Item* source = &item;
                while (source->parent != nullptr) source = source->parent;
                const auto [first, is_first] = originals.try_emplace({source, item.node.identity}, &item);
                if (!is_first) item.original = first->second;
            }
        }
    }

    void for_each(Level& level, Result<> (Copier::*step)(Item&)) {
        std::atomic<std::size_t> next = 0;
        const auto work = [&] {
            for (std::size_t index = next++; index < level.size() && progress_.note(interruption_.check());
                 index = next++) {
                Item& item = level[index];
                item.failed = item.failed || (item.parent != nullptr && item.parent->failed);
                if (item.failed) continue;
                const Result<> result = std::invoke(step, this, item);
                item.failed = !result;
                progress_.note(result);
            }
        };
        std::vector<std::jthread> workers;
        while (workers.size() + 1 < std::min(level.size(), max_workers)) workers.emplace_back(work);
        work();
    }

    Result<> inspect(Item& item) {
        const bool named = item.parent == nullptr;
        item.node = TRY(from_.stat(item.source, named ? Symlink::follow : Symlink::itself));
        if (named && item.node.flows()) item.node.kind = Kind::stream;
        if (named) item.target = TRY(through_links(item.target));
        if (item.node.kind == Kind::directory) {
            item.children = TRY(from_.list(item.source));
            return {};
        }
        if (item.node.kind == Kind::stream && !named) {
            return fail(Errc::unsupported, "{}: skipped, as it is a socket or a device", item.source);
        }
        if (item.target.ends_with('/')) return fail(Errc::not_directory, "{}: not a directory", item.target);
        progress_.expect_file(item.node.kind == Kind::file ? item.node.size : 0);
        return {};
    }

    /// What a target that the user named leads to. Below it, links are replaced and never followed.
    Result<std::string> through_links(std::string path) {
        const std::optional<Node> end = TRY(existing(path, Symlink::follow));
        if (!end || end->flows()) return path;
        while (TRY(to_.stat(path, Symlink::itself)).kind == Kind::symlink) {
            const std::string link = TRY(to_.read_link(path));
            path = link.starts_with('/') ? link : beside(path, link);
        }
        return path;
    }

    Result<std::optional<Node>> existing(const std::string& path, Symlink last) {
        const Result<Node> node = to_.stat(path, last);
        if (failed_with(node, Errc::not_found)) return std::nullopt;
        return TRY(node);
    }

    Result<> copy_original(Item& item) { return item.original == nullptr ? copy(item) : Result<>(); }
    Result<> copy_other_name(Item& item) { return item.original == nullptr ? Result<>() : copy(item); }

    Result<> copy(Item& item) {
        const bool named = item.parent == nullptr;
        std::optional<Node> old;
        if (named) old = TRY(existing(item.target, Symlink::follow));
        if (!named && !item.parent->fresh) old = TRY(existing(item.target, Symlink::itself));

        if (old && (old->kind == Kind::directory) != (item.node.kind == Kind::directory)) {
            return fail(Errc::exists, "cannot replace {} with {}: only one of them is a directory", item.target,
                        item.source);
        }
        if (item.node.kind == Kind::directory) {
            item.fresh = !old;
            return old ? Result<>() : to_.make_directory(item.target);
        }
        TRY(named && old && old->flows() ? pour(item) : place(item, old));
        progress_.copied(0, 1);
        return {};
    }

    /// Into a pipe or a device, which must stay what it is.
    Result<> pour(const Item& item) {
        const auto input = TRY(from_.open(item.source, OpenMode::read));
        const auto output = TRY(to_.open(item.target, OpenMode::write));
        TRY(pump(*input, *output));
        return output->close();
    }

    /// Makes what is no directory, and leaves nothing behind if that fails.
    Result<> place(const Item& item, const std::optional<Node>& old) {
        const std::string draft = old ? beside(item.target, scratch_name()) : item.target;
        bool unfinished = false;
        const ScopeExit clean_up([&] {
            if (unfinished) std::ignore = to_.remove(draft);
        });
        // Where a link cannot be made, as on a file system that has none, the name gets a copy of its own.
        if (item.original != nullptr && !item.original->failed && to_.link(item.original->target, draft)) {
            unfinished = true;
            if (item.node.kind == Kind::file) progress_.copied(item.node.size, 0);
        } else if (item.node.kind == Kind::symlink || item.node.kind == Kind::fifo) {
            TRY(item.node.kind == Kind::fifo ? to_.make_fifo(draft)
                                             : to_.symlink(TRY(from_.read_link(item.source)), draft));
            unfinished = true;
            TRY(keep_attributes(item.node, draft, old));
        } else {
            const auto input = TRY(from_.open(item.source, OpenMode::read));
            const auto output = TRY(to_.open(draft, OpenMode::create_new));
            unfinished = true;
            TRY(item.node.kind == Kind::file && item.node.sparse ? pump_sparse(*input, *output)
                                                                 : pump(*input, *output));
            // While the file is open, the cluster takes these in the same write as its bytes.
            TRY(keep_attributes(item.node, draft, old));
            if (old) TRY(output->sync());
            TRY(output->close());
        }
        if (old) TRY(to_.rename(draft, item.target));
        unfinished = false;
        return {};
    }

    Result<> pump(Stream& input, Stream& output) {
        TRY(pump_up_to(input, output, max_file_size));
        return {};
    }

    /// Yields how much it copied, which is less than `limit` only at the end of the input.
    Result<std::uint64_t> pump_up_to(Stream& input, Stream& output, std::uint64_t limit) {
        const Buffer room = Buffer::allocate(std::min<std::uint64_t>(piece_size, limit));
        std::uint64_t done = 0;
        for (std::size_t size = room.size(); size == room.size() && done < limit; done += size) {
            TRY(interruption_.check());
            size = TRY(input.read(room.span().first(std::min<std::uint64_t>(room.size(), limit - done))));
            if (size > 0) TRY(output.write(room.span().first(size)));
            progress_.copied(size, 0);
        }
        return done;
    }

    Result<> pump_sparse(Stream& input, Stream& output) {
        for (std::uint64_t offset = 0;;) {
            const FileRange data = TRY(input.find_data(offset));
            progress_.copied(data.offset - std::min(offset, data.offset), 0);
            if (data.size == 0) return data.offset == offset ? Result<>() : output.truncate(data.offset);
            TRY(input.move_to(data.offset));
            TRY(output.move_to(data.offset));
            offset = data.offset + TRY(pump_up_to(input, output, data.size));
            // Files in /sys take no blocks, and are shorter than they claim.
            if (offset < data.offset + data.size) return {};
        }
    }

    Result<> keep_attributes(const Node& node, const std::string& path, const std::optional<Node>& old) {
        // The copy has another owner, whose rights a set-id bit would hand out.
        constexpr std::uint32_t without_set_id = 01777;
        if (node.kind == Kind::symlink) return to_.set_attributes(path, std::nullopt, node.modified);
        if (node.kind == Kind::file || node.kind == Kind::fifo)
            return to_.set_attributes(path, node.mode & without_set_id, node.modified);
        return to_.set_attributes(path, old && old->kind == Kind::file ? old->mode & without_set_id : 0644,
                                  std::nullopt);
    }

    Result<> finish_directory(Item& item) {
        if (item.node.kind != Kind::directory || last_name(item.target) == ".") return {};
        return to_.set_attributes(item.target, item.node.mode, item.node.modified);
    }

    Tree& from_;
    Tree& to_;
    const Interruption& interruption_;
    Progress progress_;
};

}  // namespace

Result<> copy_paths(Tree& from, std::span<const std::string> sources, Tree& to, const std::string& target,
                    const Interruption& interruption) {
    const Result<Node> found = to.stat(target, Symlink::follow);
    const bool into = !failed_with(found, Errc::not_found) && TRY(found).kind == Kind::directory;
    TRY(check_sources(sources, target, into));
    Level top;
    for (const std::string& source : sources) {
        if (const Result<Node> node = from.stat(source, Symlink::follow); into && node && node->kind == Kind::input) {
            return fail(Errc::is_directory, "{}: is a directory, and standard input needs a file's name", target);
        }
        top.push_back({source, into ? join(target, last_name(source)) : target});
    }
    return Copier(from, to, interruption).run(std::move(top));
}

}  // namespace gabion::cli
