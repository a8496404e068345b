#pragma once

#include <gabion/client.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/support/interruption.h"
#include "common/base/units.h"

// The commands that work through the public library.
namespace gabion::cli {

struct Context {
    const Client& client;
    const Interruption& interruption;
};

using Paths = std::vector<std::string>;

struct ListOptions {
    Paths paths;
    bool long_form = false;
    bool json = false;
};
Result<> list(const Context& context, const ListOptions& options);

struct FileReport;
Result<FileReport> report_on(const Client& client, std::string_view path, std::string_view name);

struct CopiesOptions {
    std::string path;
    std::optional<std::uint64_t> wanted;
    bool json = false;
};
Result<> copies(const Context& context, const CopiesOptions& options);

struct MakeDirectoryOptions {
    Paths paths;
    bool parents = false;
};
Result<> make_directories(const Context& context, const MakeDirectoryOptions& options);

struct RemoveOptions {
    Paths paths;
    bool recursive = false;
    bool force = false;
};
Result<> remove_paths(const Context& context, const RemoveOptions& options);

/// For these three, `paths` is one or more sources and then the target.
Result<> move_paths(const Context& context, const Paths& paths);
Result<> put(const Context& context, const Paths& paths);
Result<> get(const Context& context, const Paths& paths);

Result<> cat(const Context& context, const Paths& paths);

struct TailOptions {
    std::string path;
    std::uint64_t lines = 10;
    bool from_start = false;  ///< `lines` is then the number of the first line to show.
    bool follow = false;
};
Result<> tail(const Context& context, const TailOptions& options);

struct AppendOptions {
    std::string path;
    bool offsets = false;
};
Result<> append(const Context& context, const AppendOptions& options);

struct BenchOptions {
    std::uint64_t size = 1 * KiB;
    std::uint64_t in_flight = 1024;
    Duration length = 5s;
    bool json = false;
};
Result<> bench_append(const Context& context, const BenchOptions& options);

}  // namespace gabion::cli
