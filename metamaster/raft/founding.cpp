#include "metamaster/raft/founding.h"

#include <algorithm>

namespace gabion::master {

bool has_log(const RaftStorage& storage) { return storage.last_index() > 0; }

Task<Result<>> found_or_join(Env env, RaftStorage& storage, Peers& peers, Member self,
                             std::vector<MasterAddress> masters) {
    std::erase_if(masters, [&](const MasterAddress& master) { return master.name == self.master.name; });
    for (Deadline patience = env.loop.after(5s);; co_await sleep_until(env.loop.after(50ms))) {
        std::vector<Member> founders{self};
        for (const MasterAddress& master : masters) {
            const Peers::Acquaintance* peer = peers.find(master);
            if (peer == nullptr) continue;
            const Introduction& other = peer->introduction;
            if (std::ranges::find(other.founders, self.id, &Member::id) != other.founders.end())
                co_return co_await storage.found(other.founders);
            if (other.founded) {
                env.log.info("the cluster exists already, so this master joins it as a new member");
                co_return {};
            }
            founders.push_back({other.id, master});
        }
        if (founders.size() == masters.size() + 1) {
            std::ranges::sort(founders, {}, &Member::id);
            co_return co_await storage.found(std::move(founders));
        }
        if (env.loop.now() >= patience) {
            env.log.info("a new cluster starts once all its masters are up");
            patience = never;
        }
        peers.greet(masters);
    }
}

}  // namespace gabion::master
