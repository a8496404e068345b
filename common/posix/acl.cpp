#include "common/posix/acl.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include <algorithm>
#include <cstring>

namespace gabion::posix {
namespace {

constexpr std::uint32_t version = POSIX_ACL_XATTR_VERSION;
constexpr unsigned all_rights = ACL_READ | ACL_WRITE | ACL_EXECUTE;
constexpr std::uint32_t no_id = UINT32_MAX;

}  // namespace

Result<Acl> Acl::parse(std::string_view value) {
    static_assert(sizeof(Entry) == sizeof(posix_acl_xattr_entry));
    const auto malformed = [] { return fail(Errc::invalid_argument, "the ACL is malformed"); };
    Acl acl;
    if (value.empty()) return acl;
    if (!value.starts_with(acl.value()) || (value.size() - sizeof version) % sizeof(Entry) != 0) return malformed();
    acl.entries_.resize((value.size() - sizeof version) / sizeof(Entry));
    if (acl.empty()) return acl;
    std::memcpy(acl.entries_.data(), &value[sizeof version], value.size() - sizeof version);

    // The tags are single bits, in the order in which the entries must come.
    unsigned seen = 0;
    for (Entry& entry : acl.entries_) {
        const bool is_named = entry.tag == ACL_USER || entry.tag == ACL_GROUP;
        const bool is_in_order = is_named ? seen < 2U * entry.tag : seen < entry.tag;
        if (!std::has_single_bit(entry.tag) || entry.tag > ACL_OTHER || !is_in_order || entry.rights > all_rights ||
            (is_named && entry.id == no_id)) {
            return malformed();
        }
        if (!is_named) entry.id = no_id;
        seen |= entry.tag;
    }
    const unsigned needed = ACL_USER_OBJ | ACL_GROUP_OBJ | ACL_OTHER | (acl.is_extended() ? ACL_MASK : 0);
    if ((seen & needed) != needed) return malformed();
    return acl;
}

std::optional<Acl> Acl::of(const Xattrs& xattrs, std::string_view name) {
    const auto found = xattrs.empty() ? xattrs.end() : xattrs.find(std::string(name));
    if (found == xattrs.end()) return std::nullopt;
    Result<Acl> acl = parse(found->second);
    return acl && !acl->empty() ? std::optional(std::move(*acl)) : std::nullopt;
}

std::string Acl::value() const {
    std::string bytes(reinterpret_cast<const char*>(&version), sizeof version);
    for (const Entry& entry : entries_) bytes.append(reinterpret_cast<const char*>(&entry), sizeof entry);
    return bytes;
}

std::optional<unsigned> Acl::shift_of(const Entry& entry) const {
    if (entry.tag == ACL_USER_OBJ) return 6;
    if (entry.tag == (is_extended() ? ACL_MASK : ACL_GROUP_OBJ)) return 3;
    if (entry.tag == ACL_OTHER) return 0;
    return std::nullopt;
}

std::uint32_t Acl::mode() const {
    std::uint32_t mode = 0;
    for (const Entry& entry : entries_) {
        if (const auto shift = shift_of(entry)) mode |= std::uint32_t{entry.rights} << *shift;
    }
    return mode;
}

void Acl::set_mode(std::uint32_t mode) {
    for (Entry& entry : entries_) {
        if (const auto shift = shift_of(entry)) entry.rights = (mode >> *shift) & all_rights;
    }
}

bool Acl::allows(const Attributes& inode, std::uint32_t uid, std::uint32_t gid, unsigned wanted) const {
    const auto grants = [wanted](unsigned rights) { return (rights & wanted) == wanted; };
    const unsigned mask = mode() >> 3U;
    bool is_in_a_group = false;
    for (const Entry& entry : entries_) {
        if (entry.tag == ACL_USER_OBJ && inode.uid == uid) return grants(entry.rights);
        if (entry.tag == ACL_USER && entry.id == uid) return grants(entry.rights & mask);
        if ((entry.tag == ACL_GROUP_OBJ && inode.gid == gid) || (entry.tag == ACL_GROUP && entry.id == gid)) {
            if (grants(entry.rights & mask)) return true;
            is_in_a_group = true;
        }
    }
    return !is_in_a_group && grants(mode());
}

}  // namespace gabion::posix
