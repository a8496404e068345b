#include "common/auth/keys.h"

#include <fmt/ranges.h>

#include "tests/unit/platform/support.h"

namespace gabion {
namespace {

class Keys : public LoopTest {
protected:
    /// Reads the key file after replacing `old_text` in it.
    Result<SecretKey> read_edited(const std::string& old_text, const std::string& new_text) {
        fs::remove(path);
        must(write_key_file(path, key));
        std::string text = contents_of(path);
        text.replace(text.find(old_text), old_text.size(), new_text);
        std::ofstream(path) << text;
        return read_key_file(path);
    }

    const fs::path path = folder / "key";
    const SecretKey key = generate_key(loop.random());
};

// The first test vectors of RFC 7748 (6.1) and RFC 8032 (7.1).
TEST_F(Keys, AKeyFileOfFormatOneIsReadAndWrittenByteForByte) {
    const std::string text =
        "gabion-secret-key 1\n"
        "secret 77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"
        "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60\n"
        "public gabion1-8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
        "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a\n";
    std::ofstream(path) << text;
    fs::permissions(path, fs::perms::owner_read);
    must(write_key_file(folder / "copy", must(read_key_file(path))));
    EXPECT_EQ(contents_of(folder / "copy"), text);
}

TEST_F(Keys, AKeyDependsOnlyOnItsRandomness) {
    struct Counting final : Random {
        void fill(std::span<std::byte> bytes) override { std::ranges::fill(bytes, std::byte{++calls}); }
        std::uint8_t calls = 0;
    };
    Counting first;
    Counting second;
    const SecretKey made = generate_key(first);
    EXPECT_NE(made.control, made.data);
    EXPECT_EQ(generate_key(second).public_key, made.public_key);
    EXPECT_NE(generate_key(second).public_key, made.public_key);
}

TEST_F(Keys, APublicKeySurvivesItsTextAndNothingElseParses) {
    const std::string text = to_text(key.public_key);
    EXPECT_EQ(must(parse_public_key(text)), key.public_key);
    const std::string shorter = text.substr(0, text.size() - 2);
    for (const std::string& bad : {std::string(), shorter, text + "00", shorter + "0g", shorter + std::string(2, '\0'),
                                   "gabion2" + text.substr(7)}) {
        EXPECT_TRUE(fails(parse_public_key(bad), Errc::malformed, "not a public key")) << bad;
    }
}

TEST_F(Keys, AKeyFileIsPrivateAndNeverReplaced) {
    must(write_key_file(path, key));
    EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_TRUE(fails(write_key_file(path, generate_key(loop.random())), Errc::exists, path.native()));
    const SecretKey read = must(read_key_file(path));
    EXPECT_EQ(std::tie(read.control, read.data, read.public_key), std::tie(key.control, key.data, key.public_key));
}

TEST_F(Keys, AKeyFileThatIsMissingOrOpenToAllIsRefused) {
    EXPECT_TRUE(fails(read_key_file(path), Errc::not_found, path.native()));
    must(write_key_file(path, key));
    fs::permissions(path, fs::perms::others_read, fs::perm_options::add);
    EXPECT_TRUE(fails(read_key_file(path), Errc::permission_denied, "chmod 600"));
}

TEST_F(Keys, ADamagedKeyFileIsRefusedWithTheReason) {
    const std::string secret = fmt::format("{:02x}", fmt::join(key.data, ""));
    EXPECT_TRUE(fails(read_edited("gabion-secret-key", "[cluster]"), Errc::malformed, "not a Gabion key file"));
    EXPECT_TRUE(fails(read_edited("key 1", "key 2"), Errc::unsupported, "format 2"));
    EXPECT_TRUE(fails(read_edited(secret, "abc"), Errc::malformed, "secret line"));
    EXPECT_TRUE(fails(read_edited(secret, std::string(secret.size(), '0')), Errc::malformed, "does not belong"));
}

}  // namespace
}  // namespace gabion
