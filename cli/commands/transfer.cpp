#include "cli/commands/client_commands.h"
#include "cli/copy/copy.h"

namespace gabion::cli {

Result<> put(const Context& context, const Paths& paths) {
    const Paths sources(paths.begin(), paths.end() - 1);
    return copy_paths(*make_local_tree(context.interruption), sources, *make_cluster_tree(context.client), paths.back(),
                      context.interruption);
}

Result<> get(const Context& context, const Paths& paths) {
    const Paths sources(paths.begin(), paths.end() - 1);
    if (paths.back() == "-") return cat(context, sources);
    return copy_paths(*make_cluster_tree(context.client), sources, *make_local_tree(context.interruption), paths.back(),
                      context.interruption);
}

}  // namespace gabion::cli
