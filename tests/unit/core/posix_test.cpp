#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/posix/acl.h"
#include "common/posix/locks.h"
#include "common/posix/rules.h"
#include "common/wire/codec.h"
#include "tests/support/sim/dice.h"
#include "tests/unit/platform/support.h"

namespace gabion::posix {
namespace {

using testing::ElementsAre;

constexpr WallTime early{1s};
constexpr WallTime late{2s};
constexpr std::uint32_t first_id = 70'001;

Metadata new_inode(InodeKind kind, std::uint32_t mode) { return make_inode({}, {kind, mode}, InodeId{2}, early); }

Result<> change_xattr(Metadata& inode, XattrMode mode, std::string name, std::string value = {}) {
    return change_attributes(inode, {.xattr = XattrChange{mode, std::move(name), std::move(value)}}, late);
}

TEST(PosixRules, ANameIsUpTo255OfAnyBytesButSlashAndNul) {
    for (const std::string& name : {std::string(255, '\xff'), std::string("..."), std::string(" \n")})
        EXPECT_TRUE(check_name(name));
    EXPECT_TRUE(fails(check_name(std::string(256, 'a')), Errc::name_too_long));
    for (const std::string& name : std::vector<std::string>{"", ".", "..", "a/b", {"a\0b", 3}})
        EXPECT_TRUE(fails(check_name(name), Errc::invalid_argument));
}

TEST(PosixRules, OnlyASymbolicLinkHasATarget) {
    EXPECT_TRUE(check_new_inode({.kind = InodeKind::symlink, .target = std::string(max_path_size, 'a')}));
    EXPECT_TRUE(fails(check_new_inode({.kind = InodeKind::symlink, .target = std::string(max_path_size + 1, 'a')}),
                      Errc::name_too_long));
    EXPECT_TRUE(fails(check_new_inode({.kind = InodeKind::symlink}), Errc::invalid_argument));
    EXPECT_TRUE(fails(check_new_inode({.kind = InodeKind::fifo, .target = "a"}), Errc::invalid_argument));
}

TEST(PosixRules, ASetgidDirectoryHandsDownItsGroupAndToDirectoriesItsBit) {
    Metadata parent = new_inode(InodeKind::directory, 02755);
    parent.attributes.gid = 5;
    const auto make = [&](InodeKind kind) {
        const Attributes made =
            make_inode(parent, {.kind = kind, .mode = 0777, .gid = 6, .umask = 027}, InodeId{3}, late).attributes;
        return std::pair(made.gid, made.mode);
    };
    EXPECT_EQ(make(InodeKind::file), std::pair(5U, 0750U));
    EXPECT_EQ(make(InodeKind::directory), std::pair(5U, 02750U));
    parent.attributes.mode = 0755;
    EXPECT_EQ(make(InodeKind::directory), std::pair(6U, 0750U));
}

TEST(PosixRules, ADirectoryCountsItsOwnDotAndItsChildrensDotDots) {
    Attributes parent{.kind = InodeKind::directory, .links = 2};
    Attributes child{.kind = InodeKind::directory};
    Attributes file;
    note_name_added(parent, child, early);
    note_name_added(parent, file, early);
    EXPECT_EQ(std::tuple(parent.links, child.links, file.links), std::tuple(3, 2, 1));
    note_name_removed(parent, child, late);
    EXPECT_EQ(std::tuple(parent.links, child.links), std::tuple(2, 0));
    EXPECT_EQ(std::tuple(parent.modified, child.changed, child.modified), std::tuple(late, late, WallTime{}));
}

TEST(PosixRules, ASizeStampsTheMtimeUnlessOneIsGivenOrTheFileNeedNotGrow) {
    Metadata file = new_inode(InodeKind::file, 0644);
    must(change_attributes(file, {.size = 10, .modified = WallTime{}}, late));
    must(change_attributes(file, {.size = 5, .only_grow = true}, late));
    EXPECT_EQ(std::tuple(file.attributes.size, file.attributes.modified), std::tuple(10, WallTime{}));
    must(change_attributes(file, {.size = 5}, late));
    EXPECT_EQ(std::tuple(file.attributes.size, file.attributes.modified), std::tuple(5, late));
}

TEST(PosixRules, AChangeThatIsRefusedChangesNothing) {
    Metadata directory = new_inode(InodeKind::directory, 0755);
    const std::string before = encode(directory);
    const XattrChange sound{XattrMode::set, "user.a"};
    EXPECT_TRUE(fails(change_attributes(directory, {.mode = 0, .size = 1, .xattr = sound}, late), Errc::is_directory));
    EXPECT_TRUE(
        fails(change_attributes(directory, {.mode = 0, .xattr = XattrChange{XattrMode::remove, "user.a"}}, late),
              Errc::no_attribute));
    EXPECT_EQ(encode(directory), before);
}

TEST(PosixRules, ExtendedAttributesObeyTheirModesAndLimits) {
    Metadata file = new_inode(InodeKind::file, 0644);
    const std::string largest(max_xattr_size, 'v');
    EXPECT_TRUE(fails(change_xattr(file, XattrMode::replace, "user.a"), Errc::no_attribute));
    must(change_xattr(file, XattrMode::create, "user.a", largest));
    EXPECT_TRUE(fails(change_xattr(file, XattrMode::create, "user.a"), Errc::exists));
    EXPECT_TRUE(change_xattr(file, XattrMode::replace, "user.a", largest));
    EXPECT_TRUE(fails(change_xattr(file, XattrMode::set, "user.a", largest + 'v'), Errc::too_large));
    EXPECT_TRUE(fails(change_xattr(file, XattrMode::set, "user.b", largest), Errc::no_space));
    EXPECT_TRUE(fails(change_xattr(file, XattrMode::set, ""), Errc::invalid_argument));
    must(change_xattr(file, XattrMode::remove, "user.a"));
    EXPECT_TRUE(file.xattrs.empty());
}

/// Sound, unless `spoiled`, which may change, drop or repeat an entry.
std::string draw_acl(sim::Dice& dice, bool spoiled = false) {
    std::vector<posix_acl_xattr_entry> entries;
    const bool has_names = !dice.one_in(3);
    for (const std::uint16_t tag : {ACL_USER_OBJ, ACL_USER, ACL_GROUP_OBJ, ACL_GROUP, ACL_MASK, ACL_OTHER}) {
        std::uint64_t count = tag == ACL_MASK && !has_names ? dice.below(2) : 1;
        if (tag == ACL_USER || tag == ACL_GROUP) count = has_names ? dice.below(3) : 0;
        for (; count > 0; --count)
            entries.push_back(
                {tag, static_cast<std::uint16_t>(dice.below(8)), static_cast<std::uint32_t>(first_id + dice.below(3))});
    }
    if (spoiled) {
        const auto entry = entries.begin() + static_cast<std::ptrdiff_t>(dice.below(entries.size()));
        if (dice.one_in(3)) entry->e_tag = dice.one_of<std::uint16_t>({0, 1, 2, 3, 4, 8, 16, 32, 64});
        if (dice.one_in(8)) entry->e_perm = 8;
        if (dice.one_in(8)) entry->e_id = UINT32_MAX;
        if (dice.one_in(2)) dice.one_in(2) ? entries.erase(entry) : entries.insert(entry, dice.pick(entries));
    }
    return encode(std::uint32_t{POSIX_ACL_XATTR_VERSION}).append(text_of(std::as_bytes(std::span(entries))));
}

/// The kernel is the reference, on the file system of the temporary folder.
class AclTest : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(::mkdir(path.c_str(), 0755), 0);
        if (!set_acl(default_acl_name, "") && errno == EOPNOTSUPP) GTEST_SKIP() << path << " has no ACLs";
    }

    bool set_acl(std::string_view name, const std::string& value) {
        return ::setxattr(path.c_str(), std::string(name).c_str(), value.data(), value.size(), 0) == 0;
    }

    static void expect_like(const Metadata& inode, const fs::path& real) {
        Xattrs xattrs;
        for (const std::string& name : {std::string(access_acl_name), std::string(default_acl_name)}) {
            std::string value(1024, '\0');
            const ssize_t size = ::getxattr(real.c_str(), name.c_str(), value.data(), value.size());
            if (size >= 0) xattrs[name] = value.substr(0, size);
        }
        EXPECT_EQ(inode.xattrs, xattrs);
        EXPECT_EQ(inode.attributes.mode, std::to_underlying(fs::status(real).permissions()));
    }

    TempFolder folder;
    const fs::path path = folder / "directory";
    Metadata directory = new_inode(InodeKind::directory, 0755);
    sim::Dice dice{1};
};

TEST_F(AclTest, TheKernelAcceptsTheSameAclsAndKeepsTheModeInStepAlike) {
    std::size_t refused = 0;
    for (int round = 0; round < 3000 && !HasFailure(); ++round) {
        const auto mode = static_cast<std::uint32_t>(dice.below(01000));
        const std::string_view name = dice.one_of({access_acl_name, default_acl_name});
        const std::string value = dice.one_in(10) ? "" : draw_acl(dice, dice.one_in(2));
        SCOPED_TRACE(testing::PrintToString(value));
        if (round == 0 || dice.one_in(3)) {
            ASSERT_EQ(::chmod(path.c_str(), mode), 0);
            set_mode(directory, mode);
        }
        const bool accepted = set_acl(name, value);
        refused += accepted ? 0 : 1;
        EXPECT_EQ(change_xattr(directory, XattrMode::set, std::string(name), value).has_value(), accepted);
        expect_like(directory, path);
    }
    EXPECT_GT(refused, 100);
    fs::permissions(path, fs::perms::owner_all);
}

TEST_F(AclTest, WhatIsMadeInheritsADefaultAclAsItDoesFromTheKernel) {
    const mode_t mask = ::umask(0);
    ::umask(mask);
    const fs::path child = path / "child";
    for (int round = 0; round < 300 && !HasFailure(); ++round) {
        const std::string value = dice.one_in(5) ? "" : draw_acl(dice);
        ASSERT_TRUE(set_acl(default_acl_name, value));
        must(change_xattr(directory, XattrMode::set, std::string(default_acl_name), value));
        const NewInode wanted{.kind = dice.one_of({InodeKind::directory, InodeKind::fifo}),
                              .mode = static_cast<std::uint32_t>(dice.below(01000)),
                              .umask = mask};
        ASSERT_EQ((wanted.kind == InodeKind::fifo ? ::mkfifo : ::mkdir)(child.c_str(), wanted.mode), 0);
        expect_like(make_inode(directory, wanted, InodeId{3}, late), child);
        fs::remove(child);
    }
}

TEST_F(AclTest, ItAllowsWhatTheKernelAllows) {
    const Attributes owners{.uid = first_id, .gid = first_id + 1};
    if (::chown(path.c_str(), owners.uid, owners.gid) != 0) GTEST_SKIP() << "only root can act as other users";
    const Descriptor handle = must(open_path(path, O_RDONLY));
    for (int round = 0; round < 3000 && !HasFailure(); ++round) {
        const Acl acl = must(Acl::parse(draw_acl(dice)));
        // With an empty mask, Linux does not look at the named entries, though acl(5) says that it does.
        if ((acl.mode() & S_IRWXG) == 0) continue;
        ASSERT_TRUE(set_acl(access_acl_name, acl.value()));
        const auto uid = static_cast<std::uint32_t>(first_id + dice.below(4));
        const auto gid = static_cast<std::uint32_t>(first_id + dice.below(4));
        const auto wanted = static_cast<int>(dice.between(1, 7));
        ::setfsgid(gid);
        ::setfsuid(uid);
        const bool allowed = ::faccessat(handle.get(), "", wanted, AT_EACCESS | AT_EMPTY_PATH) == 0;
        ::setfsuid(::geteuid());
        ::setfsgid(::getegid());
        EXPECT_EQ(acl.allows(owners, uid, gid, wanted), allowed) << testing::PrintToString(acl.value());
    }
}

TEST(PosixLocks, TheTwoFamiliesNeitherCollideNorMerge) {
    const Lock whole{LockFamily::flock, 1, LockMode::exclusive};
    const Lock range{LockFamily::fcntl, 1, LockMode::exclusive, 0, 10};
    EXPECT_FALSE(collide(whole, range));
    EXPECT_THAT(with_lock({whole}, range), ElementsAre(range, whole));
    EXPECT_THAT(new_locks({whole}, {range, whole}), ElementsAre(range));
    EXPECT_TRUE(fails(check_lock({.begin = 3, .end = 3}), Errc::invalid_argument));
}

/// Each owner is an open file description of one real file.
class KernelLocks {
public:
    static constexpr std::uint64_t owners = 3;

    KernelLocks() {
        for (Descriptor& file : files_) file = must(open_path(folder_ / "file", O_RDWR | O_CREAT));
    }

    bool set(const Lock& lock) {
        constexpr std::array<std::int16_t, 3> types{F_UNLCK, F_RDLCK, F_WRLCK};
        const struct flock request{types.at(std::to_underlying(lock.mode)), SEEK_SET, static_cast<off_t>(lock.begin),
                                   static_cast<off_t>(lock.end == Lock::endless ? 0 : lock.end - lock.begin)};
        return ::fcntl(files_.at(lock.owner).get(), F_OFD_SETLK, &request) == 0;
    }

    /// From lines such as "lock: 1: OFDLCK ADVISORY WRITE -1 fe:00:123 0 EOF".
    Locks all() {
        Locks locks;
        for (std::uint64_t owner = 0; owner < owners; ++owner) {
            std::ifstream lines(fmt::format("/proc/self/fdinfo/{}", files_.at(owner).get()));
            for (std::string line; std::getline(lines, line);) {
                if (!line.starts_with("lock:")) continue;
                std::istringstream stream(line);
                const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
                locks.push_back(
                    {LockFamily::fcntl, owner, words.at(4) == "READ" ? LockMode::shared : LockMode::exclusive,
                     std::stoul(words.at(7)), words.at(8) == "EOF" ? Lock::endless : std::stoul(words.at(8)) + 1});
            }
        }
        std::ranges::sort(locks, {}, [](const Lock& lock) { return std::pair(lock.owner, lock.begin); });
        return locks;
    }

private:
    TempFolder folder_;
    std::array<Descriptor, owners> files_;
};

TEST(PosixLocks, RangesCollideSplitAndMergeAsTheKernelsDo) {
    KernelLocks kernel;
    sim::Dice dice(1);
    Locks locks;
    for (int round = 0; round < 5000; ++round) {
        Lock wanted{.owner = dice.below(KernelLocks::owners),
                    .mode = static_cast<LockMode>(dice.below(3)),
                    .begin = dice.below(30)};
        if (!dice.one_in(10)) wanted.end = wanted.begin + dice.between(1, 8);
        const bool is_free = std::ranges::none_of(
            locks, [&](const Lock& held) { return !have_same_owner(held, wanted) && collide(held, wanted); });
        ASSERT_EQ(is_free, kernel.set(wanted)) << "round " << round;
        if (is_free) locks = with_lock(locks, wanted);
        ASSERT_EQ(locks, kernel.all()) << "round " << round;
    }
}

}  // namespace
}  // namespace gabion::posix
