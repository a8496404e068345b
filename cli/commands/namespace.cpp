#include <span>

#include "cli/commands/client_commands.h"
#include "cli/support/output.h"
#include "cli/support/paths.h"
#include "cli/support/reports.h"

namespace gabion::cli {
namespace {

bool is_directory(const Client& client, std::string_view path) {
    const Result<FileInfo> info = client.stat(path);
    return info && info->type == FileType::directory;
}

/// Goes through a directory a page at a time, so that its size does not matter.
template <class Visit>
Result<> for_each_entry(const Context& context, const std::string& directory, Visit visit) {
    constexpr std::size_t page_size = 4096;
    for (std::string after;;) {
        const std::vector<DirectoryEntry> page = TRY(context.client.list(directory, after, page_size));
        for (const DirectoryEntry& entry : page) {
            TRY(context.interruption.check());
            // Somebody else may have removed it since.
            if (Result<> visited = visit(entry); !failed_with(visited, Errc::not_found)) TRY(visited);
        }
        if (page.size() < page_size) return {};
        after = page.back().name;
    }
}

class Listing {
public:
    Listing(const Context& context, const ListOptions& options) : context_(context), options_(options) {}

    Result<> add(const std::string& path) {
        if (TRY(context_.client.stat(path, Symlink::itself)).type == FileType::symlink && options_.long_form) {
            return show(path, path);
        }
        if (!is_directory(context_.client, path)) return show(path, path);
        if (options_.paths.size() > 1 && !options_.json) TRY(print(shown(path) + ":\n"));
        return for_each_entry(context_, path,
                              [&](const DirectoryEntry& entry) { return show(join(path, entry.name), entry.name); });
    }

    [[nodiscard]] const std::vector<FileReport>& reports() const { return reports_; }

private:
    Result<> show(std::string_view path, std::string_view name) {
        if (!options_.long_form && !options_.json) return print(shown(name) + '\n');
        FileReport report = TRY(report_on(context_.client, path, name));
        if (!options_.json) return print(to_long_line(report));
        reports_.push_back(std::move(report));
        return {};
    }

    const Context& context_;
    const ListOptions& options_;
    std::vector<FileReport> reports_;
};

Result<> remove_tree(const Context& context, const std::string& path, FileType type) {
    if (type == FileType::directory) {
        TRY(for_each_entry(context, path, [&](const DirectoryEntry& entry) {
            return remove_tree(context, join(path, entry.name), entry.type);
        }));
    }
    return context.client.remove(path);
}

Result<> remove_one(const Context& context, const std::string& path, bool recursive) {
    if (last_name(path) == "." && !path.empty()) {
        return fail(Errc::invalid_argument, "{}: refusing to remove \"/\", \".\" or \"..\"", path);
    }
    // With its slashes, "link/" would mean the directory that the link leads to, and that would be emptied.
    const std::string bare = path.substr(0, path.find_last_not_of('/') + 1);
    const FileType type = TRY(context.client.stat(bare, Symlink::itself)).type;
    if (type != FileType::directory && bare != path) return fail(Errc::not_directory, "{}: not a directory", path);
    if (type == FileType::directory && !recursive) {
        return fail(Errc::is_directory, "{}: is a directory; -r removes it with all it holds", path);
    }
    return remove_tree(context, bare, type);
}

}  // namespace

Result<> list(const Context& context, const ListOptions& options) {
    Listing listing(context, options);
    Result<> outcome = for_each_reporting(options.paths.empty() ? Paths{"/"} : options.paths,
                                          [&](const std::string& path) { return listing.add(path); });
    if (options.json) TRY(print(to_json(listing.reports())));
    return outcome;
}

Result<FileReport> report_on(const Client& client, std::string_view path, std::string_view name) {
    FileReport report{std::string(name), std::string(path), TRY(client.stat(path, Symlink::itself))};
    if (report.info.type == FileType::symlink) report.target = TRY(client.read_link(path));
    return report;
}

Result<> copies(const Context& context, const CopiesOptions& options) {
    if (options.wanted) TRY(context.client.set_copies(options.path, static_cast<std::uint32_t>(*options.wanted)));
    const CopiesReport report{options.path, TRY(context.client.copies(options.path))};
    return print(options.json ? to_json(report) : fmt::format("{}\n", report.copies));
}

Result<> make_directories(const Context& context, const MakeDirectoryOptions& options) {
    return for_each_reporting(options.paths, [&](const std::string& path) {
        return options.parents ? context.client.make_directories(path) : context.client.make_directory(path);
    });
}

Result<> remove_paths(const Context& context, const RemoveOptions& options) {
    TRY(for_each_reporting(options.paths, [&](const std::string& path) -> Result<> {
        TRY(context.interruption.check());
        Result<> removed = remove_one(context, path, options.recursive);
        return options.force && failed_with(removed, Errc::not_found) ? Result<>() : removed;
    }));
    return in_context("some names may not have been removed", context.client.sync());
}

Result<> move_paths(const Context& context, const Paths& paths) {
    const std::string& target = paths.back();
    const auto sources = std::span(paths).first(paths.size() - 1);
    const Result<FileInfo> found = context.client.stat(target);
    const bool into = !failed_with(found, Errc::not_found) && TRY(found).type == FileType::directory;
    TRY(check_sources(sources, target, into));
    return for_each_reporting(sources, [&](const std::string& source) {
        return context.client.rename(source, into ? join(target, last_name(source)) : target);
    });
}

}  // namespace gabion::cli
