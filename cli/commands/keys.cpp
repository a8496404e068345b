#include "cli/commands/keys.h"

#include <algorithm>

#include "cli/commands/admin_commands.h"
#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "common/config/values.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

/// A name may have been used by several keys in turn. The one that is still admitted is listed first.
Result<KeyReport> find_key(Admin& admin, const std::string& name) {
    const std::vector<KeyReport> keys = TRY(admin.ask(ListKeys{}));
    const auto key = std::ranges::find(keys, name, [](const KeyReport& known) { return known.principal.name; });
    if (key == keys.end()) return fail(Errc::not_found, "no key is called {}; see `gabion key list`", name);
    return *key;
}

Result<bool> admit(Admin& admin, const fs::path& file, const KeyOptions& options) {
    const ClientConfig config = TRY(load_client_config(file));
    if (config.settings.cluster.id != admin.settings().cluster.id)
        return fail(Errc::exists, "{} exists, and is for another cluster", file.native());
    return admin.ask(AddKey{options.name, options.admin ? Role::admin : Role::client, config.key.public_key,
                            options.directory, options.read_only});
}

}  // namespace

Result<> add_key(Admin& admin, const KeyOptions& options) {
    TRY(config::parse_name(options.name));
    if (options.directory.empty()) return fail(Errc::invalid_argument, "the directory is empty; for all, give /");
    const fs::path file = settings_file(options.folder, options.name);
    std::error_code unreadable;
    const bool is_new = !exists(file, unreadable);
    if (is_new) TRY(write_client(options.folder, admin.settings().cluster, options.name));

    const Result<bool> changed = admit(admin, file, options);
    if (!changed) return abandon_admission(file.parent_path(), is_new, changed.error());
    const KeyChange change{TRY(find_key(admin, options.name)), *changed, file.native()};
    if (options.json) return print(to_json(change));
    return print(
        fmt::format("The cluster admits {}. Its folder, {}, holds a secret key.\n"
                    "Move it to its host, and try there:\n"
                    "  gabion ls --config FOLDER/settings.toml\n",
                    options.name, shown(file.parent_path().native())));
}

Result<> list_keys(Admin& admin, const KeyOptions& options) {
    const KeyList keys{TRY(admin.ask(ListKeys{}))};
    return print(options.json ? to_json(keys) : to_text(keys));
}

Result<> revoke_key(Admin& admin, const KeyOptions& options) {
    KeyChange change{TRY(find_key(admin, options.name))};
    change.changed = TRY(admin.ask(RevokeKey{change.key.principal.key}));
    change.key.revoked = true;
    change.key.clients = 0;
    return print(options.json ? to_json(change) : fmt::format("{} is revoked\n", shown(options.name)));
}

}  // namespace gabion::cli
