#include "common/config/text_file.h"

#include <array>

#include "common/base/units.h"
#include "common/runtime/real/descriptor.h"

namespace gabion::config {

Result<std::string> read_text_file(const std::filesystem::path& file) {
    constexpr std::size_t max_size = 16 * MiB;
    const Descriptor input = TRY(open_path(file, O_RDONLY));
    std::string text;
    std::array<char, 4 * KiB> piece{};
    while (text.size() <= max_size) {
        const ssize_t size = ::read(input.get(), piece.data(), piece.size());
        if (size < 0) return cannot("read", file);
        if (size == 0) return text;
        text.append(piece.data(), static_cast<std::size_t>(size));
    }
    return fail(Errc::too_large, "{} is too large to hold settings", file.native());
}

Result<> write_text_file(const std::filesystem::path& file, std::string_view text, unsigned mode) {
    const std::filesystem::path draft = file.native() + ".new";
    const Descriptor output = TRY(open_path(draft, O_WRONLY | O_CREAT | O_TRUNC));
    TRY(write_all(output.get(), text, draft));
    if (::fchmod(output.get(), mode) != 0 || ::fsync(output.get()) != 0 || ::rename(draft.c_str(), file.c_str()) != 0) {
        return cannot("write", file);
    }
    return sync_name(file);
}

Result<> write_all(int descriptor, std::string_view bytes, const std::filesystem::path& name) {
    while (!bytes.empty()) {
        const ssize_t size = ::write(descriptor, bytes.data(), bytes.size());
        if (size < 0) return cannot("write to", name);
        bytes.remove_prefix(static_cast<std::size_t>(size));
    }
    return {};
}

}  // namespace gabion::config
