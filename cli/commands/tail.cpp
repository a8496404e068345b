#include <algorithm>

#include "cli/commands/client_commands.h"
#include "cli/support/output.h"
#include "common/base/buffer.h"

namespace gabion::cli {
namespace {

constexpr std::size_t piece_size = 1 * MiB;

Result<std::string_view> read_text(const File& file, std::uint64_t offset, const Buffer& room) {
    return text_of(room.span().first(TRY(file.read(offset, room.span()))));
}

Result<std::uint64_t> start_of_last_lines(const File& file, std::uint64_t lines) {
    const std::uint64_t size = TRY(file.size());
    if (lines == 0 || size == 0) return size;
    const Buffer room = Buffer::allocate(64 * KiB);
    // A newline at the very end starts no line.
    for (std::uint64_t end = size - 1; end > 0;) {
        const std::uint64_t start = end - std::min<std::uint64_t>(end, room.size());
        const std::string_view text = TRY(read_text(file, start, room.slice(0, end - start)));
        for (std::size_t at = text.size(); at > 0; --at) {
            if (text[at - 1] == '\n' && --lines == 0) return start + at;
        }
        end = start;
    }
    return 0;
}

/// Prints what it is given, less some lines at the start.
struct Printer {
    Result<> operator()(std::string_view text) {
        for (; lines_to_skip > 0; --lines_to_skip) {
            const std::size_t newline = text.find('\n');
            if (newline == std::string_view::npos) return {};
            text.remove_prefix(newline + 1);
        }
        return print(text);
    }

    std::uint64_t lines_to_skip = 0;
};

/// Returns the offset at which the file ended.
Result<std::uint64_t> print_from(const Context& context, const File& file, std::uint64_t offset, Printer& printer) {
    const Buffer room = Buffer::allocate(piece_size);
    for (;;) {
        TRY(context.interruption.check());
        const std::string_view text = TRY(read_text(file, offset, room));
        TRY(printer(text));
        offset += text.size();
        if (text.size() < room.size()) return offset;
    }
}

/// Ends only by failing.
Result<> follow_from(const Context& context, const std::string& path, std::uint64_t offset, Printer& printer) {
    Follower follower = TRY(context.client.follower(path, offset));
    const std::stop_callback on_interrupt(context.interruption.token(), [&] { follower.stop(); });
    const Buffer room = Buffer::allocate(piece_size);
    for (;;) TRY(printer(text_of(room.span().first(TRY(follower.read(room.span(), no_timeout))))));
}

}  // namespace

Result<> cat(const Context& context, const Paths& paths) {
    return for_each_reporting(paths, [&](const std::string& path) -> Result<> {
        Printer printer;
        TRY(print_from(context, TRY(context.client.open(path)), 0, printer));
        return {};
    });
}

Result<> tail(const Context& context, const TailOptions& options) {
    File file = TRY(context.client.open(options.path));
    Printer printer{options.from_start && options.lines > 0 ? options.lines - 1 : 0};
    const std::uint64_t start = options.from_start ? 0 : TRY(start_of_last_lines(file, options.lines));
    if (!options.follow) {
        TRY(print_from(context, file, start, printer));
        return {};
    }
    TRY(file.close());
    for (std::uint64_t offset = start;; offset = 0) {
        Result<> ended = follow_from(context, options.path, offset, printer);
        if (!failed_with(ended, Errc::invalid_argument)) return ended;
        complain(fmt::format("{}: the file was truncated; following from its start", options.path));
    }
}

}  // namespace gabion::cli
