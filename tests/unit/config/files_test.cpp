#include "common/config/files.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "common/config/text_file.h"
#include "common/runtime/real/event_loop.h"

namespace gabion {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

class SettingsFiles : public testing::Test {
protected:
    void SetUp() override {
        std::string pattern = testing::TempDir() + "gabion-config-XXXXXX";
        ASSERT_NE(mkdtemp(pattern.data()), nullptr);
        folder = pattern;
        ASSERT_TRUE(write_key_file(folder / "secret.key", key));
    }

    void TearDown() override { remove_all(folder); }

    [[nodiscard]] fs::path saved(std::string_view text) const {
        EXPECT_TRUE(config::write_text_file(folder / "s.toml", text));
        return folder / "s.toml";
    }

    [[nodiscard]] std::string chunk_server_text() const {
        return fmt::format(R"(kind = "chunkserver"
key_file = "secret.key"
name = "chunk1"

[[disk]]
directory = "one"
address = "store1:7401"

[[disk]]
directory = "/srv/two"
address = "store1:7402"
capacity = "2GiB"

[tuning]
copies = 2
disk_lease = "1500ms"

[cluster]
id = "00000000000000ff"

[[cluster.master]]
name = "master1"
address = "store1:7400"
key = "{}"
)",
                           to_text(key.public_key));
    }

    /// The error for the file above with one change, less the folder's path.
    [[nodiscard]] std::string error_with(std::string_view before, std::string_view after) const {
        std::string text = chunk_server_text();
        text.replace(text.find(before), before.size(), after);
        const auto loaded = load_chunk_server_config(saved(text));
        return loaded ? "no error" : loaded.error().message.substr(folder.native().size() + 1);
    }

    [[nodiscard]] MasterConfig master() const {
        return {.settings = {.cluster = {ClusterId{7}, {{"master1", "store1:7400", key.public_key}}},
                             .name = "master1",
                             .listen = "0.0.0.0:7400",
                             .tuning = {.chunk_size = 16 * MiB, .repair_delay = 0s}},
                .directory = "a \"b\"",
                .principals = {{"ops", Role::admin, key.public_key}}};
    }

    EventLoop events;
    const SecretKey key = generate_key(events.random());
    fs::path folder;
};

TEST_F(SettingsFiles, AChunkServerHasSeveralDisksWithPathsRelativeToTheFile) {
    const auto loaded = load_chunk_server_config(saved(chunk_server_text()));
    ASSERT_TRUE(loaded) << loaded.error().message;
    ASSERT_EQ(loaded->disks.size(), 2U);
    EXPECT_EQ(loaded->key.public_key, key.public_key);
    EXPECT_EQ(loaded->disks[0].directory, folder / "one");
    EXPECT_EQ(loaded->disks[0].settings.capacity, 0U);
    EXPECT_EQ(loaded->disks[1].directory, "/srv/two");

    const DiskSettings& disk = loaded->disks[1].settings;
    EXPECT_EQ(disk.server, "chunk1");
    EXPECT_EQ(disk.host, host_name());
    EXPECT_EQ(disk.address, "store1:7402");
    EXPECT_EQ(disk.capacity, 2 * GiB);
    EXPECT_EQ(disk.cluster.id, ClusterId{255});
    EXPECT_EQ(disk.tuning.copies, 2U);
    EXPECT_EQ(disk.tuning.disk_lease, 1500ms);
    EXPECT_EQ(disk.tuning.client_lease, Tuning{}.client_lease);
}

TEST_F(SettingsFiles, AByteOrderMarkAndWindowsLineEndsChangeNothing) {
    const auto plain = load_chunk_server_config(saved(chunk_server_text()));
    std::string text = "\xEF\xBB\xBF";
    for (const char letter : chunk_server_text()) text += letter == '\n' ? "\r\n" : std::string(1, letter);
    const auto windows = load_chunk_server_config(saved(text));
    ASSERT_TRUE(plain && windows);
    EXPECT_EQ(to_toml(*windows, "k"), to_toml(*plain, "k"));
}

TEST_F(SettingsFiles, WhatEditorsAndShellsDoToAFileIsNamed) {
    std::string wide = "\xFF\xFE";
    for (const char letter : chunk_server_text()) wide += {letter, '\0'};
    for (const std::string& text : {wide, wide.substr(2), "\xFE\xFF" + wide.substr(3)}) {
        EXPECT_THAT(load_chunk_server_config(saved(text)).error().message, HasSubstr("UTF-16"));
    }
    EXPECT_THAT(load_chunk_server_config(saved("")).error().message, testing::EndsWith("s.toml is empty"));
    EXPECT_THAT(error_with("\n", "\r"), HasSubstr("not in CR alone"));
    EXPECT_THAT(error_with("name =", "name\u00A0="), HasSubstr("no-break space"));
    EXPECT_THAT(error_with("\"one\"", "\u201Cone\u201D"), HasSubstr("need straight quotes"));
    EXPECT_THAT(error_with("\"one\"", R"("disks\one")"), HasSubstr("backslash"));
    EXPECT_THAT(error_with("\"one\"", "\"~/one\""), HasSubstr("\"~/one\" is not expanded"));
    EXPECT_THAT(error_with("store1:7401", "fd00::1:7401"), HasSubstr("needs brackets"));
    EXPECT_THAT(error_with("store1:7401", "tcp://store1:7401"), HasSubstr("is a URL"));
    EXPECT_THAT(error_with("store1:7401", "0.0.0.0:7401"), HasSubstr("nobody can connect"));
    EXPECT_THAT(error_with("store1:7400", "[::]:7400"), HasSubstr("nobody can connect"));
}

TEST_F(SettingsFiles, AnHttpPortBeyondLoopbackAlwaysHasATokenAndACertificate) {
    const auto http_with = [&](std::string_view host, std::string_view more = "") {
        const std::string text = fmt::format("{}[http]\nlisten = '{}:7481'\n{}", chunk_server_text(), host, more);
        return load_chunk_server_config(saved(text)).value().http;
    };
    for (const std::string host : {"0.0.0.0", "[::]", "10.0.0.1", "store1", "127.0.0.1.example", "[::ffff:10.0.0.1]"}) {
        EXPECT_EQ(http_with(host),
                  HttpSettings(host + ":7481", folder / "http.token", folder / "http.crt", folder / "http.key"));
    }
    for (const std::string host : {"127.0.0.1", "127.8.0.1", "[::1]", "localhost"}) {
        EXPECT_EQ(http_with(host), HttpSettings{host + ":7481"});
    }
    EXPECT_EQ(http_with("[::1]", "token_file = 't'"), HttpSettings("[::1]:7481", folder / "t"));
    EXPECT_THAT(error_with("[tuning]", "[http]\nlisten = '[::]:1'\ntoken_file = ''\n[tuning]"),
                HasSubstr("http.token_file: must not be empty"));
}

TEST_F(SettingsFiles, AMisspeltSettingIsNamedWithItsLineAndTheNearName) {
    EXPECT_EQ(error_with("address", "adress"), "s.toml:7: unknown setting \"disk.adress\"; did you mean \"address\"?");
    EXPECT_EQ(error_with("[tuning]", "[tunning]"), "s.toml:14: unknown setting \"tunning\"; did you mean \"tuning\"?");
    EXPECT_EQ(error_with("kind", "knd"), "s.toml:1: unknown setting \"knd\"; did you mean \"kind\"?");
}

TEST_F(SettingsFiles, AMissingSettingIsNamedWithTheLineOfItsTable) {
    EXPECT_EQ(error_with("address = \"store1:7402\"", ""), "s.toml:9: missing setting \"disk.address\"");
    EXPECT_EQ(error_with("name = \"chunk1\"", ""), "s.toml:1: missing setting \"name\"");
}

TEST_F(SettingsFiles, AWrongValueIsNamedWithItsLine) {
    EXPECT_THAT(error_with("copies = 2", "copies = \"2\""), StartsWith("s.toml:15: tuning.copies: must be a whole"));
    EXPECT_THAT(error_with("copies = 2", "copies = -1"), StartsWith("s.toml:15: tuning.copies: -1 is out of range"));
    EXPECT_THAT(error_with("\"1500ms\"", "1500"), StartsWith("s.toml:16: tuning.disk_lease: must be in quotes"));
    EXPECT_THAT(error_with("\"2GiB\"", "2GiB"), StartsWith("s.toml:12: capacity: not valid TOML"));
    EXPECT_THAT(error_with("store1:7401", "store1"), StartsWith("s.toml:7: disk.address: \"store1\" is not HOST:PORT"));
    EXPECT_THAT(error_with("00ff", "ff"), StartsWith("s.toml:19: cluster.id: "));
    EXPECT_THAT(error_with("secret.key", "lost.key"), StartsWith("s.toml:2: key_file: cannot open "));
}

TEST_F(SettingsFiles, TwoDisksCannotShareADirectoryOrAnAddress) {
    EXPECT_THAT(error_with("/srv/two", "./one/"), testing::MatchesRegex("s.toml:10: disk.directory: .* is used twice"));
    EXPECT_EQ(error_with("7402", "7401"), "s.toml:11: disk.address: \"store1:7401\" is used twice");
}

TEST_F(SettingsFiles, AFileOfAnotherKindIsToldApart) {
    EXPECT_THAT(load_client_config(saved(chunk_server_text())).error().message,
                HasSubstr("these are a chunkserver's settings, but a client's are needed"));
}

TEST_F(SettingsFiles, AMastersSettingsReadBackAsWritten) {
    const auto loaded = load_master_config(saved(to_toml(master(), "secret.key")));
    ASSERT_TRUE(loaded) << loaded.error().message;
    EXPECT_EQ(loaded->directory, folder / "a \"b\"");
    EXPECT_EQ(loaded->settings.listen, "0.0.0.0:7400");
    EXPECT_EQ(loaded->settings.tuning.chunk_size, 16 * MiB);
    EXPECT_EQ(loaded->settings.tuning.repair_delay, 0s);
    ASSERT_EQ(loaded->principals.size(), 1U);
    EXPECT_EQ(loaded->principals[0].role, Role::admin);
}

TEST_F(SettingsFiles, AClientsSettingsReadBackAsWritten) {
    const ClientConfig client{.settings = {.cluster = master().settings.cluster, .read_buffer_size = 8 * MiB}};
    const auto loaded = load_client_config(saved(to_toml(client, "secret.key")));
    ASSERT_TRUE(loaded) << loaded.error().message;
    EXPECT_EQ(loaded->settings.read_buffer_size, 8 * MiB);
    EXPECT_EQ(loaded->settings.cluster.masters.at(0).key, key.public_key);
}

TEST_F(SettingsFiles, AMasterMustBeListedWithItsOwnKeyAmongAnOddNumber) {
    const auto error_for = [&](const MasterConfig& config) {
        const auto loaded = load_master_config(saved(to_toml(config, "secret.key")));
        return loaded ? "no error" : loaded.error().message;
    };
    const PublicKey other = generate_key(events.random()).public_key;
    MasterConfig config = master();
    config.settings.name = "master9";
    EXPECT_THAT(error_for(config), HasSubstr("no [[cluster.master]] is called \"master9\""));

    config = master();
    config.settings.cluster.masters[0].key = other;
    EXPECT_THAT(error_for(config), HasSubstr("key_file: this is not the key"));

    config = master();
    for (int number = 2; number <= 8; ++number) {
        PublicKey key = other;
        key.control.at(0) ^= static_cast<std::byte>(number);
        config.settings.cluster.masters.push_back(
            {fmt::format("master{}", number), fmt::format("store{}:7400", number), key});
    }
    EXPECT_THAT(error_for(config), HasSubstr("1 to 7 masters, not 8"));
}

}  // namespace
}  // namespace gabion
