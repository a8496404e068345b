#include <set>

#include "cli/commands/admin_commands.h"
#include "cli/support/output.h"
#include "cli/support/paths.h"
#include "cli/support/reports.h"
#include "common/base/wording.h"
#include "common/wire/admin_messages.h"
#include "libclient/core.h"

namespace gabion::cli {
namespace {

constexpr std::size_t requests_in_flight = 8;

/// Checks a tree that may be changing. What is removed or moved away before its turn is passed over.
class Walk {
public:
    Walk(Admin& admin, client::Core& core, bool quiet)
        : admin_(admin), core_(core), quiet_(quiet), checks_(admin.env().loop) {}

    Task<Result<FsckReport>> run(std::string path) {
        const Attributes top =
            CO_TRY(in_context(path, co_await core_.resolve(path, client::LastLink::follow, admin_.deadline())))
                .attributes;
        client::Location place{top.inode, ""};
        if (top.kind != InodeKind::directory) place = CO_TRY(co_await locate_file(path));
        if (top.inode == root_inode) inodes_ = CO_TRY(co_await admin_.call(GetUsage{})).inodes;
        co_await visit(path, place.directory, {place.name, top.inode, top.kind});
        while (!directories_.empty() && outcome_) {
            const auto [inode, name] = std::move(directories_.back());
            directories_.pop_back();
            settle(name, co_await list(inode, name));
        }
        co_await checks_.join();
        CO_TRY(outcome_);
        if (top.inode == root_inode) CO_TRY(co_await find_orphans());
        co_return report_;
    }

private:
    /// The entry of the file itself, where `path` may end in a symbolic link.
    Task<Result<client::Location>> locate_file(std::string path) {
        constexpr int max_links = 40;
        for (int links = 0; links <= max_links; ++links) {
            const Attributes last =
                CO_TRY(co_await core_.resolve(path, client::LastLink::keep, admin_.deadline())).attributes;
            if (last.kind != InodeKind::symlink) co_return co_await core_.locate(path, admin_.deadline());
            const std::string target = CO_TRY(co_await core_.read_link(last.inode, admin_.deadline()));
            path = target.starts_with('/') ? target : beside(path, target);
        }
        co_return fail(Errc::too_many_links, "{}: too many symbolic links", path);
    }

    Task<Result<>> list(InodeId directory, std::string path) {
        for (std::string after; outcome_;) {
            const DirectoryPage page = CO_TRY(co_await core_.list(directory, after, admin_.deadline()));
            for (const NamedInode& entry : page.entries) co_await visit(join(path, entry.name), directory, entry);
            if (!page.more) break;
            after = page.entries.back().name;
        }
        co_return {};
    }

    Task<> visit(std::string path, InodeId directory, NamedInode entry) {
        Semaphore::Permit turn = co_await throttle_.acquire();
        if (!outcome_) co_return;
        const bool is_directory = entry.kind == InodeKind::directory;
        // A file may have several names, and a directory that is moved meanwhile may be met again. A file whose
        // listing showed a single name is not remembered, which keeps the set small.
        const std::optional<client::Stat> listed = core_.peek(directory, entry.name);
        const bool is_new =
            (!is_directory && listed && listed->attributes.links == 1) || seen_.insert(entry.inode).second;
        if (is_new) ++(is_directory ? report_.directories : report_.files);
        if (is_new && is_directory) directories_.emplace_back(entry.inode, path);
        // Of a further name, only the entry is checked.
        CheckInode request{directory, std::move(entry.name), is_new ? 0 : max_file_size};
        checks_.spawn(check_in_turn(std::move(path), std::move(request), std::move(turn)));
    }

    Task<> check_in_turn(std::string path, CheckInode request, Semaphore::Permit /*turn*/) {
        settle(path, co_await check(path, std::move(request)));
    }

    Task<Result<>> check(std::string path, CheckInode request) {
        for (;;) {
            const InodeReport part = CO_TRY(co_await admin_.call(request));
            report_.chunks += part.chunks;
            CO_TRY(note(path, part.findings));
            show_progress();
            if (!part.next_offset) co_return {};
            request.offset = *part.next_offset;
        }
    }

    Task<Result<>> find_orphans() {
        FindOrphans request;
        do {
            const OrphanPage page = CO_TRY(co_await admin_.call(request));
            CO_TRY(note("", page.findings));
            progress_.show("Looking for inodes that no path leads to");
            request.first = page.next;
        } while (request.first != InodeId{});
        co_return {};
    }

    void show_progress() {
        const std::uint64_t met = report_.directories + report_.files;
        progress_.show(fmt::format("Checking: {}{} files and directories, {}, {}", met,
                                   inodes_ >= met ? fmt::format(" of {}", inodes_) : "",
                                   counted(report_.chunks, "chunk"), counted(report_.findings.size(), "finding")));
    }

    Result<> note(const std::string& path, const std::vector<Finding>& findings) {
        for (const Finding& finding : findings) {
            report_.findings.push_back({path, finding.serious, finding.text});
            progress_.erase();
            if (!quiet_) TRY(print(to_text(report_.findings.back())));
        }
        return {};
    }

    void settle(const std::string& path, const Result<>& result) {
        if (outcome_ && !failed_with(result, Errc::not_found)) outcome_ = in_context(path, result);
    }

    Admin& admin_;
    client::Core& core_;
    bool quiet_;
    FsckReport report_;
    std::uint64_t inodes_ = 0;  ///< How many there are to meet, if that is known.
    JobProgress progress_;
    Result<> outcome_;  ///< The first failure to check something, which ends the walk.
    std::vector<std::pair<InodeId, std::string>> directories_;
    std::set<InodeId> seen_;
    Semaphore throttle_{requests_in_flight};
    TaskGroup checks_;
};

Task<Result<FsckReport>> check_tree(Admin& admin, const FsckOptions& options) {
    ClientSettings settings = admin.settings();
    settings.label = fmt::format("gabion fsck on {}", host_name());
    const auto core = CO_TRY(co_await client::Core::connect(admin.env(), settings, admin.deadline()));
    Walk walk(admin, *core, options.json);
    Result<FsckReport> report = co_await walk.run(options.path);
    // A lease that cannot be given back runs out.
    std::ignore = co_await core->disconnect(admin.env().loop.after(2s));
    co_return report;
}

}  // namespace

Result<> fsck(Admin& admin, const FsckOptions& options) {
    if (options.path.empty()) return fail(Errc::invalid_argument, "the path is empty");
    const FsckReport report = TRY(admin.run(check_tree(admin, options)));
    TRY(print(options.json ? to_json(report) : to_text(report)));
    if (report.serious() == 0) return {};
    return fail(Errc::damaged, "{} findings are serious; bring back any server that is down before you delete a file",
                report.serious());
}

}  // namespace gabion::cli
