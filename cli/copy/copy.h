#pragma once

#include "cli/copy/tree.h"

namespace gabion::cli {

/// Copies files and trees as `cp -RHp` does, except for owners, sockets and devices. It keeps holes, and the hard
/// links within one source. A file that exists is replaced in one step, once its copy is whole.
/// Goes on after a path has failed, and reports it.
Result<> copy_paths(Tree& from, std::span<const std::string> sources, Tree& to, const std::string& target,
                    const Interruption& interruption);

}  // namespace gabion::cli
