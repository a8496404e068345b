#pragma once

#include "common/wire/client_messages.h"
#include "common/wire/codec.h"

namespace gabion::master {

struct LoggedFrame {
    StreamPart part;
    std::uint64_t size = 0;
};

/// The frame of a pack that `bytes` begin with.
inline Result<LoggedFrame> parse_frame(std::string_view bytes) {
    std::string_view rest = bytes;
    const auto frame = TRY(decode_from<PackFrame>(rest));
    if (frame.size() > bytes.size()) return fail(Errc::malformed, "a frame of a pack is cut short");
    const std::string_view log = rest.substr(frame.data_size, frame.log_size);
    return LoggedFrame{TRY(decode_stored<StreamPart>("the log in a pack", log)), frame.size()};
}

}  // namespace gabion::master
