#pragma once

#include <filesystem>
#include <string>

#include "common/base/text.h"
#include "common/runtime/real/descriptor.h"

namespace gabion {

/// The text of a small file that holds a key or a token, which `what` names. Refuses one that everybody can read.
inline Result<std::string> read_secret_file(const std::filesystem::path& path, std::string_view what) {
    constexpr std::size_t max_file_size = 65536;
    const Descriptor file = TRY(open_path(path, O_RDONLY));
    std::string text(max_file_size, '\0');
    const ssize_t size = ::read(file.get(), text.data(), text.size());
    struct stat status{};
    if (size < 0 || ::fstat(file.get(), &status) != 0) return cannot("read", path);
    if ((status.st_mode & S_IROTH) != 0) {
        return fail(Errc::permission_denied, "every user of this machine can read the {1} file {0}; run: chmod 600 {0}",
                    path.native(), what);
    }
    text.resize(static_cast<std::size_t>(size));
    return std::string(TRY(in_context(path.native(), as_utf8(text))));
}

}  // namespace gabion
