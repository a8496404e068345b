#pragma once

#include "common/base/result.h"
#include "common/runtime/task.h"

namespace gabion {

/// A master, or one disk of a chunk server. It serves until it is destroyed, and there is no orderly way to stop it:
/// every start is a recovery from a crash.
class Server {
public:
    virtual ~Server() = default;

    /// Returns if the server cannot go on, as when its disk fails. Its owner must then destroy it.
    virtual Task<Error> failure() = 0;
};

}  // namespace gabion
