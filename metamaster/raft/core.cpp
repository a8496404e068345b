#include "metamaster/raft/core.h"

#include <algorithm>
#include <cassert>
#include <cstdarg>
#include <cstdio>
#include <span>

// raft.h is not valid C++: it declares types inside static_assert.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wkeyword-macro"
#define static_assert(...)
extern "C" {
#include <raft.h>
}
#undef static_assert
#pragma clang diagnostic pop

namespace gabion::master {
namespace {

constexpr unsigned max_entries_in_flight = 256;

// The versions of the library's message structs that have every field we fill in.
constexpr unsigned char vote_version = 2;
constexpr unsigned char appended_version = 2;

raft_time milliseconds_of(Duration duration) { return std::chrono::floor<std::chrono::milliseconds>(duration).count(); }

/// The library keeps one string for each server, and hands it back with each message to that server.
std::string text_of(const MasterAddress& master) {
    return fmt::format("{} {} {}", to_text(master.key), master.address, master.name);
}

Result<MasterAddress> parse_master(std::string_view text) {
    const std::size_t first = text.find(' ');
    const std::size_t second = text.find(' ', first + 1);
    if (second == std::string_view::npos) return fail(Errc::malformed, "a master's address is malformed");
    return MasterAddress{std::string(text.substr(second + 1)), std::string(text.substr(first + 1, second - first - 1)),
                         TRY(parse_public_key(text.substr(0, first)))};
}

/// The caller, or the library, must close it.
raft_configuration configuration_of(const std::vector<Member>& members) {
    raft_configuration configuration;
    raft_configuration_init(&configuration);
    for (const Member& member : members) {
        const int role = member.voter ? RAFT_VOTER : RAFT_STANDBY;
        GABION_ASSERT(raft_configuration_add(&configuration, raw(member.id), text_of(member.master).c_str(), role) ==
                      0);
    }
    return configuration;
}

raft_snapshot_metadata metadata_of(LogPosition last, const Membership& membership) {
    return {last.index, last.term, configuration_of(membership.members), membership.index};
}

/// Views of `entries`. The library frees an entry's `batch`, but only reads its bytes, so a token will do for that.
std::vector<raft_entry> views_of(std::vector<Entry>& entries) {
    void* token = entries.empty() ? nullptr : raft_malloc(1);
    std::vector<raft_entry> views;
    views.reserve(entries.size());
    for (Entry& entry : entries) {
        const auto type = static_cast<raft_entry_type>(RAFT_COMMAND + std::to_underlying(entry.kind));
        views.push_back({entry.term, type, {entry.data.data(), entry.data.size()}, token});
    }
    return views;
}

/// Fills in a message for the library. `views` must live until it has been stepped.
struct Importer {
    raft_message& message;
    raft_term term;
    const Membership& snapshot_membership;
    std::vector<raft_entry>& views;

    void operator()(const RequestVote& body) const {
        message.type = RAFT_REQUEST_VOTE;
        message.request_vote = {vote_version,   term,         message.server_id, body.last.index,
                                body.last.term, body.invited, body.pre_vote};
    }
    void operator()(const TimeoutNow& body) const {
        message.type = RAFT_TIMEOUT_NOW;
        message.timeout_now = {0, term, body.last.index, body.last.term};
    }
    void operator()(const Vote& body) const {
        message.type = RAFT_REQUEST_VOTE_RESULT;
        message.request_vote_result = {vote_version, term, body.granted, body.pre_vote, 0, 0};
    }
    void operator()(AppendEntries& body) const {
        views = views_of(body.entries);
        message.type = RAFT_APPEND_ENTRIES;
        message.append_entries = {0,
                                  term,
                                  body.previous.index,
                                  body.previous.term,
                                  body.commit_index,
                                  views.data(),
                                  static_cast<unsigned>(views.size())};
    }
    void operator()(const Appended& body) const {
        message.type = RAFT_APPEND_ENTRIES_RESULT;
        message.append_entries_result = {appended_version, term, body.rejected, body.last_index, 0, 0};
    }
    void operator()(const InstallSnapshot& body) const {
        message.type = RAFT_INSTALL_SNAPSHOT;
        message.install_snapshot = {0,
                                    term,
                                    body.last.index,
                                    body.last.term,
                                    configuration_of(snapshot_membership.members),
                                    snapshot_membership.index,
                                    {}};
    }
};

void export_body(const raft_message& message, RaftCore::Outgoing& outgoing) {
    RaftMessage& out = outgoing.message;
    if (message.type == RAFT_REQUEST_VOTE) {
        const raft_request_vote& body = message.request_vote;
        out.term = body.term;
        out.body = RequestVote{{body.last_log_index, body.last_log_term}, body.pre_vote, body.disrupt_leader};
    } else if (message.type == RAFT_TIMEOUT_NOW) {
        out.term = message.timeout_now.term;
        out.body = TimeoutNow{{message.timeout_now.last_log_index, message.timeout_now.last_log_term}};
    } else if (message.type == RAFT_REQUEST_VOTE_RESULT) {
        const raft_request_vote_result& body = message.request_vote_result;
        out.term = body.term;
        out.body = Vote{body.vote_granted, body.pre_vote};
    } else if (message.type == RAFT_APPEND_ENTRIES) {
        const raft_append_entries& body = message.append_entries;
        out.term = body.term;
        out.body = AppendEntries{{body.prev_log_index, body.prev_log_term}, body.leader_commit};
        outgoing.entry_count = body.n_entries;
    } else if (message.type == RAFT_APPEND_ENTRIES_RESULT) {
        const raft_append_entries_result& body = message.append_entries_result;
        out.term = body.term;
        out.body = Appended{body.rejected, body.last_log_index};
    } else {
        GABION_ASSERT(message.type == RAFT_INSTALL_SNAPSHOT);
        out.term = message.install_snapshot.term;
        out.body = InstallSnapshot{{message.install_snapshot.last_index, message.install_snapshot.last_term}};
    }
}

}  // namespace

std::string encode_members(const std::vector<Member>& members) {
    raft_configuration configuration = configuration_of(members);
    raft_buffer buffer{};
    GABION_ASSERT(raft_configuration_encode(&configuration, &buffer) == 0);
    std::string data(static_cast<const char*>(buffer.base), buffer.len);
    raft_free(buffer.base);
    raft_configuration_close(&configuration);
    return data;
}

Result<std::vector<Member>> decode_members(std::string data) {
    const raft_buffer buffer{data.data(), data.size()};
    raft_configuration configuration{};
    if (data.empty() || raft_configuration_decode(&buffer, &configuration) != 0)
        return fail(Errc::malformed, "a membership is malformed");
    const std::unique_ptr<raft_configuration, decltype(&raft_configuration_close)> owner(&configuration,
                                                                                         raft_configuration_close);
    std::vector<Member> members;
    for (const raft_server& server : std::span(configuration.servers, configuration.n)) {
        members.push_back({NodeId{server.id}, TRY(parse_master(server.address)), server.role == RAFT_VOTER});
    }
    return members;
}

struct RaftCore::Impl {
    Loop& loop;
    Member self;
    Instant epoch;
    Instant leader_heard = epoch;
    raft state{};

    Result<Update> try_step(raft_event event) {
        event.time = milliseconds_of(loop.now() - epoch);
        raft_update changes{};
        if (const int code = raft_step(&state, &event, &changes); code != 0) {
            return fail(code == RAFT_NOTLEADER ? Errc::not_leader : Errc::conflict, "raft: {}", raft_strerror(code));
        }
        Update update{.hard_state_changed =
                          (changes.flags & ((RAFT_UPDATE_CURRENT_TERM) | (RAFT_UPDATE_VOTED_FOR))) != 0};
        if ((changes.flags & (RAFT_UPDATE_ENTRIES)) != 0) {
            update.first_index = changes.entries.index;
            for (const raft_entry& entry : std::span(changes.entries.batch, changes.entries.n)) {
                update.entries.push_back({entry.term, static_cast<EntryKind>(entry.type - RAFT_COMMAND),
                                          std::string(static_cast<const char*>(entry.buf.base), entry.buf.len)});
            }
            raft_free(changes.entries.batch->batch);
        }
        if ((changes.flags & (RAFT_UPDATE_SNAPSHOT)) != 0) {
            update.install_snapshot = true;
            raft_configuration_close(&changes.snapshot.metadata.configuration);
        }
        for (const raft_message& message : std::span(changes.messages.batch, changes.messages.n)) {
            Outgoing& outgoing = update.messages.emplace_back(parse_master(message.server_address).value(),
                                                              RaftMessage{self, NodeId{message.server_id}});
            export_body(message, outgoing);
        }
        return update;
    }

    /// Outside `submit`, the library fails only when memory runs out or committed entries conflict.
    Update step(const raft_event& event) {
        Result<Update> update = try_step(event);
        GABION_ASSERT(update.has_value());
        return std::move(*update);
    }
};

RaftCore::RaftCore(const Env& env, Member self, Duration election_timeout)
    : impl_(std::make_unique<Impl>(env.loop, std::move(self), env.loop.now())) {
    raft* state = &impl_->state;
    GABION_ASSERT(raft_init(state, nullptr, nullptr, raw(impl_->self.id), text_of(impl_->self.master).c_str()) == 0);
    raft_seed(state, static_cast<unsigned>(env.random.next()));
    const auto timeout = static_cast<unsigned>(milliseconds_of(election_timeout));
    raft_set_election_timeout(state, timeout);
    raft_set_heartbeat_timeout(state, timeout / 5);
    raft_set_install_snapshot_timeout(state, timeout * 4);
    raft_set_pre_vote(state, true);
    raft_set_max_inflight_entries(state, max_entries_in_flight);
}

RaftCore::~RaftCore() { raft_close(&impl_->state, nullptr); }

RaftCore::Update RaftCore::start(HardState state, LogPosition applied, const Membership& membership,
                                 std::uint64_t first_index, std::vector<Entry> entries) {
    std::optional<raft_snapshot_metadata> metadata;
    if (applied.index > 0) metadata = metadata_of(applied, membership);
    std::vector<raft_entry> views = views_of(entries);
    Update update = impl_->step({.type = RAFT_START,
                                 .start = {state.term, raw(state.voted_for), metadata ? &*metadata : nullptr,
                                           first_index, views.data(), static_cast<unsigned>(views.size())}});
    if (!views.empty()) raft_free(views.front().batch);
    return update;
}

RaftCore::Update RaftCore::receive(RaftMessage message, const Membership& snapshot_membership) {
    if (auto* append = std::get_if<AppendEntries>(&message.body)) {
        // The library gives a membership entry the index of the first new entry in its message, so it must be first.
        // The leader sends the rest again.
        const auto later = append->entries | std::views::drop(1);
        append->entries.erase(std::ranges::find(later, EntryKind::membership, &Entry::kind), append->entries.end());
        // It would also lower its commit index to the end of a short message.
        if (append->previous.index + append->entries.size() < commit_index()) append->commit_index = 0;
    }
    const std::string sender = text_of(message.from.master);
    raft_message imported{.server_id = raw(message.from.id), .server_address = sender.c_str()};
    std::vector<raft_entry> views;
    std::visit(Importer{imported, message.term, snapshot_membership, views}, message.body);
    // Raft wants a vote given whatever the voter's own log says of it, since the entry that promotes it may have been
    // lost on the way, and the candidate then cannot win without it. The library refuses, so it is told otherwise.
    const std::span servers(impl_->state.configuration.servers, impl_->state.configuration.n);
    const auto own = std::ranges::find(servers, raw(impl_->self.id), &raft_server::id);
    const bool stands_in = imported.type == RAFT_REQUEST_VOTE && own != servers.end() && own->role == RAFT_STANDBY;
    if (stands_in) {
        own->role = RAFT_VOTER;
        // Nor does the library ever let a standby forget its leader.
        imported.request_vote.disrupt_leader |=
            impl_->loop.now() > impl_->leader_heard + std::chrono::milliseconds(impl_->state.election_timeout);
    }
    if (imported.type == RAFT_APPEND_ENTRIES && message.term >= hard_state().term)
        impl_->leader_heard = impl_->loop.now();
    Update update = impl_->step({.type = RAFT_RECEIVE, .receive = {&imported}});
    if (stands_in) own->role = RAFT_STANDBY;
    return update;
}

RaftCore::Update RaftCore::timeout() { return impl_->step({.type = RAFT_TIMEOUT}); }

Result<RaftCore::Update> RaftCore::submit(EntryKind kind, std::string data) {
    std::vector<Entry> entries;
    entries.push_back({hard_state().term, kind, std::move(data)});
    std::vector<raft_entry> views = views_of(entries);
    Result<Update> update = impl_->try_step({.type = RAFT_SUBMIT, .submit = {views.data(), 1}});
    if (!update) raft_free(views.front().batch);
    return update;
}

Result<RaftCore::Update> RaftCore::hand_over(NodeId successor) {
    return impl_->try_step({.type = RAFT_TRANSFER, .transfer = {raw(successor)}});
}

RaftCore::Update RaftCore::persisted(std::uint64_t index) {
    return impl_->step({.type = RAFT_PERSISTED_ENTRIES, .persisted_entries = {index}});
}

RaftCore::Update RaftCore::membership_committed(const Membership& membership) {
    return impl_->step(
        {.type = RAFT_CONFIGURATION, .configuration = {membership.index, configuration_of(membership.members)}});
}

RaftCore::Update RaftCore::snapshot_taken(LogPosition last, const Membership& membership, std::size_t trailing) {
    return impl_->step(
        {.type = RAFT_SNAPSHOT, .snapshot = {metadata_of(last, membership), static_cast<unsigned>(trailing)}});
}

RaftCore::Update RaftCore::snapshot_installed(LogPosition last, const Membership& membership) {
    return impl_->step(
        {.type = RAFT_PERSISTED_SNAPSHOT, .persisted_snapshot = {metadata_of(last, membership), 0, true}});
}

HardState RaftCore::hard_state() const {
    return {raft_current_term(&impl_->state), NodeId{raft_voted_for(&impl_->state)}};
}
bool RaftCore::is_leader() const { return raft_state(&impl_->state) == RAFT_LEADER; }
std::uint64_t RaftCore::commit_index() const { return raft_commit_index(&impl_->state); }
std::uint64_t RaftCore::last_stored() const { return impl_->state.last_stored; }

std::uint64_t RaftCore::match_index(NodeId member) const {
    raft_index index = 0;
    return raft_match_index(&impl_->state, raw(member), &index) == 0 ? index : 0;
}

Deadline RaftCore::next_timeout() const {
    return impl_->epoch + std::chrono::milliseconds(raft_timeout(&impl_->state));
}

}  // namespace gabion::master
