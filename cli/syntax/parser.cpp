#include "cli/syntax/parser.h"

#include <CLI/CLI.hpp>

#include "cli/support/output.h"

namespace gabion::cli {
namespace {

/// CLI11 reads "[a,b]" as a list, and "++" as the end of a command, but here they are names. A NUL at the end, which no
/// real argument has, hides them from it.
void disguise(std::string& word) {
    if ((word.starts_with('[') && word.ends_with(']')) || word == "++" || word == "{}") word += '\0';
}

void undisguise_all(CLI::App* command) {
    for (CLI::Option* option : command->get_options()) {
        option->transform([](const std::string& word) { return word.substr(0, word.find('\0')); });
    }
    for (CLI::App* below : command->get_subcommands({})) undisguise_all(below);
}

}  // namespace

Option Option::required() { return Option(option_->required()); }
Option Option::repeatable() { return Option(option_->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)); }
Option Option::at_least(int count) { return Option(option_->required()->expected(count, -1)); }
Option Option::excludes(Option other) { return Option(option_->excludes(other.option_)); }
Option Option::type(const std::string& name) { return Option(option_->type_name(name)); }

Command Command::under_heading(std::string text) const {
    Command same = *this;
    same.heading_ = std::move(text);
    return same;
}

Command Command::family(const std::string& name, const std::string& help) const {
    return {app_->add_subcommand(name, help)->group(heading_)->footer("")->require_subcommand(1), *chosen_};
}

Command Command::command(const std::string& name, const std::string& help, const Action& action) const {
    Command added(app_->add_subcommand(name, help)->footer(""), *chosen_);
    if (!heading_.empty()) added.app_->group(heading_);
    added.app_->callback([chosen = chosen_, action, checks = added.checks_] {
        for (const Action& test : *checks) {
            if (const Result<> checked = test(); !checked) throw CLI::ValidationError(checked.error().message);
        }
        *chosen = action;
    });
    return added;
}

void Command::check(Action test) { checks_->push_back(std::move(test)); }

Command Command::one_of(const std::string& title) const {
    return {app_->add_option_group(title)->require_option(1), *chosen_};
}

Option Command::flag(const std::string& names, bool& target, const std::string& help) {
    return Option(app_->add_flag(names, target, help));
}

Option Command::word(const std::string& name, std::string& target, const std::string& help) {
    return Option(app_->add_option(name, target, help));
}

Option Command::words(const std::string& name, std::vector<std::string>& target, const std::string& help) {
    return Option(app_->add_option(name, target, help));
}

Option Command::value(const std::string& name, const std::string& type, const std::string& help, const Take& take) {
    return Option(app_->add_option(name, help)->type_name(type)->each([take](const std::string& text) {
        if (const Result<> taken = take(text); !taken) throw CLI::ValidationError(taken.error().message);
    }));
}

Parser::Parser() : app_(std::make_unique<CLI::App>("", "gabion")) { app_->require_subcommand(0, 1); }

Parser::~Parser() = default;

void Parser::introduce(const std::string& description, const std::string& footer) {
    app_->description(description)->footer(footer);
}

void Parser::offer_version(const std::string& text) { app_->set_version_flag("--version", text); }

Exit Parser::run(std::vector<std::string> arguments) {
    std::ranges::for_each(arguments, disguise);
    std::ranges::reverse(arguments);
    undisguise_all(app_.get());
    try {
        app_->parse(arguments);
        if (!chosen_) throw CLI::RequiredError("A command");
    } catch (const CLI::ParseError& error) {
        return app_->exit(error) == 0 ? Exit::done : Exit::wrong_usage;
    }
    const Result<> outcome = chosen_();
    if (!outcome) complain(outcome.error().message);
    return outcome ? Exit::done : Exit::failed;
}

CommandHelp Parser::help() const { return describe(*app_); }

}  // namespace gabion::cli
