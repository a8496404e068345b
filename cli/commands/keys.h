#pragma once

#include <string>

#include "cli/support/admin.h"

// `gabion key`.
namespace gabion::cli {

struct KeyOptions {
    std::string name;
    std::string folder;           ///< For `add`: it gets a folder of that name.
    std::string directory = "/";  ///< For `add`: the part of the cluster that the key reaches.
    bool read_only = false;
    bool admin = false;
    bool json = false;
};

/// A folder that an earlier try left is used as it is, since the cluster may have admitted that key.
Result<> add_key(Admin& admin, const KeyOptions& options);
Result<> list_keys(Admin& admin, const KeyOptions& options);
Result<> revoke_key(Admin& admin, const KeyOptions& options);

}  // namespace gabion::cli
