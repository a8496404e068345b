#pragma once

#include <string>
#include <vector>

// The manual page and the shell's completion are made from the definitions that parse the command line.
namespace gabion::cli {

struct OptionHelp {
    std::vector<std::string> flags;  ///< Such as "-f" and "--force". None for a positional argument.
    std::string position;            ///< Its name as a positional argument, if it can be one.
    std::string value;               ///< The kind of value, such as "FILE". Empty for a switch.
    std::string help;
    bool required = false;
    bool many = false;
};

struct CommandHelp {
    std::string name;
    std::string help;
    std::string footer;
    std::vector<OptionHelp> options;
    std::vector<CommandHelp> commands;
};

// These two take CLI11's types. They are templates so that this header does not need CLI11.
template <class Option>
OptionHelp describe_option(const Option& option) {
    OptionHelp help{.position = option.get_positional() ? option.get_name(true) : "",
                    .value = option.get_items_expected_max() > 0 ? option.get_type_name() : "",
                    .help = option.get_description(),
                    .required = option.get_required(),
                    .many = option.get_items_expected_max() > 1};
    for (const std::string& name : option.get_snames()) help.flags.push_back("-" + name);
    for (const std::string& name : option.get_lnames()) help.flags.push_back("--" + name);
    return help;
}

template <class App>
CommandHelp describe(const App& app) {
    CommandHelp help{.name = app.get_name(), .help = app.get_description(), .footer = app.get_footer()};
    // To CLI11, what has no group is hidden, and a group of options is a command with no name.
    const auto shown = [](const auto* part) { return !part->get_group().empty(); };
    for (const auto* option : app.get_options(shown)) {
        if (!app.get_name().empty() || option != app.get_help_ptr()) help.options.push_back(describe_option(*option));
    }
    for (const App* below : app.get_subcommands(shown)) {
        const CommandHelp part = describe(*below);
        if (part.name.empty()) {
            help.options.insert(help.options.end(), part.options.begin(), part.options.end());
        } else {
            help.commands.push_back(part);
        }
    }
    return help;
}

/// All of `gabion`. Defined with the commands, in arguments.cpp.
CommandHelp describe_commands();

/// gabion(1), in roff.
std::string manual_page(const CommandHelp& gabion);

/// A script for bash to source.
std::string bash_completion(const CommandHelp& gabion);

}  // namespace gabion::cli
