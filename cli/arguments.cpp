#include "cli/arguments.h"

#include "cli/support/paths.h"
#include "cli/syntax/grammar.h"
#include "cli/version.h"

namespace gabion::cli {
namespace {

void define_gabion(Grammar& grammar, Parser& parser) {
    parser.introduce("Gabion: a distributed file system with exact record append.",
                     "`gabion COMMAND --help` tells more. To try it: gabion local up DIR\n"
                     "Exit status: 0 done, 1 failed, 2 wrong usage.");
    parser.offer_version(fmt::format("gabion {}", version()));
    grammar.add_config(parser.top());
    define_cluster_commands(grammar, parser.top().under_heading("Clusters"));
    define_file_commands(grammar, parser.top().under_heading("Files"));
}

/// For type "gabion", mount(8) runs mount.gabion. For "fuse.gabion" it runs "gabion /SETTINGS MOUNTPOINT -o OPTIONS".
bool is_mount_helper(const std::vector<std::string>& words) {
    return last_name(words.front()).starts_with("mount.") || (words.size() > 2 && words[1].starts_with('/'));
}

}  // namespace

CommandHelp describe_commands() {
    Grammar grammar;
    Parser parser;
    define_gabion(grammar, parser);
    return parser.help();
}

Exit run_command_line(std::vector<std::string> words) {
    Grammar grammar;
    Parser parser;
    if (is_mount_helper(words)) {
        parser.introduce("Mount a Gabion cluster, for mount(8) and /etc/fstab.");
        parser.choose(define_mount_helper(grammar, parser.top()));
    } else {
        define_gabion(grammar, parser);
    }
    words.erase(words.begin());
    return parser.run(std::move(words));
}

}  // namespace gabion::cli
