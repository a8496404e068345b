#include "cli/manual.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "cli/version.h"

namespace gabion::cli {
namespace {

constexpr std::string_view page_ending = R"(.SH ENVIRONMENT
.TP
.B GABION_CONFIG
A client's settings file, for when there is no
.BR \-\-config .
.SH SERVICES
The server whose settings are in
.I /etc/gabion/NAME/settings.toml
runs as
.B gabion\-metamaster@NAME
or
.BR gabion\-chunkserver@NAME ,
under the user
.BR gabion .
It can write below
.I /var/lib/gabion
and
.IR /srv .
For a directory elsewhere, add
.B ReadWritePaths=\-DIRECTORY
with
.BR "systemctl edit" .
Upgrading the package restarts no server and no mount, and removing it deletes no data and no key.
.SH FSTAB
.nf
/etc/gabion/client/settings.toml /mnt/gabion fuse.gabion _netdev 0 0
.fi
.SH SEE ALSO
.BR fstab (5),
.BR fusermount3 (1),
and the manual in
.IR /usr/share/doc/gabion .
)";

/// `_gabion_command`, which comes before it, sets the local variables for one command.
constexpr std::string_view completion_ending = R"(
_gabion() {
    local command=gabion commands options operand values='' value='' word
    _gabion_command "$command"
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ -n $value ]]; then
            # Bash makes three words of --option=value.
            [[ $word == = ]] || value=''
        elif [[ " $values " =~ " $word:"([a-z]+) ]]; then
            value=${BASH_REMATCH[1]}
        elif [[ " $commands " == *" $word "* ]]; then
            command+=" $word"
            _gabion_command "$command"
        fi
    done
    COMPREPLY=()
    if [[ -z $value && $2 == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$options" -- "$2")
    elif [[ -z $value && -n $commands ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$2")
    elif [[ ${value:-$operand} == file ]]; then
        compopt -o default
    elif [[ ${value:-$operand} == directory ]]; then
        compopt -o dirnames
    fi
}
complete -F _gabion gabion
)";

std::string roff(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        const bool starts_line = escaped.empty() || escaped.back() == '\n';
        if (starts_line && (letter == '.' || letter == '\'')) escaped += "\\&";
        switch (letter) {
            case '\\':
                escaped += "\\e";
                break;
            case '-':
                escaped += "\\-";
                break;
            case '`':
                escaped += "\\(ga";
                break;
            case '\n':
                escaped += "\n.br\n";
                break;
            default:
                escaped += letter;
        }
    }
    return escaped;
}

std::string term_of(const OptionHelp& option) {
    std::string term = option.position.empty() ? "" : fmt::format("\\fI{}\\fR", roff(option.position));
    for (const std::string& flag : option.flags) {
        term += fmt::format("{}\\fB{}\\fR", term.empty() ? "" : ", ", roff(flag));
    }
    if (!option.flags.empty() && !option.value.empty()) term += fmt::format(" \\fI{}\\fR", roff(option.value));
    return term;
}

std::string usage_of(const CommandHelp& command) {
    std::string usage;
    for (const OptionHelp& option : command.options) {
        if (option.position.empty()) continue;
        const std::string name = roff(option.position) + (option.many ? "..." : "");
        usage += option.required ? fmt::format(" {}", name) : fmt::format(" [{}]", name);
    }
    return usage;
}

std::string entry_of(const OptionHelp& option) {
    const bool required_flag = option.required && option.position.empty();
    return fmt::format(".TP\n{}{}\n{}\n", term_of(option), required_flag ? " (required)" : "", roff(option.help));
}

std::string sections_below(const CommandHelp& parent, const std::string& path) {
    std::string text;
    for (const CommandHelp& command : parent.commands) {
        const std::string name = fmt::format("{} {}", path, command.name);
        text += fmt::format(".SS {}{}\n{}\n", roff(name), usage_of(command), roff(command.help));
        for (const OptionHelp& option : command.options) {
            if (std::ranges::count(option.flags, "--help") == 0) text += entry_of(option);
        }
        if (!command.footer.empty()) text += fmt::format(".PP\n{}\n", roff(command.footer));
        text += sections_below(command, name);
    }
    return text;
}

/// What the shell should offer. A PATH is in the cluster, where it cannot look, but PATHS are copied from or to here.
std::string_view completion_of(const OptionHelp& option) {
    if (option.value == "DIR" || option.position == "DIR") return "directory";
    if (option.value == "FILE" || option.position == "FILE" || option.position == "PATHS") return "file";
    return "text";
}

std::string cases_of(const CommandHelp& command, const std::string& path) {
    std::string commands;
    std::string cases_below;
    for (const CommandHelp& below : command.commands) {
        commands += fmt::format(" {}", below.name);
        cases_below += cases_of(below, fmt::format("{} {}", path, below.name));
    }
    std::string options;
    std::string values;
    std::string_view operand = "text";
    for (const OptionHelp& option : command.options) {
        if (!option.position.empty() && operand == "text") operand = completion_of(option);
        for (const std::string& flag : option.flags) {
            options += fmt::format(" {}", flag);
            if (!option.value.empty()) values += fmt::format(" {}:{}", flag, completion_of(option));
        }
    }
    return fmt::format("        '{}') commands='{}' options='{}' values='{}' operand='{}' ;;\n{}", path, commands,
                       options, values, operand, cases_below);
}

}  // namespace

std::string manual_page(const CommandHelp& gabion) {
    std::string page = fmt::format(
        ".TH GABION 1 \"\" \"gabion {}\" \"Gabion\"\n.nh\n.ad l\n"
        ".SH NAME\ngabion \\- run, mount and use a Gabion distributed file system\n"
        ".SH SYNOPSIS\n.B gabion\n.I COMMAND\n.RI [ OPTIONS ]\n.RI [ ARGUMENTS ]\n"
        ".SH DESCRIPTION\n{}\n.PP\n{}\n.SH OPTIONS\n",
        version(), roff(gabion.help), roff(gabion.footer));
    for (const OptionHelp& option : gabion.options) page += entry_of(option);
    return fmt::format("{}.SH COMMANDS\n{}{}", page, sections_below(gabion, gabion.name), page_ending);
}

std::string bash_completion(const CommandHelp& gabion) {
    return fmt::format(
        "# Completes gabion's commands and options.\n\n_gabion_command() {{\n    case $1 in\n{}    esac\n}}\n{}",
        cases_of(gabion, gabion.name), completion_ending);
}

}  // namespace gabion::cli
