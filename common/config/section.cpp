#include "common/config/section.h"

#include <algorithm>
#include <sstream>

#include "common/base/text.h"
#include "common/config/text_file.h"

namespace gabion::config {
namespace {

std::string line_at(const std::string& text, std::size_t number) {
    std::istringstream lines(text);
    std::string line;
    while (number-- > 0) std::getline(lines, line);
    if (line.ends_with('\r')) line.pop_back();
    return line;
}

/// What a line that does not parse was meant to set. Its value is not shown, as the file could be a secret key.
std::string setting_on(const std::string& line) {
    std::istringstream words(line.substr(0, line.find('=')));
    std::string name;
    words >> name;
    return line.contains('=') && parse_name(name) ? name + ": " : "";
}

/// The parser's own words do not help with what cannot be seen, or with what other formats allow.
std::string_view likely_cause(const std::string& line) {
    if (line.contains('\r')) return " (lines must end in LF or CRLF, not in CR alone)";
    if (line.contains("\u00A0")) return " (the line has a no-break space; type a plain one)";
    if (line.contains('\\')) return " (a backslash needs 'single quotes', or must be doubled)";
    const bool quoted = line.find_first_of("\"'") != std::string::npos;
    return line.contains('=') && !quoted ? " (text, sizes and durations need straight quotes)" : "";
}

}  // namespace

Result<Section> Section::load(const std::filesystem::path& file) {
    const std::string bytes = TRY(read_text_file(file));
    const std::string text(TRY(in_context(file.native(), as_utf8(bytes))));
    if (text.empty()) return fail(Errc::malformed, "{} is empty", file.native());
    try {
        const auto document = std::make_shared<const Document>(file, toml::parse(text));
        return Section(document, document->root, "");
    } catch (const toml::parse_error& error) {
        const std::size_t number = error.source().begin.line;
        const std::string line = line_at(text, number);
        return fail(Errc::malformed, "{}:{}: {}not valid TOML in UTF-8{}: {}", file.native(), number, setting_on(line),
                    likely_cause(line), error.description());
    }
}

Result<> Section::allow_only(const std::vector<std::string_view>& names) const {
    for (const auto& [key, value] : *table_) {
        const std::string_view name = key.str();
        if (std::ranges::find(names, name) != names.end()) continue;
        return fail(Errc::malformed, "{}: unknown setting \"{}{}\"; {}", line_of(name), prefix_, name,
                    suggest(name, names));
    }
    return {};
}

Result<Section> Section::section(std::string_view name) const {
    const toml::table* table = TRY(find(name))->as_table();
    if (table == nullptr) return wrong(name, fmt::format("must be a table, headed [{}{}]", prefix_, name));
    return child(name, *table);
}

Result<std::vector<Section>> Section::sections(std::string_view name) const {
    const toml::node* node = TRY(find(name));
    if (!node->is_array_of_tables()) {
        return wrong(name, fmt::format("must be one or more tables, each headed [[{}{}]]", prefix_, name));
    }
    std::vector<Section> children;
    for (const toml::node& element : *node->as_array()) children.push_back(child(name, *element.as_table()));
    return children;
}

Result<std::string> Section::text(std::string_view name) const {
    const auto* value = TRY(find(name))->as_string();
    if (value == nullptr) return wrong(name, "must be text in quotes");
    if (value->get().empty()) return wrong(name, "must not be empty");
    return value->get();
}

Result<std::uint64_t> Section::number(std::string_view name, const Range& range) const {
    const toml::node* node = TRY(find(name));
    if (range.unit == Unit::count) {
        if (!node->is_integer()) return wrong(name, "must be a whole number, without quotes");
        return about(name, parse_number(std::to_string(node->as_integer()->get()), range));
    }
    if (!node->is_string()) {
        return wrong(name, fmt::format("must be in quotes and have a unit, such as \"{}\"",
                                       range.unit == Unit::bytes ? "64MiB" : "10s"));
    }
    return about(name, parse_number(node->as_string()->get(), range));
}

Result<std::filesystem::path> Section::path(std::string_view name) const { return anchored(name, TRY(text(name))); }

Result<std::filesystem::path> Section::path_or(std::string_view name, std::string_view otherwise) const {
    return has(name) ? path(name) : anchored(name, otherwise);
}

Result<std::filesystem::path> Section::anchored(std::string_view name, std::string_view given) const {
    if (given.starts_with('~') || given.starts_with('$')) {
        return wrong(name,
                     fmt::format("no shell reads this file, so \"{}\" is not expanded; write the path out", given));
    }
    std::error_code problem;
    std::filesystem::path whole = absolute(document_->file.parent_path() / given, problem);
    if (problem) return wrong(name, problem.message());
    return whole;
}

Result<const toml::node*> Section::find(std::string_view name) const {
    if (const toml::node* node = table_->get(name)) return node;
    return fail(Errc::malformed, "{}: missing setting \"{}{}\"", line_of(name), prefix_, name);
}

Section Section::child(std::string_view name, const toml::table& table) const {
    return {document_, table, fmt::format("{}{}.", prefix_, name)};
}

std::string Section::line_of(std::string_view name) const {
    const toml::node* node = has(name) ? table_->get(name) : table_;
    return fmt::format("{}:{}", document_->file.native(), std::max(node->source().begin.line, 1U));
}

std::string Section::place_of(std::string_view name) const {
    return fmt::format("{}: {}{}", line_of(name), prefix_, name);
}

}  // namespace gabion::config
