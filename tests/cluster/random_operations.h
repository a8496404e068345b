#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "tests/support/sim/dice.h"

namespace gabion::test {

/// A directory to work in, and the files that are open there.
struct Place {
    explicit Place(std::filesystem::path directory) : root(std::move(directory)) { descriptors.fill(-1); }
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    std::filesystem::path root;
    std::array<int, 4> descriptors{};
};

/// A system call, or a few, that should have the same outcome on any POSIX file system.
struct Operation {
    std::string text;  ///< Its first word is its kind.
    /// The outcome is the name of an errno, or "ok" and whatever was found.
    std::function<std::string(Place&)> perform;
};

/// Chooses operations that mostly make sense in `model`, a place on a local disk. None reaches outside its place: no
/// path or link is absolute or holds "..", and no device is opened. It needs root.
class OperationChooser {
public:
    /// The owners that operations give files.
    static constexpr std::array<unsigned, 3> ids{0, 1234, 5678};

    OperationChooser(sim::Dice& dice, const Place& model, bool may_map_shared)
        : dice_(dice), model_(model), may_map_shared_(may_map_shared) {}

    Operation next();

private:
    std::string name();
    std::string directory();
    std::string new_path();
    std::string old_path(std::filesystem::file_type preferred = std::filesystem::file_type::none);
    std::optional<std::size_t> open_slot();
    std::uint64_t length();
    std::uint64_t offset(std::size_t slot);
    mode_t mode();

    /// For a call that has one form for a path, and one for a descriptor.
    template <class ByPath, class ByDescriptor>
    Operation either_way(const std::string& kind, ByPath by_path, ByDescriptor by_descriptor);

    Operation open_or_close();
    Operation open(std::size_t slot);
    Operation use_descriptor();
    Operation read(std::size_t slot);
    Operation write(std::size_t slot);
    Operation map(std::size_t slot);
    Operation allocate(std::size_t slot);
    Operation lock(std::size_t slot);
    Operation whole_file();
    Operation truncate();
    Operation make();
    Operation remove();
    Operation rename_or_link();
    Operation change_mode_or_owner();
    Operation change_times();
    Operation change_xattr();
    Operation change_acl();
    Operation look();

    sim::Dice& dice_;
    const Place& model_;
    bool may_map_shared_;
};

}  // namespace gabion::test
