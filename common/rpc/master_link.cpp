#include "common/rpc/master_link.h"

#include <algorithm>

namespace gabion {
namespace {

constexpr Duration survey_period = 100ms;
constexpr Duration refresh_period = 1s;
constexpr Duration patience = 250ms;
constexpr Duration hello_timeout = 3s;

/// Whatever has become of a request by now, it does no harm to send it again.
constexpr Duration longest_answer = 15s;

}  // namespace

MasterLink::MasterLink(const Env& env, const ClusterSettings& cluster, Channel::Dispatch dispatch)
    : env_(env), cluster_(cluster.id), channels_(env, Plane::control, std::move(dispatch)), tasks_(env.loop) {
    learn(cluster.masters, true);
}

void MasterLink::learn(const std::vector<MasterAddress>& masters, bool is_current) {
    for (const MasterAddress& master : masters) {
        const auto known =
            std::ranges::find(masters_, master.name, [](const Master& entry) { return entry.settings.name; });
        if (known == masters_.end()) {
            masters_.push_back({.settings = master, .asked = Instant::min()});
        } else if (is_current && known->settings.key != master.key) {
            // Only one that has been replaced: the caller may reach the others by another address than the masters do.
            known->settings = master;
        }
    }
}

Task<Result<std::shared_ptr<Channel>>> MasterLink::find_leader(Deadline deadline) {
    const auto refuses_us = [](const Master& master) {
        return master.trouble && master.trouble->code == Errc::permission_denied;
    };
    while (!leader_ || leader_->failure()) {
        if (env_.loop.now() >= deadline)
            co_return fail(Errc::timed_out, "no master leads the cluster ({})", troubles());
        survey();
        co_await surveyed_.wait(std::min(deadline, env_.loop.after(survey_period)));
        // One master that refuses may just be new, or behind. A majority speaks for the cluster.
        if ((!leader_ || leader_->failure()) &&
            2 * std::ranges::count_if(masters_, refuses_us) > std::ssize(masters_)) {
            co_return fail(Errc::permission_denied, "the masters refuse this key or these settings ({})", troubles());
        }
    }
    // It must hear of new masters while one that it knows is still there to tell.
    for (Master& master : masters_) {
        if (master.settings.key.control == leader_->peer()) begin_asking(master, refresh_period);
    }
    co_return leader_;
}

Task<Result<>> MasterLink::await_answer(RawCall& call, const std::shared_ptr<Channel>& leader, Deadline deadline) {
    const Deadline give_up = env_.loop.after(longest_answer);
    while (!co_await call.wait(std::min(deadline, env_.loop.after(patience)))) {
        if (env_.loop.now() >= deadline) co_return fail(Errc::timed_out, "the leading master did not answer in time");
        if ((leader_ && leader_ != leader) || env_.loop.now() >= give_up) break;
        survey();
    }
    co_return {};
}

void MasterLink::survey() {
    for (Master& master : masters_) begin_asking(master, survey_period);
}

void MasterLink::begin_asking(Master& master, Duration period) {
    if (master.asking || env_.loop.now() < master.asked + period) return;
    master.asking = true;
    master.asked = env_.loop.now();
    tasks_.spawn(ask(master));
}

Task<> MasterLink::ask(Master& master) {
    const std::shared_ptr<Channel> channel = channels_.to({master.settings.address, master.settings.key.control});
    const Result<Greeting> greeting = co_await channel->call(Hello{}, env_.loop.after(hello_timeout));
    master.asking = false;
    if (!greeting) {
        master.trouble = greeting.error();
        channel->close();
    } else if (greeting->cluster != cluster_) {
        master.trouble = {Errc::permission_denied, "it belongs to another cluster"};
    } else if (!greeting->leading) {
        learn(greeting->masters, false);
        master.trouble = {Errc::not_leader, "it is up, but not leading"};
    } else {
        master.trouble.reset();
        learn(greeting->masters, true);
        if (!leader_ || leader_->failure() || greeting->term > leader_term_) {
            leader_ = channel;
            leader_term_ = greeting->term;
        }
    }
    surveyed_.notify();
}

std::vector<MasterLink::Contact> MasterLink::contacts() const {
    std::vector<Contact> contacts;
    contacts.reserve(masters_.size());
    for (const Master& master : masters_) {
        const bool leads = leader_ && !leader_->failure() && leader_->peer() == master.settings.key.control;
        contacts.push_back({master.settings, master.trouble ? master.trouble->code == Errc::not_leader : leads});
    }
    return contacts;
}

std::string MasterLink::troubles() const {
    std::string text;
    for (const Master& master : masters_) {
        const std::string trouble = master.trouble ? master.trouble->message : "no answer";
        const std::string at = trouble.contains(master.settings.address) ? "" : " at " + master.settings.address;
        text += fmt::format("{}{}{}: {}", text.empty() ? "" : "; ", master.settings.name, at, trouble);
    }
    return text;
}

}  // namespace gabion
