#include "cli/monitor/credentials.h"

#include <set>

#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "common/config/text_file.h"
#include "common/config/values.h"
#include "common/http/credentials.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> certified_hosts(const HttpConfig& config, const std::vector<std::string>& names) {
    std::set<std::string> hosts{"localhost", "127.0.0.1", "::1", host_name()};
    hosts.insert(names.begin(), names.end());
    std::vector<std::string> addresses = config.addresses;
    addresses.push_back(config.http.listen);
    for (const std::string& address : addresses) {
        const std::string_view host = config::host_of(address);
        // The part after '%' names an interface of this machine.
        if (!config::is_wildcard(host)) hosts.emplace(host.substr(0, host.find('%')));
    }
    return {hosts.begin(), hosts.end()};
}

/// Returns the files that it made.
Result<std::vector<std::string>> make_missing(const HttpConfig& config, const std::vector<std::string>& names) {
    const HttpSettings& settings = config.http;
    std::vector<std::string> made;
    const auto is_missing = [](const fs::path& file) { return !file.empty() && !exists(symlink_status(file)); };
    const auto write = [&](const fs::path& file, const std::string& text, unsigned mode) {
        made.push_back(file);
        return config::write_text_file(file, text, mode);
    };
    if (is_missing(settings.token_file)) TRY(write(settings.token_file, http::Token::generate(), 0600));
    if (is_missing(settings.certificate_file)) {
        const fs::path& key = settings.certificate_key_file;
        if (is_missing(key)) TRY(write(key, http::generate_certificate_key(), 0600));
        TRY(write(settings.certificate_file,
                  TRY(http::generate_certificate(key, config.server, certified_hosts(config, names))), 0644));
    }
    return made;
}

}  // namespace

std::string url_of(const HttpConfig& config) {
    const std::string& listen = config.http.listen;
    const std::string& named = config::is_wildcard(config::host_of(listen)) ? config.addresses.front() : listen;
    return fmt::format("{}://{}{}", config.http.certificate_file.empty() ? "http" : "https",
                       named.substr(0, named.rfind(':')), listen.substr(listen.rfind(':')));
}

Result<> init_http(const fs::path& file, const std::vector<std::string>& names, bool json) {
    const HttpConfig config = TRY(load_http_config(file));
    const HttpSettings& settings = config.http;
    if (settings.listen.empty()) {
        return fail(Errc::invalid_argument,
                    "{} names no HTTP port; add [http] with listen = \"0.0.0.0:7480\" or the like", file.native());
    }
    const HttpReport report{TRY(make_missing(config, names)), url_of(config), settings.token_file,
                            settings.certificate_file};
    // What was there already is checked now, rather than when the server next starts.
    if (!settings.token_file.empty()) TRY(http::Token::load(settings.token_file));
    if (!settings.certificate_file.empty()) {
        const auto tls = TRY(http::load_certificate(settings.certificate_file, settings.certificate_key_file));
        for (const std::string& name : names) {
            if (http::is_certified(tls, name)) continue;
            complain(fmt::format("{} is not good for {}; remove it to have another made",
                                 settings.certificate_file.native(), name));
        }
    }
    if (json) return print(to_json(report));

    std::string text;
    for (const std::string& made : report.created) text += fmt::format("Wrote {}\n", shown(made));
    text += fmt::format("Once it is started, {} answers at {}\n", config.server, report.url);
    if (!report.token_file.empty()) text += fmt::format("Its token is in {}\n", shown(report.token_file));
    if (!report.certificate_file.empty()) {
        text += fmt::format("Its certificate, for curl's --cacert and Prometheus's ca_file, is {}\n",
                            shown(report.certificate_file));
    }
    return print(text);
}

}  // namespace gabion::cli
