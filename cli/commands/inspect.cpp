// `gabion clients` and `gabion stat`, which put the leader's pages together.
#include "cli/commands/admin_commands.h"
#include "cli/support/output.h"
#include "cli/support/reports.h"

namespace gabion::cli {
namespace {

Result<> add_remaining_holds(Admin& admin, ClientReport& client) {
    while (client.next_hold != InodeId{}) {
        const ListClients request{client.id, std::exchange(client.next_hold, {}), 1, ListClients::max_holds};
        const ClientPage page = TRY(admin.ask(request));
        if (page.clients.empty() || page.clients.front().id != client.id) break;
        const ClientReport& rest = page.clients.front();
        client.holds.insert(client.holds.end(), rest.holds.begin(), rest.holds.end());
        client.next_hold = rest.next_hold;
    }
    return {};
}

Result<ClientPage> one_client(Admin& admin, ClientId id) {
    const ClientPage page = TRY(admin.ask(ListClients{.first = id, .clients = 1}));
    if (page.clients.empty() || page.clients.front().id != id)
        return fail(Errc::not_found, "no client {} is connected; see `gabion clients`", raw(id));
    return ClientPage{page.clients};
}

Result<ClientPage> every_client(Admin& admin) {
    ClientPage all;
    do {
        const ClientPage page = TRY(admin.ask(ListClients{.first = all.next}));
        all.clients.insert(all.clients.end(), page.clients.begin(), page.clients.end());
        all.next = page.next;
    } while (all.next != ClientId{});
    return all;
}

void add_hole(StatReport& report, std::uint64_t begin, std::uint64_t end) {
    if (begin < end) report.extents.push_back({.extent = {begin, end - begin}});
}

Result<> add_extents(Admin& admin, StatReport& report, std::uint64_t offset, std::uint64_t limit) {
    const std::uint64_t size = report.file.info.size;
    for (bool more = true; more;) {
        if (limit == 0) {
            report.next_offset = offset;
            return {};
        }
        FileLayout page = TRY(admin.ask(LocateFile{InodeId{report.file.info.inode}, offset, limit}));
        report.copies = page.copies;
        for (PlacedExtent& placed : page.extents) {
            Extent& extent = placed.extent;
            // The masters know only how long the open extent may grow.
            if (extent.open) extent.length = std::min(extent.length, size - std::min(size, extent.offset));
            add_hole(report, offset, extent.offset);
            offset = std::max(offset, extent.end());
            report.extents.push_back(std::move(placed));
        }
        limit -= std::min<std::uint64_t>(limit, page.extents.size());
        more = page.more;
    }
    add_hole(report, offset, size);
    return {};
}

}  // namespace

Result<> list_clients(Admin& admin, const ClientsOptions& options) {
    ClientPage page = TRY(options.id ? one_client(admin, ClientId{*options.id}) : every_client(admin));
    for (ClientReport& client : page.clients) {
        if (options.id || options.all) TRY(add_remaining_holds(admin, client));
    }
    return print(options.json ? to_json(page) : to_text(page));
}

Result<> show_stat(Admin& admin, const FileReport& file, const StatOptions& options) {
    if (file.info.type != FileType::file) return print(options.json ? to_json(file) : to_text(StatReport{file}));
    StatReport report{file};
    TRY(in_context(file.path, add_extents(admin, report, options.from, options.limit)));
    return print(options.json ? to_json(report) : to_text(report));
}

}  // namespace gabion::cli
