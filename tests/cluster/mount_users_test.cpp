#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/fsuid.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "common/base/scope_exit.h"
#include "tests/cluster/mount_calls.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* access_acl = "system.posix_acl_access";
constexpr const char* default_acl = "system.posix_acl_default";
constexpr uid_t nobody = 65534;

/// Gives the owner everything, `user` these rights, and the rest nothing.
int set_acl(const fs::path& path, const char* name, uid_t user, std::uint16_t rights) {
    const struct {
        posix_acl_xattr_header header;
        std::array<posix_acl_xattr_entry, 5> entries;
    } acl{{POSIX_ACL_XATTR_VERSION},
          {{{ACL_USER_OBJ, 7}, {ACL_USER, rights, user}, {ACL_GROUP_OBJ, 0}, {ACL_MASK, 7}, {ACL_OTHER, 0}}}};
    return error_of(setxattr(path.c_str(), name, &acl, sizeof acl, 0));
}

int set_xattr(const fs::path& path, const char* name) { return error_of(setxattr(path.c_str(), name, "x", 1, 0)); }
int xattr_error(const fs::path& path, const char* name) { return error_of(getxattr(path.c_str(), name, nullptr, 0)); }

void make_file(const fs::path& path, unsigned mode) {
    write_file(path, "content");
    fs::permissions(path, fs::perms{mode});
}

void make_directory(const fs::path& path, unsigned mode) {
    fs::create_directory(path);
    fs::permissions(path, fs::perms{mode});
}

/// Acts on files as a user without privileges, on a mount that lets other users in.
class MountUsers : public MountTest {
protected:
    static constexpr uid_t user = 1234;
    static constexpr gid_t group = 5678;

    void SetUp() override {
        if (geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
        MountTest::SetUp();
        if (IsSkipped()) return;
        shared = mount("shared", {"allow_other,page_cache"});
        fs::permissions(a, fs::perms::all);
    }

    static void as_user(const std::function<void()>& action) {
        setfsgid(group);
        setfsuid(user);
        const ScopeExit restore([] {
            setfsuid(0);
            setfsgid(getegid());
        });
        action();
    }

    fs::path shared;
};

TEST_F(MountUsers, OwnWhatTheyMake) {
    as_user([&] {
        write_file(shared / "file", "");
        fs::create_directory(shared / "folder");
        fs::create_symlink("file", shared / "link");
    });
    for (const char* name : {"file", "folder", "link"}) {
        EXPECT_EQ(status_of(a / name).st_uid, user) << name;
        EXPECT_EQ(status_of(a / name).st_gid, group) << name;
    }
}

TEST_F(MountUsers, AreKeptOutWithoutAllowOther) {
    const auto list_as_user = [](const fs::path& mount) {
        return run({.words = {"setpriv", "--reuid", std::to_string(user), "ls", mount}});
    };
    EXPECT_TRUE(list_as_user(shared));
    EXPECT_FALSE(list_as_user(b));
}

TEST_F(MountUsers, AreHeldToModesThatAnotherMountSets) {
    write_file(a / "file", "content");
    fs::permissions(a / "file", fs::perms{0644});
    const Descriptor cached(shared / "file", O_RDONLY);
    as_user([&] {
        EXPECT_EQ(open_error(shared / "file", O_RDONLY), 0);
        EXPECT_EQ(open_error(shared / "file", O_WRONLY), EACCES);
        EXPECT_EQ(error_of(chmod((shared / "file").c_str(), 0666)), EPERM);
    });
    fs::permissions(a / "file", fs::perms{0600});
    as_user([&] { EXPECT_EQ(open_error(shared / "file", O_RDONLY), EACCES); });
    ASSERT_EQ(error_of(chown((a / "file").c_str(), user, group)), 0);
    as_user([&] { EXPECT_EQ(open_error(shared / "file", O_RDWR), 0); });
    fs::permissions(a, fs::perms{0755});
    as_user([&] { EXPECT_EQ(error_of(unlink((shared / "file").c_str())), EACCES); });
}

TEST_F(MountUsers, LoseTheirRightsWhenAnotherMountTakesTheirFile) {
    as_user([&] { make_file(shared / "file", 0644); });
    const Descriptor file(shared / "file", O_RDONLY);
    const fs::path unwalked = "/proc/self/fd/" + std::to_string(file.number());
    ASSERT_EQ(error_of(chown((a / "file").c_str(), 0, 0)), 0);
    as_user([&] {
        const std::array<timespec, 2> epoch{};
        EXPECT_EQ(error_of(fchmod(file.number(), 04755)), EPERM);
        EXPECT_EQ(error_of(fchown(file.number(), user, group)), EPERM);
        EXPECT_EQ(error_of(futimens(file.number(), epoch.data())), EPERM);
        EXPECT_EQ(set_acl(unwalked, "system.posix_acl_access", user, 7), EPERM);
    });
    EXPECT_EQ(status_of(a / "file").st_mode, S_IFREG | 0644);
}

TEST_F(MountUsers, ClearSetuidAndSetgidByWritingButRootDoesNot) {
    for (const int flags : {O_RDWR, O_WRONLY, O_WRONLY | O_APPEND, O_WRONLY | O_TRUNC}) {
        const std::string name = std::to_string(flags);
        write_file(a / name, "program");
        fs::permissions(a / name, fs::perms{06777});
        Descriptor(shared / name, flags).write("by root");
        EXPECT_EQ(status_of(a / name).st_mode, S_IFREG | 06777) << name;

        as_user([&] {
            const Descriptor file(shared / name, flags);
            file.write("by a user");
            EXPECT_EQ(file.status().st_mode, S_IFREG | 0777) << name;
        });
        EXPECT_EQ(status_of(a / name).st_mode, S_IFREG | 0777) << name;
    }
}

TEST_F(MountUsers, MayChangeWhatAnotherMountGivesThem) {
    make_file(a / "file", 0644);
    make_directory(a / "folder", 0755);
    for (const char* name : {"file", "folder"}) {
        for (const uid_t owner : {user, user + 1, user}) {
            std::ignore = status_of(shared / name);
            ASSERT_EQ(error_of(chown((a / name).c_str(), owner, group)), 0);
            as_user(
                [&] { EXPECT_EQ(error_of(chmod((shared / name).c_str(), 0700)), owner == user ? 0 : EPERM) << name; });
        }
    }
}

TEST_F(MountUsers, ClearASetgidBitWithoutExecutionOnlyFromOutsideTheGroup) {
    const std::vector<std::function<void(const fs::path&)>> changes{
        [](const fs::path& path) { Descriptor(path, O_WRONLY).write("changed"); },
        [](const fs::path& path) { fs::resize_file(path, 1); },
        [](const fs::path& path) { EXPECT_EQ(error_of(fallocate(Descriptor(path, O_WRONLY).number(), 0, 0, 99)), 0); },
        [](const fs::path& path) { EXPECT_EQ(error_of(chown(path.c_str(), -1, group)), 0); },
    };
    write_file(a / "file", "content");
    for (const auto& change : changes) {
        for (const gid_t owners : {group, group + 1}) {
            ASSERT_EQ(error_of(chown((a / "file").c_str(), user, owners)), 0);
            fs::permissions(a / "file", fs::perms{02644});
            as_user([&] { change(shared / "file"); });
            EXPECT_EQ(status_of(a / "file").st_mode & ALLPERMS, owners == group ? 02644 : 0644)
                << &change - changes.data();
        }
    }
}

TEST_F(MountUsers, AreHeldToAclsThatAnotherMountSets) {
    make_file(a / "file", 0600);
    ASSERT_EQ(set_acl(a / "file", access_acl, user, ACL_READ), 0);
    EXPECT_EQ(status_of(a / "file").st_mode, S_IFREG | 0770);
    as_user([&] {
        EXPECT_EQ(open_error(shared / "file", O_WRONLY), EACCES);
        EXPECT_EQ(open_error(shared / "file", O_RDONLY), 0);
    });

    ASSERT_EQ(set_acl(a / "file", access_acl, user, ACL_WRITE), 0);
    fs::rename(a / "file", a / "moved");
    as_user([&] {
        EXPECT_EQ(open_error(shared / "moved", O_RDONLY), EACCES);
        EXPECT_EQ(open_error(shared / "moved", O_WRONLY), 0);
    });
    fs::permissions(a / "moved", fs::perms{0740});
    as_user([&] { EXPECT_EQ(open_error(shared / "moved", O_WRONLY), EACCES); });
    EXPECT_EQ(error_of(removexattr((a / "moved").c_str(), access_acl)), 0);
    EXPECT_EQ(xattr_error(shared / "moved", access_acl), ENODATA);
}

TEST_F(MountUsers, InheritADefaultAclInPlaceOfTheUmask) {
    const mode_t previous = umask(077);
    const ScopeExit restore([&] { umask(previous); });
    make_directory(a / "d", 0755);
    ASSERT_EQ(set_acl(a / "d", default_acl, user, ACL_READ | ACL_EXECUTE), 0);
    for (const fs::path& parent : {b, b / "d"}) {
        fs::create_directory(parent / "folder");
        write_file(parent / "folder/file", "");
    }
    EXPECT_EQ(status_of(a / "folder").st_mode, S_IFDIR | 0700);
    EXPECT_EQ(status_of(a / "folder/file").st_mode, S_IFREG | 0600);
    EXPECT_EQ(status_of(a / "d/folder").st_mode, S_IFDIR | 0770);
    EXPECT_EQ(status_of(a / "d/folder/file").st_mode, S_IFREG | 0640);
    as_user([&] { EXPECT_EQ(open_error(shared / "d/folder/file", O_RDONLY), 0); });
}

TEST_F(MountUsers, FollowTheRulesOfSetgidAndStickyBits) {
    make_directory(a / "d", 03777);
    make_file(a / "d/theirs", 0666);
    as_user([&] {
        make_directory(shared / "own", 02700);
        EXPECT_EQ(set_acl(shared / "own", access_acl, 1, ACL_READ), 0);
        EXPECT_EQ(status_of(shared / "own").st_mode, S_IFDIR | 02770);

        ASSERT_EQ(error_of(mkdir((shared / "d/inner").c_str(), 0700)), 0);
        EXPECT_EQ(status_of(shared / "d/inner").st_mode, S_IFDIR | 02700);
        EXPECT_EQ(status_of(shared / "d/inner").st_gid, 0U);
        EXPECT_EQ(error_of(unlink((shared / "d/theirs").c_str())), EPERM);
    });
    ASSERT_EQ(error_of(chown((a / "own").c_str(), user, group + 1)), 0);
    as_user([&] {
        EXPECT_EQ(status_of(shared / "own").st_mode, S_IFDIR | 02770);
        EXPECT_EQ(set_acl(shared / "own", access_acl, 2, ACL_READ), 0);
        EXPECT_EQ(status_of(shared / "own").st_mode, S_IFDIR | 0770);
    });
}

TEST_F(MountUsers, DoNotSeeTrustedAttributes) {
    make_file(a / "file", 0644);
    ASSERT_EQ(set_xattr(a / "file", "trusted.t"), 0);
    ASSERT_EQ(set_xattr(a / "file", "user.u"), 0);
    const auto listed = [&] { return listxattr((shared / "file").c_str(), nullptr, 0); };
    EXPECT_EQ(listed(), sizeof "trusted.t" + sizeof "user.u");
    as_user([&] { EXPECT_EQ(listed(), sizeof "user.u"); });
}

TEST_F(MountUsers, RemoveACapabilityByAnyChangeToTheFileEvenAsRoot) {
    const Descriptor file(a / "file", O_WRONLY | O_CREAT);
    const std::vector<std::function<void()>> changes{
        [&] { file.write("more"); },
        [&] { Descriptor(b / "file", O_WRONLY | O_APPEND).write("record"); },
        [&] { Descriptor(shared / "file", O_RDWR).write("cached"); },
        [&] { fs::resize_file(a / "file", 1); },
        [&] { EXPECT_EQ(error_of(fchown(file.number(), user, group)), 0); },
    };
    for (const auto& change : changes) {
        SCOPED_TRACE(&change - changes.data());
        file.write("before");
        const vfs_cap_data capability{.magic_etc = VFS_CAP_REVISION_2, .data = {{.permitted = 1U << CAP_NET_RAW}}};
        ASSERT_EQ(error_of(fsetxattr(file.number(), "security.capability", &capability, sizeof capability, 0)), 0);
        EXPECT_EQ(xattr_error(b / "file", "security.capability"), 0);
        change();
        EXPECT_EQ(xattr_error(b / "file", "security.capability"), ENODATA);
    }
}

TEST_F(MountUsers, DevicesKeepTheirNumbers) {
    for (const mode_t type : {S_IFCHR, S_IFBLK}) {
        const std::string name = std::to_string(type);
        ASSERT_EQ(error_of(mknod((a / name).c_str(), type | 0600, makedev(4000, 1'000'000))), 0);
        EXPECT_EQ(status_of(b / name).st_mode, type | 0600);
        EXPECT_EQ(status_of(b / name).st_rdev, makedev(4000, 1'000'000));
    }
}

TEST_F(MountUsers, SquashedRootReadsAndWritesOnlyWhatNobodyMay) {
    const fs::path squashed = mount("squashed", {"allow_other,root_squash"});
    make_file(a / "public", 0644);
    make_file(a / "secret", 0600);
    make_directory(a / "closed", 0700);
    make_file(a / "closed/file", 0666);
    ASSERT_EQ(error_of(chown((a / "closed").c_str(), user, group)), 0);
    ASSERT_EQ(set_xattr(a / "secret", "user.u"), 0);
    ASSERT_EQ(set_xattr(a / "public", "trusted.t"), 0);

    EXPECT_EQ(read_file(squashed / "public"), "content");
    EXPECT_EQ(open_error(squashed / "public", O_WRONLY), EACCES);
    EXPECT_EQ(open_error(squashed / "public", O_RDONLY | O_TRUNC), EACCES);
    EXPECT_EQ(open_error(squashed / "secret", O_RDONLY), EACCES);
    EXPECT_EQ(xattr_error(squashed / "secret", "user.u"), EACCES);
    EXPECT_EQ(xattr_error(squashed / "public", "trusted.t"), ENODATA);
    EXPECT_EQ(listxattr((squashed / "public").c_str(), nullptr, 0), 0);
    EXPECT_EQ(open_error(squashed / "closed", O_RDONLY | O_DIRECTORY), EACCES);
    as_user([&] { EXPECT_EQ(open_error(squashed / "closed/file", O_RDONLY), 0); });
    EXPECT_EQ(open_error(squashed / "closed/file", O_RDONLY), EACCES);
    ASSERT_EQ(set_acl(a / "secret", access_acl, nobody, ACL_READ), 0);
    EXPECT_EQ(open_error(squashed / "secret", O_RDONLY), 0);

    fs::copy_file("/bin/true", a / "program");
    for (const auto& [mode, status] : {std::pair(0744U, 126), std::pair(0711U, 0)}) {
        fs::permissions(a / "program", fs::perms{mode});
        EXPECT_EQ(run({.words = {"env", squashed / "program"}}).status, status);
    }
    make_file(a / "setuid", 06777);
    Descriptor(squashed / "setuid", O_WRONLY).write("changed");
    EXPECT_EQ(status_of(a / "setuid").st_mode, S_IFREG | 0777);
    make_file(a / "setuid", 06777);
    fs::resize_file(squashed / "setuid", 1);
    EXPECT_EQ(status_of(a / "setuid").st_mode, S_IFREG | 0777);
}

TEST_F(MountUsers, SquashedRootChangesOnlyWhatNobodyMay) {
    const fs::path squashed = mount("squashed", {"root_squash"});
    make_directory(a / "fixed", 0755);
    make_file(a / "fixed/file", 0644);
    make_directory(a / "sticky", 01777);
    make_file(a / "sticky/file", 0666);
    const fs::path own = squashed / "own";
    const fs::path theirs = squashed / "fixed/file";
    write_file(own, "content");
    EXPECT_EQ(status_of(a / "own").st_uid, nobody);
    EXPECT_EQ(status_of(a / "own").st_gid, nobody);

    EXPECT_EQ(open_error(squashed / "fixed/new", O_WRONLY | O_CREAT), EACCES);
    EXPECT_EQ(error_of(mkdir((squashed / "fixed/new").c_str(), 0700)), EACCES);
    EXPECT_EQ(error_of(link(own.c_str(), (squashed / "fixed/new").c_str())), EACCES);
    EXPECT_EQ(error_of(link(theirs.c_str(), (squashed / "new").c_str())), EPERM);
    EXPECT_EQ(error_of(mknod((squashed / "new").c_str(), S_IFCHR | 0600, makedev(1, 3))), EPERM);
    EXPECT_EQ(error_of(unlink(theirs.c_str())), EACCES);
    EXPECT_EQ(error_of(unlink((squashed / "sticky/file").c_str())), EPERM);
    EXPECT_EQ(rename_error(own, squashed / "fixed/new"), EACCES);
    EXPECT_EQ(rename_error(own, squashed / "sticky/file"), EPERM);
    EXPECT_EQ(rename_error(squashed / "fixed", squashed / "sticky/new"), EACCES);

    const std::array<timespec, 2> times{};
    EXPECT_EQ(error_of(chmod(theirs.c_str(), 0666)), EPERM);
    EXPECT_EQ(error_of(chown(own.c_str(), 0, -1)), EPERM);
    EXPECT_EQ(error_of(chown(own.c_str(), -1, 0)), EPERM);
    EXPECT_EQ(error_of(utimensat(AT_FDCWD, theirs.c_str(), nullptr, 0)), EACCES);
    EXPECT_EQ(error_of(utimensat(AT_FDCWD, (squashed / "sticky/file").c_str(), times.data(), 0)), EPERM);
    EXPECT_EQ(set_xattr(theirs, "user.u"), EACCES);
    EXPECT_EQ(set_xattr(own, "trusted.t"), EPERM);
    EXPECT_EQ(set_acl(theirs, access_acl, nobody, ACL_WRITE), EPERM);

    EXPECT_EQ(error_of(utimensat(AT_FDCWD, (squashed / "sticky/file").c_str(), nullptr, 0)), 0);
    EXPECT_EQ(error_of(chmod(own.c_str(), 0600)), 0);
    EXPECT_EQ(set_xattr(own, "user.u"), 0);
    EXPECT_EQ(rename_error(own, squashed / "sticky/new"), 0);
    EXPECT_EQ(error_of(unlink((squashed / "sticky/new").c_str())), 0);
}

}  // namespace
}  // namespace gabion::test
