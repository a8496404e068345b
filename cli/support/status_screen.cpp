// How the cluster's status looks as text.
#include <algorithm>
#include <map>
#include <ranges>

#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "cli/support/table.h"
#include "common/base/log.h"
#include "common/base/wording.h"

namespace gabion::cli {
namespace {

constexpr std::size_t screen_width = 80;
/// Of 24 lines, one is for the shell's prompt and one for a message on standard error.
constexpr std::size_t screen_height = 22;
constexpr std::size_t label_width = 9;
constexpr std::size_t names_listed = 4;
constexpr std::size_t unlimited = SIZE_MAX;

using Words = std::vector<std::string>;

/// How much is shown. Less and less is tried, until it fits.
struct Detail {
    bool each_server = true;
    bool each_alike = true;  ///< Otherwise only the first warning of each kind is spelled out.
    std::size_t steps = unlimited;
    std::size_t warnings = unlimited;
};

std::size_t height_of(std::string_view text) {
    std::size_t height = 0;
    for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
        height += std::max<std::size_t>(1, (end + screen_width - 1) / screen_width);
        text.remove_prefix(end + 1);
    }
    return height;
}

/// `text` after `label`, broken between words and indented as far as the label is long.
std::string paragraph(const std::string& label, std::string_view text) {
    const std::string harmless = printable(text);
    std::string lines = label;
    std::size_t column = label.size();
    for (const auto part : std::views::split(harmless, ' ')) {
        const std::string_view word(part.begin(), part.end());
        if (column > label.size()) {
            const bool fits = column + 1 + word.size() <= screen_width;
            lines += fits ? " " : '\n' + std::string(label.size(), ' ');
            column = fits ? column + 1 : label.size();
        }
        lines += word;
        column += word.size();
    }
    return lines + '\n';
}

std::string entry(std::string_view label, std::string_view text) {
    return paragraph(fmt::format("{:{}}", label, label_width), text);
}

std::string joined(const Words& words) { return fmt::format("{}", fmt::join(words, ", ")); }

// The purpose is a comment, so that the whole line can be pasted into a shell.
std::string steps_of(const Problem& problem, std::size_t limit) {
    std::vector<Row> rows;
    for (const NextStep& step : std::span(problem.next).first(std::min(limit, problem.next.size())))
        rows.push_back({"  ", step.command, "# " + step.purpose});
    return table(rows);
}

/// Warnings of one kind, as the first of them and the subjects of the rest.
std::string warning_of(std::span<const Problem> alike, bool is_notice) {
    std::string text = (is_notice ? "Note: " : "") + alike.front().text;
    Words others;
    for (const Problem& other : alike.subspan(1, std::min(names_listed, alike.size() - 1)))
        others.push_back(other.subject);
    if (alike.size() > names_listed + 1) others.push_back(fmt::format("and {} more", alike.size() - 1 - names_listed));
    if (!others.empty()) text += fmt::format(" Likewise {}.", joined(others));
    return paragraph(is_notice ? "- " : "! ", text);
}

std::string warnings_of(const ClusterStatus& status, const Detail& detail) {
    std::string text;
    std::string steps;  // Held back, since the next warning may call for the same.
    std::size_t shown = 0;
    std::size_t left_out = 0;
    for (const std::vector<Problem>* list : {&status.problems, &status.notices}) {
        for (std::span<const Problem> rest = *list; !rest.empty();) {
            const std::size_t alike =
                detail.each_alike ? 1 : std::ranges::count(rest, rest.front().kind, &Problem::kind);
            if (shown++ < detail.warnings) {
                const std::string earlier = std::exchange(steps, steps_of(rest.front(), detail.steps));
                text += (earlier == steps ? "" : earlier) + warning_of(rest.first(alike), list == &status.notices);
            } else {
                left_out += alike;
            }
            rest = rest.subspan(alike);
        }
    }
    text += steps;
    if (left_out > 0) text += fmt::format("! And {} more: gabion status --all\n", left_out);
    return text.empty() ? text : text + '\n';
}

std::string state_of(const MasterStatus& master, const ClusterStatus& status) {
    if (status.leader.empty()) return master.up ? "answers" : "no answer";
    if (!master.up) return "down";
    if (master.name == status.leader) return "leader";
    return master.voting ? "up" : "catching up";
}

std::string masters_of(const ClusterStatus& status) {
    Words names;
    names.reserve(status.masters.size());
    for (const MasterStatus& master : status.masters) {
        const std::string state = state_of(master, status);
        names.push_back(state == "up" ? master.name : fmt::format("{} ({})", master.name, state));
    }
    return entry("Masters", joined(names));
}

/// Some disks, taken together.
struct Group {
    std::string host;
    std::size_t disks = 0;
    std::size_t down = 0;
    std::size_t draining = 0;
    std::size_t full = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t total_bytes = 0;
    std::uint64_t replicas = 0;

    void add(const DiskStatus& disk) {
        host = disk.host;
        ++disks;
        down += disk.up ? 0 : 1;
        draining += disk.draining ? 1 : 0;
        full += disk.full ? 1 : 0;
        if (!disk.up) return;
        free_bytes += disk.free_bytes;
        total_bytes += disk.total_bytes;
        replicas += disk.replicas;
    }

    /// Such as "draining" if that goes for all of them, and otherwise "2 of 4 disks draining".
    [[nodiscard]] Words troubles() const {
        Words words;
        for (const auto& [count, word] : {std::pair{down, "down"}, {draining, "draining"}, {full, "full"}}) {
            if (count > 0)
                words.push_back(count == disks ? word : fmt::format("{} of {} disks {}", count, disks, word));
        }
        return words;
    }

    [[nodiscard]] std::string state() const {
        Words words = troubles();
        if (down == 0) words.insert(words.begin(), "up");
        return joined(words);
    }

    [[nodiscard]] Row sizes() const {
        if (down == disks) return {"-", "-", "-"};
        return {rough_size(free_bytes), rough_size(total_bytes), std::to_string(replicas)};
    }
};

Row operator+(Row left, const Row& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

std::string servers_of(const ClusterStatus& status, bool each) {
    if (status.disks.empty()) return entry("Servers", "none has joined");
    Group all;
    std::map<std::string, Group> servers;
    for (const DiskStatus& disk : status.disks) {
        all.add(disk);
        servers[disk.server].add(disk);
    }
    if (each) {
        std::vector<Row> rows{{"Servers", "NAME", "HOST", "STATE", "FREE", "SIZE", "REPLICAS"}};
        for (const auto& [name, server] : servers)
            rows.push_back(Row{"", name, server.host, server.state()} + server.sizes());
        return table(rows);
    }
    const auto up = std::ranges::count_if(servers, [](const auto& one) { return one.second.down < one.second.disks; });
    Words words{fmt::format("{} of {} up", up, servers.size())};
    if (all.disks > servers.size()) words.push_back(fmt::format("{} of {} disks up", all.disks - all.down, all.disks));
    if (all.draining > 0) words.push_back(fmt::format("{} draining", all.draining));
    if (all.full > 0) words.push_back(fmt::format("{} full", all.full));
    return entry("Servers", joined(words) + "; see gabion node list");
}

std::string chunks_of(const ClusterStatus& status) {
    Words words;
    std::uint64_t unwritten = status.chunks;
    for (std::size_t copies = status.chunks_by_copies.size(); copies-- > 0;) {
        const std::uint64_t count = status.chunks_by_copies[copies];
        if (count == 0) continue;
        unwritten -= std::min(unwritten, count);
        words.push_back(fmt::format("{} with {}", count, copies == 0 ? "NONE" : counted(copies, "copy", "copies")));
    }
    if (words.empty() && status.chunks_to_repair > 0) return fmt::format("{}, still being counted", status.chunks);
    if (unwritten > 0) words.push_back(fmt::format("{} not yet written", unwritten));
    return words.empty() ? "none" : joined(words);
}

std::string repair_of(const ClusterStatus& status) {
    const RepairProgress& repair = status.repair;
    const std::uint64_t movable = status.chunks_to_repair - std::min(status.chunks_to_repair, repair.blocked);
    std::string text = fmt::format("{} left, {} done", counted(status.chunks_to_repair, "chunk"), repair.done);
    if (repair.blocked > 0) text += fmt::format(", {} blocked", repair.blocked);
    if (movable == 0) return text;
    if (repair.delay > 0s)
        return text + fmt::format("; disks that are down have {} to return", rough_time(repair.delay));
    return text + pace_of(repair, movable);
}

std::string figures_of(const ClusterStatus& status, const Detail& detail) {
    if (status.masters.empty()) return "";
    if (status.leader.empty()) return masters_of(status);
    std::string text = masters_of(status) + servers_of(status, detail.each_server);
    text += entry("Space", fmt::format("{} free of {}, for files with {}", rough_size(status.usage.free_bytes),
                                       rough_size(status.usage.total_bytes), counted(status.copies, "copy", "copies")));
    text += entry("Chunks", chunks_of(status));
    if (status.chunks_to_repair > 0) text += entry("Repair", repair_of(status));
    text += entry("Files", fmt::format("{}, directories included", status.usage.inodes));
    return text + entry("Clients", fmt::format("{}, reading {}/s and writing {}/s", status.clients,
                                               rough_size(status.read_bytes_per_second),
                                               rough_size(status.written_bytes_per_second)));
}

std::string screen_of(const ClusterStatus& status, const Detail& detail) {
    return entry("Health", name_of(status.health)) + warnings_of(status, detail) + figures_of(status, detail);
}

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

}  // namespace

std::string to_screen(const ClusterStatus& status, bool all) {
    Detail detail;
    const auto fits = [&] { return all || height_of(screen_of(status, detail)) <= screen_height; };
    if (!fits()) detail.each_server = false;
    if (!fits()) detail.each_alike = false;
    if (!fits()) detail.steps = 1;
    for (std::size_t most = screen_height / 2; most > 0 && !fits(); --most) detail.warnings = most;
    return screen_of(status, detail);
}

std::string to_brief(const ClusterStatus& status) {
    if (status.problems.empty()) return "";
    const Problem& first = status.problems.front();
    if (first.kind == ProblemKind::repairing) return "repair has " + repair_of(status);
    if (status.problems.back().kind != ProblemKind::repairing) return first.text;
    return fmt::format("{} Repair has {}", first.text, repair_of(status));
}

std::string pace_of(const RepairProgress& repair, std::uint64_t chunks_left) {
    if (repair.chunks_per_minute == 0) return "";
    const std::chrono::duration<double> left = 60.0s * chunks_left / repair.chunks_per_minute;
    return fmt::format(", {}/s, about {} to go", rough_size(repair.bytes_per_second),
                       rough_time(std::chrono::ceil<Duration>(std::min(left, decltype(left)(365 * 24h)))));
}

std::string to_text(const NodeList& nodes) {
    const ClusterStatus& status = nodes.status;
    std::vector<Row> masters{{"MASTER", "ADDRESS", "STATE", "VERSION"}};
    for (const MasterStatus& master : status.masters)
        masters.push_back({master.name, master.address, state_of(master, status), or_dash(master.version)});
    std::vector<Row> disks{{"CHUNK SERVER", "ADDRESS", "STATE", "HOST", "RACK", "FREE", "SIZE", "REPLICAS", "VERSION"}};
    for (const DiskStatus& disk : status.disks) {
        Group one;
        one.add(disk);
        disks.push_back(Row{disk.server, disk.address, one.state(), disk.host, or_dash(disk.rack)} + one.sizes() +
                        Row{or_dash(disk.version)});
    }
    return fmt::format("{}\n{}", table(masters), table(disks));
}

}  // namespace gabion::cli
