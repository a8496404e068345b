#include <poll.h>

#include <deque>

#include "cli/commands/client_commands.h"
#include "cli/support/output.h"
#include "common/base/buffer.h"

namespace gabion::cli {
namespace {

bool input_is_waiting() {
    pollfd input{STDIN_FILENO, POLLIN};
    return poll(&input, 1, 0) > 0;
}

/// Turns text into records, and reports on them in order.
class LineAppender {
public:
    LineAppender(Appender appender, bool print_offsets)
        : appender_(std::move(appender)), print_offsets_(print_offsets) {}

    Result<> feed(std::string_view text) {
        while (!text.empty()) {
            const std::size_t newline = text.find('\n');
            const std::string_view part = text.substr(0, newline == std::string_view::npos ? newline : newline + 1);
            text.remove_prefix(part.size());
            if (unfinished_.size() + part.size() > Appender::max_record_size) {
                return fail(Errc::too_large,
                            "line {} is over the record limit of 16 MiB; only the lines before it were appended",
                            next_line());
            }
            if (unfinished_.empty() && part.ends_with('\n')) {
                TRY(submit(part));
            } else {
                unfinished_ += part;
                if (part.ends_with('\n')) TRY(end_line());
            }
        }
        return {};
    }

    Result<> end_line() { return unfinished_.empty() ? Result<>() : submit(std::exchange(unfinished_, {})); }

    [[nodiscard]] std::size_t outstanding() const { return pending_.size(); }

    /// Waits for the oldest line, which must exist.
    void wait() const { std::ignore = pending_.front().wait(); }

    /// Deals with the lines that have been answered.
    Result<> collect() {
        std::string offsets;
        Result<std::uint64_t> offset;
        for (; !pending_.empty() && pending_.front().ready(); pending_.pop_front(), ++acknowledged_) {
            offset = pending_.front().wait();
            if (!offset) break;
            if (print_offsets_) fmt::format_to(std::back_inserter(offsets), "{}\n", *offset);
        }
        TRY(print(offsets));
        if (offset) return {};
        return fail(offset.error().code, "{} (lines 1 to {} were read, and the first {} acknowledged)",
                    offset.error().message, next_line() - 1, acknowledged_);
    }

private:
    [[nodiscard]] std::uint64_t next_line() const { return acknowledged_ + pending_.size() + 1; }

    Result<> submit(std::string_view line) {
        pending_.push_back(TRY(appender_.submit(line)));
        return {};
    }

    Appender appender_;
    bool print_offsets_;
    std::string unfinished_;
    std::deque<PendingAppend> pending_;
    std::uint64_t acknowledged_ = 0;
};

/// Blocks on the input only when no line is outstanding, so that answers are never held back.
Result<> feed_input(const Context& context, LineAppender& lines) {
    constexpr std::size_t max_outstanding = 1 << 18;
    const Buffer room = Buffer::allocate(256 * KiB);
    for (;;) {
        TRY(lines.collect());
        if (lines.outstanding() >= max_outstanding || (lines.outstanding() > 0 && !input_is_waiting())) {
            lines.wait();
            continue;
        }
        const std::size_t size = TRY(context.interruption.read(STDIN_FILENO, room.span(), "standard input"));
        if (size == 0) return lines.end_line();
        TRY(lines.feed(text_of(room.span().first(size))));
    }
}

}  // namespace

Result<> append(const Context& context, const AppendOptions& options) {
    LineAppender lines(TRY(context.client.appender(options.path)), options.offsets);
    Result<> fed = feed_input(context, lines);
    while (lines.outstanding() > 0) {
        lines.wait();
        TRY(lines.collect());
    }
    return fed;
}

}  // namespace gabion::cli
