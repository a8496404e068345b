#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/manual.h"
#include "common/base/result.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

// CLI11 is slow to compile, so commands are defined through these handles, and only one file includes it.
namespace gabion::cli {

using Action = std::function<Result<>()>;

class Option {
public:
    explicit Option(CLI::Option* option) : option_(option) {}

    Option required();
    Option repeatable();
    Option at_least(int count);
    Option excludes(Option other);
    /// What --help calls its value. FILE and DIR complete as paths.
    Option type(const std::string& name);

private:
    CLI::Option* option_;
};

/// What an option is given must outlive the Parser. A name with no dash is a positional argument's.
class Command {
public:
    using Take = std::function<Result<>(const std::string&)>;

    Command(CLI::App* app, Action& chosen) : app_(app), chosen_(&chosen) {}

    /// Its commands are listed under `text` in --help.
    [[nodiscard]] Command under_heading(std::string text) const;

    /// A command that only has others below it.
    [[nodiscard]] Command family(const std::string& name, const std::string& help) const;

    [[nodiscard]] Command command(const std::string& name, const std::string& help, const Action& action) const;

    /// If this command is chosen, `test` runs once the whole line is parsed. Its failure is wrong usage.
    void check(Action test);

    /// Exactly one of the options that are added to the result must be given.
    [[nodiscard]] Command one_of(const std::string& title) const;

    Option flag(const std::string& names, bool& target, const std::string& help);
    Option word(const std::string& name, std::string& target, const std::string& help);
    Option words(const std::string& name, std::vector<std::string>& target, const std::string& help);
    /// A failure of `take` is wrong usage.
    Option value(const std::string& name, const std::string& type, const std::string& help, const Take& take);

private:
    CLI::App* app_;
    Action* chosen_;
    std::string heading_;
    std::shared_ptr<std::vector<Action>> checks_ = std::make_shared<std::vector<Action>>();
};

class Parser {
public:
    Parser();
    ~Parser();

    void introduce(const std::string& description, const std::string& footer = {});
    void offer_version(const std::string& text);
    Command top() { return {app_.get(), chosen_}; }

    /// For a program that has no commands.
    void choose(Action action) { chosen_ = std::move(action); }

    /// Runs what the arguments ask for, and reports any failure.
    Exit run(std::vector<std::string> arguments);

    [[nodiscard]] CommandHelp help() const;

private:
    std::unique_ptr<CLI::App> app_;
    Action chosen_;
};

}  // namespace gabion::cli
