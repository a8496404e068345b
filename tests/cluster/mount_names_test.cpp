#include <dirent.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "tests/cluster/mount_calls.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

using Listing = std::unique_ptr<DIR, decltype(&closedir)>;

Listing open_listing(const fs::path& path) {
    Listing listing(opendir(path.c_str()), closedir);
    if (!listing) throw_errno("opendir");
    return listing;
}

Words next_names(const Listing& listing, std::size_t limit = SIZE_MAX) {
    Words names;
    errno = 0;
    while (const dirent* entry = names.size() < limit ? readdir(listing.get()) : nullptr) {
        names.emplace_back(entry->d_name);
    }
    if (errno != 0) throw_errno("readdir");
    return names;
}

using MountNames = MountTest;

TEST_F(MountNames, DirectoriesAreMadeAndRemoved) {
    ASSERT_EQ(error_of(mkdir((a / "d").c_str(), 0700)), 0);
    EXPECT_EQ(status_of(b / "d").st_mode, S_IFDIR | 0700);
    EXPECT_EQ(error_of(mkdir((b / "d").c_str(), 0700)), EEXIST);
    EXPECT_EQ(error_of(mkdir((a / "missing/d").c_str(), 0700)), ENOENT);
    write_file(a / "d/file", "");
    EXPECT_EQ(error_of(mkdir((a / "d/file/d").c_str(), 0700)), ENOTDIR);
    EXPECT_EQ(error_of(fsync(Descriptor(a / "d", O_RDONLY | O_DIRECTORY).number())), 0);

    EXPECT_EQ(error_of(rmdir((b / "d").c_str())), ENOTEMPTY);
    EXPECT_EQ(error_of(rmdir((b / "d/file").c_str())), ENOTDIR);
    EXPECT_EQ(error_of(unlink((b / "d").c_str())), EISDIR);
    EXPECT_EQ(error_of(unlink((b / "d/file").c_str())), 0);
    EXPECT_EQ(error_of(unlink((a / "d/file").c_str())), ENOENT);

    const Descriptor held(a / "d", O_RDONLY | O_DIRECTORY);
    EXPECT_EQ(error_of(rmdir((b / "d").c_str())), 0);
    EXPECT_EQ(error_of(rmdir((a / "d").c_str())), ENOENT);
    EXPECT_EQ(error_of(mkdirat(held.number(), "inside", 0700)), ENOENT);
}

TEST_F(MountNames, AreAnyBytesUpToTheLimit) {
    for (const std::string& name : {std::string(255, 'n'), std::string("\xff\n \x01\\")}) {
        write_file(a / name, name);
        EXPECT_EQ(read_file(b / name), name);
        EXPECT_THAT(next_names(open_listing(b)), testing::Contains(name));
    }
    const fs::path too_long = a / std::string(256, 'n');
    EXPECT_EQ(error_of(mkdir(too_long.c_str(), 0700)), ENAMETOOLONG);
    EXPECT_EQ(error_of(access(too_long.c_str(), F_OK)), ENAMETOOLONG);
}

TEST_F(MountNames, RenameReplacesOrRefusesAsPosixSays) {
    write_file(a / "one", "1");
    write_file(a / "two", "2");
    fs::create_directories(a / "full/inner");
    fs::create_directory(a / "empty");
    const ino_t inode = status_of(a / "one").st_ino;

    EXPECT_EQ(rename_error(b / "one", b / "two", RENAME_NOREPLACE), EEXIST);
    EXPECT_EQ(rename_error(b / "one", b / "missing", RENAME_EXCHANGE), ENOENT);
    EXPECT_EQ(rename_error(b / "missing", b / "two"), ENOENT);
    EXPECT_EQ(rename_error(b / "one", b / "empty"), EISDIR);
    EXPECT_EQ(rename_error(b / "empty", b / "one"), ENOTDIR);
    EXPECT_EQ(rename_error(b / "empty", b / "full"), ENOTEMPTY);
    EXPECT_EQ(rename_error(b / "full", b / "full/inner/loop"), EINVAL);
    EXPECT_EQ(read_file(a / "two"), "2");

    EXPECT_EQ(rename_error(b / "one", b / "two"), 0);
    EXPECT_EQ(rename_error(b / "two", b / "full/inner/moved", RENAME_NOREPLACE), 0);
    EXPECT_EQ(rename_error(b / "full", b / "empty"), 0);
    EXPECT_EQ(read_file(a / "empty/inner/moved"), "1");
    EXPECT_EQ(status_of(a / "empty/inner/moved").st_ino, inode);
    EXPECT_EQ(next_names(open_listing(a)), (Words{".", "..", "empty"}));
}

TEST_F(MountNames, SymbolicLinksAreKeptAndFollowed) {
    write_file(a / "file", "content");
    fs::create_symlink("file", a / "link");
    fs::create_symlink("loop", a / "loop");
    fs::create_symlink(std::string(4095, 't'), a / "long");

    EXPECT_EQ(read_file(b / "link"), "content");
    EXPECT_EQ(fs::read_symlink(b / "long"), std::string(4095, 't'));
    EXPECT_EQ(status_of(b / "link").st_mode, S_IFLNK | 0777);
    EXPECT_EQ(status_of(b / "link").st_size, 4);
    EXPECT_EQ(error_of(symlink("other", (b / "link").c_str())), EEXIST);
    EXPECT_EQ(error_of(access((b / "loop").c_str(), F_OK)), ELOOP);
    EXPECT_EQ(error_of(unlink((b / "link").c_str())), 0);
    EXPECT_EQ(read_file(a / "file"), "content");
}

TEST_F(MountNames, ExchangeSwapsAFileAndADirectory) {
    fs::create_directories(a / "left");
    fs::create_directories(a / "right/entry/inner");
    write_file(a / "left/entry", "content");
    ASSERT_TRUE(fs::is_directory(b / "right/entry/inner"));
    ASSERT_EQ(status_of(a / "left").st_nlink, 2U);

    ASSERT_EQ(rename_error(a / "left/entry", a / "right/entry", RENAME_EXCHANGE), 0);
    for (const fs::path& mount : {a, b}) {
        EXPECT_EQ(read_file(mount / "right/entry"), "content");
        EXPECT_TRUE(fs::is_directory(mount / "left/entry/inner"));
        EXPECT_EQ(status_of(mount / "left").st_nlink, 3U);
        EXPECT_EQ(status_of(mount / "right").st_nlink, 2U);
    }
}

TEST_F(MountNames, HardLinksShareOneInodeAndAreCounted) {
    fs::create_directory(a / "d");
    write_file(a / "file", "content");
    const auto expect_links = [&](const char* name, nlink_t count) {
        for (const fs::path& mount : {a, b}) EXPECT_EQ(status_of(mount / name).st_nlink, count) << mount / name;
    };
    expect_links("file", 1);
    fs::create_hard_link(a / "file", a / "d/second");
    expect_links("file", 2);
    EXPECT_EQ(status_of(b / "d/second").st_ino, status_of(b / "file").st_ino);
    EXPECT_EQ(error_of(link((a / "file").c_str(), (a / "d/second").c_str())), EEXIST);
    EXPECT_EQ(error_of(link((a / "d").c_str(), (a / "third").c_str())), EPERM);

    write_file(b / "d/second", "changed by the other name");
    EXPECT_EQ(read_file(a / "file"), "changed by the other name");
    fs::remove(b / "file");
    expect_links("d/second", 1);
    EXPECT_EQ(read_file(a / "d/second"), "changed by the other name");
}

TEST_F(MountNames, SpecialFilesKeepTheirType) {
    for (const mode_t type : {S_IFREG, S_IFIFO, S_IFSOCK}) {
        const std::string name = std::to_string(type);
        ASSERT_EQ(error_of(mknod((a / name).c_str(), type | 0600, 0)), 0);
        EXPECT_EQ(status_of(b / name).st_mode, type | 0600);
    }
}

TEST_F(MountNames, OpenDirectoryAndFifoOutliveTheirNames) {
    for (const fs::path& remover : {a, b}) {
        ASSERT_EQ(error_of(mkdir((a / "d").c_str(), 0700)), 0);
        ASSERT_EQ(error_of(mkfifo((a / "fifo").c_str(), 0600)), 0);
        const Descriptor folder(a / "d", O_RDONLY | O_DIRECTORY);
        const Descriptor fifo(a / "fifo", O_RDWR);
        fs::remove(remover / "d");
        fs::remove(remover / "fifo");

        EXPECT_EQ(folder.status().st_mode, S_IFDIR | 0700);
        EXPECT_EQ(folder.status().st_nlink, 0U);
        EXPECT_EQ(fifo.status().st_nlink, 0U);
        fifo.write("x");
        char byte = 0;
        EXPECT_EQ(read(fifo.number(), &byte, 1), 1);
    }
}

TEST_F(MountNames, ListingTellsTypesAndInodes) {
    fs::create_directories(a / "outer/d/folder");
    write_file(a / "outer/d/file", "");
    fs::create_symlink("file", a / "outer/d/link");
    const Listing listing = open_listing(b / "outer/d");
    Words names;
    while (const dirent* entry = readdir(listing.get())) {
        const struct stat status = status_of(b / "outer/d" / entry->d_name);
        EXPECT_EQ(entry->d_ino, status.st_ino) << entry->d_name;
        EXPECT_EQ(entry->d_type, IFTODT(status.st_mode)) << entry->d_name;
        names.emplace_back(entry->d_name);
    }
    EXPECT_EQ(names, (Words{".", "..", "file", "folder", "link"}));
}

TEST_F(MountNames, LongListingKeepsItsPlaceWhileEntriesComeAndGo) {
    Words names{".", ".."};
    for (int number = 10'000; number < 12'500; ++number) {
        names.push_back(std::to_string(number) + std::string(number % 90, 'x'));
        ASSERT_EQ(error_of(mknod((a / names.back()).c_str(), S_IFREG | 0600, 0)), 0);
    }
    const Listing listing = open_listing(b);
    EXPECT_EQ(next_names(listing, 100), Words(names.begin(), names.begin() + 100));
    const long place = telldir(listing.get());
    for (int index = 10; index < 20; ++index) fs::remove(a / names[index]);
    const Words rest(names.begin() + 100, names.end());
    EXPECT_EQ(next_names(listing), rest);
    seekdir(listing.get(), place);
    EXPECT_EQ(next_names(listing), rest);

    // The entries on both sides of the place go, and one comes just before it.
    for (int index = 99; index <= 100; ++index) fs::remove(a / names[index]);
    write_file(a / (names[98] + "y"), "");
    seekdir(listing.get(), place);
    EXPECT_EQ(next_names(listing), Words(rest.begin() + 1, rest.end()));

    names[99] = names[98] + "y";
    names.erase(names.begin() + 100);
    names.erase(names.begin() + 10, names.begin() + 20);
    write_file(a / names.emplace_back("new"), "");
    rewinddir(listing.get());
    EXPECT_EQ(next_names(listing), names);
}

TEST_F(MountNames, StatfsTellsTheClustersRoom) {
    write_file(a / "file", "");
    struct statvfs room{};
    ASSERT_EQ(error_of(statvfs(b.c_str(), &room)), 0);
    const ClusterUsage usage = must(connect().usage());
    EXPECT_GT(room.f_bavail, 0U);
    EXPECT_LE(room.f_bavail, room.f_blocks);
    // The disk under the cluster is shared with others, so its figures move.
    EXPECT_GT(room.f_blocks * room.f_frsize, usage.total_bytes / 2);
    EXPECT_LT(room.f_blocks * room.f_frsize, usage.total_bytes * 2);
    EXPECT_EQ(room.f_files - room.f_ffree, usage.inodes);
    EXPECT_EQ(room.f_namemax, 255U);
}

}  // namespace
}  // namespace gabion::test
