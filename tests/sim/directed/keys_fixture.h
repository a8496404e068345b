#pragma once

#include <set>

#include "tests/sim/directed/fixture.h"

namespace gabion::sim {

using Methods = std::set<Method>;

inline Methods operator+(Methods left, const Methods& right) {
    left.insert(right.begin(), right.end());
    return left;
}

inline Methods for_clients() {
    using enum Method;
    return {get_usage, locate_file, begin_lease, renew_lease, end_lease,      apply_changes, apply_ahead, renew_cache,
            find_lock, make_way,    get_inode,   map_range,   list_directory, await_growth,  locate_chunk};
}

inline std::optional<Errc> code_of(const Outcome& outcome) {
    return outcome.error ? std::optional(outcome.error->code) : std::nullopt;
}

/// A cluster with /home/own and /home/other. Each has a file "large", and a file "small" in the same pack.
class KeyedCluster : public Directed {
protected:
    struct Tree {
        InodeId directory{};
        InodeId small{};
        InodeId large{};
    };

    void SetUp() override {
        start();
        home_ = make("home", InodeKind::directory);
        freed_ = make("freed", InodeKind::directory);
        run(0, core(0).remove_directory(root_inode, "freed", never));
        inside_.directory = own_ = make("own", InodeKind::directory, home_);
        outside_.directory = make("other", InodeKind::directory, home_);
        for (Tree* tree : {&outside_, &inside_}) tree->small = put(tree->directory, "small", small_text(*tree));
        put(outside_.directory, "next in the pack", "bytes");
        for (Tree* tree : {&outside_, &inside_}) tree->large = put(tree->directory, "large", noise(40 * KiB));
        world_.run_for(10s);
    }

    static std::string small_text(const Tree& tree) { return fmt::format("in {}", gabion::raw(tree.directory)); }

    Process& admit(const std::string& name, const std::string& directory, bool read_only) {
        Process& holder = world_.add_process(name);
        EXPECT_TRUE(must(administer(AddKey{name, Role::client, holder.key(), directory, read_only})));
        return holder;
    }

    void revoke(const Process& holder) { EXPECT_TRUE(must(administer(RevokeKey{holder.key()}))); }

    RawClient& speak_as(Process& holder) { return holder.keep(std::make_unique<RawClient>(cluster(), holder)); }

    client::Core& connect(Process& holder) {
        return holder.keep(must(world_.run(holder, cluster().connect(holder, never))));
    }

    /// In the name of whatever client the request gives.
    template <class Request>
    Result<typename Request::Reply> ask_as(Process& holder, Request request) {
        return world_.run(holder, ask_masters(cluster(), holder, std::move(request)));
    }

    static Task<Result<InodeId>> put_as(client::Core& writer, InodeId directory, std::string name, std::string bytes) {
        const auto [stat, handle] = CO_TRY(co_await writer.create(directory, name, {}, Access::write, never));
        CO_TRY(co_await handle->write(0, buffer_of(bytes), never));
        CO_TRY(co_await handle->flush(never));
        co_return handle->inode();
    }

    /// The names, attributes and bytes of all that is below the directory.
    std::string survey(InodeId directory) {
        std::string text = encode(run(1, core(1).stat(directory, never)).attributes);
        for (const NamedInode& entry : run(1, core(1).list(directory, "", never)).entries) {
            text += encode(entry, run(1, core(1).stat(entry.inode, never)).attributes,
                           run(1, core(1).copies(entry.inode, never)));
            text += entry.kind == InodeKind::directory ? survey(entry.inode) : must(read(entry.inode));
        }
        return text;
    }

    /// Each kind of change, aimed at `target`. Those with two subjects also go from `other` to it, and back.
    static std::vector<Change> every_change(const Tree& target, const Tree& other) {
        std::vector<Change> changes{Make{target.directory, "new"},
                                    AddName{target.large, other.directory, "link"},
                                    AddName{other.large, target.directory, "link"},
                                    Remove{target.directory, "small"},
                                    Rename{target.directory, "small", other.directory, "new"},
                                    Rename{other.directory, "small", target.directory, "new"},
                                    Rename{other.directory, "small", target.directory, "large", Replace::exchange},
                                    SetAttributes{target.directory, {.mode = 0}},
                                    SetAttributes{target.large, {.size = 0}},
                                    Rewrite{{.inode = target.small}, PackPlace{}},
                                    SetHold{target.large, exclusive_hold},
                                    Touch{target.large},
                                    ConfirmCuts{target.large, 1},
                                    SetCopies{target.large, 1},
                                    SetLocks{target.large, {{.mode = LockMode::exclusive}}},
                                    Claim{{other.directory, target.directory}},
                                    Release{{target.directory}},
                                    SwitchPack{.copies = 3}};
        std::set<std::size_t> kinds;
        for (const Change& change : changes) kinds.insert(change.index());
        EXPECT_EQ(kinds.size(), std::variant_size_v<Change>) << "add the new kind of change above";
        return changes;
    }

    static bool may_be_streamed(const Change& change) {
        const std::array<Change, 5> streamed{Make{}, Remove{}, Rename{}, SetAttributes{}, Rewrite{}};
        return std::ranges::count(streamed, change.index(), &Change::index) > 0;
    }

    InodeId home_{};
    InodeId own_{};
    InodeId freed_{};  ///< The number of a directory that has been deleted.
    Tree inside_;
    Tree outside_;
};

}  // namespace gabion::sim
