#pragma once

#include <string_view>

#include "common/base/result.h"
#include "common/wire/files.h"

namespace gabion::posix {

inline constexpr std::string_view access_acl_name = "system.posix_acl_access";
inline constexpr std::string_view default_acl_name = "system.posix_acl_default";

/// An access control list, as acl(5) describes it.
class Acl {
public:
    /// From the value of the extended attribute. Fails with Errc::invalid_argument if the kernel would refuse it.
    static Result<Acl> parse(std::string_view value);

    /// The inode's ACL of that name, if it has one.
    static std::optional<Acl> of(const Xattrs& xattrs, std::string_view name);

    [[nodiscard]] std::string value() const;
    [[nodiscard]] bool empty() const { return entries_.empty(); }

    /// Whether it says more than a mode can.
    [[nodiscard]] bool is_extended() const { return entries_.size() > 3; }

    /// The nine permission bits that stand for it.
    [[nodiscard]] std::uint32_t mode() const;
    void set_mode(std::uint32_t mode);

    /// Whether a user who is in just that one group has all of `wanted`: R_OK, W_OK and X_OK.
    [[nodiscard]] bool allows(const Attributes& inode, std::uint32_t uid, std::uint32_t gid, unsigned wanted) const;

private:
    struct Entry {
        std::uint16_t tag = 0;
        std::uint16_t rights = 0;
        std::uint32_t id = 0;
    };

    /// How far left the entry's rights are in a mode, if they are there.
    [[nodiscard]] std::optional<unsigned> shift_of(const Entry& entry) const;

    std::vector<Entry> entries_;
};

}  // namespace gabion::posix
