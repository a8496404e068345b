#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/config/values.h"

namespace gabion::config {

/// One table of a settings file. Each failure says "FILE:LINE: " and names the setting in full.
class Section {
public:
    /// The file's top level.
    static Result<Section> load(const std::filesystem::path& file);

    /// Call it before reading, so that a misspelt setting is not reported as a missing one.
    [[nodiscard]] Result<> allow_only(const std::vector<std::string_view>& names) const;

    [[nodiscard]] bool has(std::string_view name) const { return table_->contains(name); }

    // All of these fail if the setting is missing.
    [[nodiscard]] Result<Section> section(std::string_view name) const;
    [[nodiscard]] Result<std::vector<Section>> sections(std::string_view name) const;
    [[nodiscard]] Result<std::string> text(std::string_view name) const;
    [[nodiscard]] Result<std::uint64_t> number(std::string_view name, const Range& range) const;
    /// Absolute. A relative one starts at the file's directory.
    [[nodiscard]] Result<std::filesystem::path> path(std::string_view name) const;

    [[nodiscard]] Result<std::filesystem::path> path_or(std::string_view name, std::string_view otherwise) const;

    template <class Parse>
    [[nodiscard]] std::invoke_result_t<Parse, std::string> parsed(std::string_view name, Parse parse) const {
        return about(name, parse(TRY(text(name))));
    }

    [[nodiscard]] Result<std::string> parsed_or(std::string_view name, Result<std::string> (*parse)(std::string_view),
                                                std::string otherwise) const {
        return has(name) ? parsed(name, parse) : std::move(otherwise);
    }

    /// Lays a failure at the door of a setting.
    template <class T>
    [[nodiscard]] Result<T> about(std::string_view name, Result<T> result) const {
        return in_context(place_of(name), std::move(result));
    }
    [[nodiscard]] std::unexpected<Error> wrong(std::string_view name, std::string_view why) const {
        return fail(Errc::malformed, "{}: {}", place_of(name), why);
    }

private:
    struct Document {
        std::filesystem::path file;
        toml::table root;
    };

    Section(std::shared_ptr<const Document> document, const toml::table& table, std::string prefix)
        : document_(std::move(document)), table_(&table), prefix_(std::move(prefix)) {}

    [[nodiscard]] Result<const toml::node*> find(std::string_view name) const;
    [[nodiscard]] Result<std::filesystem::path> anchored(std::string_view name, std::string_view given) const;
    [[nodiscard]] Section child(std::string_view name, const toml::table& table) const;
    [[nodiscard]] std::string line_of(std::string_view name) const;
    [[nodiscard]] std::string place_of(std::string_view name) const;

    std::shared_ptr<const Document> document_;
    const toml::table* table_;
    std::string prefix_;  ///< Such as "cluster.", or empty at the top level.
};

}  // namespace gabion::config
