#pragma once

#include <functional>
#include <map>
#include <optional>

#include "cli/monitor/board.h"
#include "common/rpc/master_link.h"
#include "common/wire/report_messages.h"
#include "common/wire/status.h"

namespace gabion::cli {

/// The answer to one question. However many want it, it is asked once at a time, and at most once a second.
template <class T>
class Recent {
public:
    Recent(Loop& loop, std::function<Task<T>()> ask) : loop_(loop), ask_(std::move(ask)), tasks_(loop) {}

    Task<T> get() {
        if (tasks_.empty() && loop_.now() >= good_until_) {
            answer_ = {};
            tasks_.spawn(refresh());
        }
        co_return *co_await answer_.get(never);
    }

private:
    Task<> refresh() {
        answer_.set(co_await ask_());
        good_until_ = loop_.after(1s);
    }

    Loop& loop_;
    std::function<Task<T>()> ask_;
    Later<T> answer_;
    Instant good_until_ = Instant::min();
    TaskGroup tasks_;
};

/// The cluster as its leader sees it, for a master that may or may not be that leader: it asks as any caller would.
/// While this master leads, each problem is logged when it arises and when it ends.
class ClusterView {
public:
    ClusterView(const Env& env, const ClusterSettings& cluster, const Board& board);

    Task<ClusterStatus> status() { return status_.get(); }
    Task<Result<ClientPage>> clients() { return clients_.get(); }
    Task<Result<History>> history(bool coarse) { return (coarse ? coarse_history_ : fine_history_).get(); }

private:
    struct Sighting {
        Problem problem;
        bool logged = false;
        bool missed = false;  ///< In the last look.
    };

    [[nodiscard]] Deadline deadline() const;
    Task<> keep_logging(const Board& board);
    void log_changes(const ClusterStatus& status);

    Env env_;
    MasterLink link_;
    Recent<ClusterStatus> status_;
    Recent<Result<ClientPage>> clients_;
    Recent<Result<History>> fine_history_;
    Recent<Result<History>> coarse_history_;
    std::map<std::pair<ProblemKind, std::string>, Sighting> sightings_;
    TaskGroup tasks_;
};

std::vector<Reading> readings_of(const ClusterStatus& status);

}  // namespace gabion::cli
