#include <gmock/gmock.h>

#include "common/journal/journal.h"
#include "common/store/table.h"
#include "metamaster/ops/commands.h"
#include "tests/support/sim/solo.h"

namespace gabion {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Key = std::tuple<std::uint64_t, std::uint64_t>;
using Model = std::map<Key, std::uint64_t>;
constexpr Table<std::uint64_t, std::uint64_t, std::uint64_t> table{'t', "a number"};

Key draw_key(sim::Dice& dice) {
    return {dice.one_of<std::uint64_t>({0, 255, 256, ~std::uint64_t{0}}), dice.below(6) * 100};
}

/// Checks a lookup, and a scan of the rows that share the first part of `key`.
void expect_reads(sim::Solo& solo, Store& store, const Transaction& changes, const Model& model, const Key& key) {
    const auto read = [&](auto reader) { return solo.run(read_store(store, reader)).value(); };
    EXPECT_EQ(read([&] { return changes.get(table, key); }),
              model.contains(key) ? std::optional(model.at(key)) : std::nullopt);

    const std::size_t limit = solo.dice().between(1, 7);
    std::vector<std::pair<Key, std::uint64_t>> wanted;
    for (auto row = model.lower_bound(key); row != model.end() && wanted.size() < limit; ++row) {
        if (std::get<0>(row->first) == std::get<0>(key)) wanted.emplace_back(*row);
    }
    decltype(wanted) found;
    for (const auto& row : read([&] { return changes.scan<1>(table, key, limit); })) {
        found.emplace_back(row.key, row.value);
    }
    EXPECT_EQ(found, wanted);
}

TEST(Transaction, ReadsLikeAMapThroughChangesRollbacksAndCommits) {
    sim::Solo solo;
    const auto store = solo.run(solo.disk().open_store(Opening::create)).value();
    Transaction changes(*store, "space");
    Model model;
    std::vector<std::pair<std::size_t, Model>> savepoints;
    for (std::uint64_t step = 0; step < 5000 && !HasFailure(); ++step) {
        const Key key = draw_key(solo.dice());
        const std::uint64_t choice = solo.dice().below(20);
        if (choice < 8) {
            changes.put(table, key, model[key] = step);
        } else if (choice < 14) {
            changes.erase(table, key);
            model.erase(key);
        } else if (choice < 17) {
            savepoints.emplace_back(changes.savepoint(), model);
        } else if (choice < 19 && !savepoints.empty()) {
            changes.roll_back(savepoints.back().first);
            model = savepoints.back().second;
            savepoints.pop_back();
        } else if (choice == 19) {
            ASSERT_TRUE(solo.run(store->write(changes.finish())));
            savepoints.clear();
        }
        expect_reads(solo, *store, changes, model, draw_key(solo.dice()));
    }
}

using Records = std::vector<std::string>;

/// A journal, and the start that its owner would have checkpointed.
struct Ring {
    static constexpr std::uint64_t size = 16 * block_size;

    explicit Ring(std::uint64_t seed = 1) : solo(seed) { reopen().value(); }

    Result<Records> reopen() {
        journal.reset();
        Journal::Opened opened = TRY(solo.run(Journal::open(solo.env(), solo.disk(), start)));
        journal = std::move(opened.journal);
        Records records;
        for (const Buffer& record : opened.records) records.emplace_back(text_of(record.span()));
        return records;
    }

    void write(const std::string& record) { solo.run(journal->sync(journal->append(record))).value(); }

    void trim() {
        start = journal->cut();
        solo.run(journal->sync(start.position)).value();
        journal->trim(start);
    }

    void damage_batch(std::uint64_t index) {
        solo.disk().image("journal").flip_bits((start.position + (index * block_size) + 28) % size, std::byte{1});
    }

    void expect_refusal() {
        const Result<Records> records = reopen();
        ASSERT_TRUE(failed_with(records, Errc::damaged));
        EXPECT_THAT(records.error().message, HasSubstr(solo.disk().path()));
    }

    sim::Solo solo;
    JournalStart start = solo.run(Journal::create(solo.env(), solo.disk(), size)).value();
    std::unique_ptr<Journal> journal;
};

TEST(Journal, RecordsThatArriveDuringAWriteShareTheNextOne) {
    Ring ring;
    ring.solo.disk().device().set_latency({50ms, 50ms, 50ms});
    ring.journal->append("a", Buffer::copy_of(bytes_of("+body")));
    for (const char* record : {"b", "", "d"}) {
        ring.solo.run_for(10ms);
        EXPECT_FALSE(ring.journal->is_durable(ring.journal->append(record)));
    }
    ring.write("e");
    EXPECT_EQ(ring.journal->cut().position, ring.start.position + (2 * block_size));
    EXPECT_THAT(ring.reopen().value(), ElementsAre("a+body", "b", "", "d", "e"));
}

TEST(Journal, BatchesWrapAroundTheRingAndEarlierLapsStayForgotten) {
    Ring ring;
    for (char letter = 'a'; letter <= 'z'; ++letter) {
        const std::string record(2 * block_size, letter);
        ring.write(record);
        ASSERT_THAT(ring.reopen().value(), ElementsAre(record));
        ring.trim();
    }
    EXPECT_GT(ring.start.position, 4 * Ring::size);
}

TEST(Journal, AFullRingHoldsWritersBackAndAsksForACheckpoint) {
    Ring ring;
    while (ring.journal->has_room(100)) ring.write("filler");
    bool admitted = false;
    const auto wait = [&]() -> Task<> {
        co_await ring.journal->await_room(100);
        admitted = true;
    };
    ring.solo.spawn(wait());
    ring.solo.run(ring.journal->await_filling(never));
    ring.solo.run_for(10s);
    EXPECT_FALSE(admitted);
    ring.trim();
    ring.solo.run_for(1s);
    EXPECT_TRUE(admitted);
}

TEST(Journal, PowerLossKeepsAPrefixWithEverySyncedRecord) {
    std::size_t lost = 0;
    for (std::uint64_t seed = 1; seed <= 100; ++seed) {
        Ring ring(seed);
        sim::Dice& dice = ring.solo.dice();
        Records written;
        for (int crash = 0; crash < 20; ++crash) {
            if (!ring.journal->has_room(Ring::size / 2)) {
                ring.trim();
                written.clear();
            }
            std::vector<Journal::Position> positions(written.size());
            for (std::uint64_t count = dice.between(1, 4); count > 0; --count) {
                written.push_back(std::string(dice.below(5000), 'x') + std::to_string(dice.roll()));
                positions.push_back(ring.journal->append(written.back()));
                ring.solo.run_for(dice.between(0us, dice.one_in(8) ? 300'000us : 600us));
            }
            const auto synced = std::ranges::count_if(positions, std::bind_front(&Journal::is_durable, &*ring.journal));
            ring.journal.reset();
            ring.solo.crash(dice.one_in(4) ? sim::Crash::kill : sim::Crash::power_loss);
            const Result<Records> found = ring.reopen();
            ASSERT_TRUE(found) << "seed " << seed << ": " << found.error().message;
            ASSERT_GE(std::ssize(*found), synced) << "seed " << seed;
            lost += written.size() - found->size();
            written.resize(found->size());
            ASSERT_TRUE(*found == written) << "seed " << seed;
        }
    }
    EXPECT_GT(lost, 0) << "no crash came during a write";
}

TEST(Journal, DamageBeforeALaterBatchIsRefusedButALastBatchMayBeTorn) {
    Ring ring;
    for (const char* record : {"a", "b", "c"}) ring.write(record);
    ring.damage_batch(2);
    EXPECT_THAT(ring.reopen().value(), ElementsAre("a", "b"));
    ring.damage_batch(0);
    ring.expect_refusal();
}

TEST(Journal, DamageToTheLastBatchIsNoticedAfterAQuietSpell) {
    for (const bool restart : {false, true}) {
        Ring ring;
        ring.write("a");
        if (restart) ring.reopen().value();
        ring.solo.run_for(1s);
        ring.damage_batch(0);
        ring.expect_refusal();
    }
}

TEST(Journal, ARingThatWasCutShortIsRefused) {
    Ring ring;
    ring.solo.disk().image("journal").truncate(Ring::size - block_size);
    ring.expect_refusal();
}

TEST(Journal, AfterOneFailedWriteNothingIsAcknowledged) {
    Ring ring;
    ring.solo.disk().fail_next_sync();
    for (const char* record : {"a", "b"}) {
        EXPECT_TRUE(failed_with(ring.solo.run(ring.journal->sync(ring.journal->append(record))), Errc::io_error));
    }
    EXPECT_THAT(ring.solo.run(ring.journal->failure()).message, HasSubstr("writing the journal"));
}

TEST(MasterState, AMoveThatIsLoggedLateLeavesNoReplicaOnADiskThatIsBeingDrained) {
    using namespace master;
    sim::Solo solo;
    const auto store = solo.run(solo.disk().open_store(Opening::create)).value();
    const auto replicas_after_move = [&](Standing standing) {
        Transaction tables(*store);
        State state(tables);
        const ChunkId chunk = state.add_chunk({.copies = 1}).id;
        for (const DiskId disk : {DiskId{1}, DiskId{2}}) {
            if (!master::apply(state, PutDisk{{{disk}}})) return std::vector<DiskId>();
            const std::uint64_t version = master::apply(state, ReserveVersion{chunk}).value().reserved;
            if (disk == DiskId{2}) std::ignore = master::apply(state, SetStanding{{disk}, standing});
            std::ignore = master::apply(state, SetReplicas{chunk, version, {disk}});
        }
        return state.chunk(chunk).value().replicas;
    };
    const auto after = [&](Standing standing) {
        return solo.run(read_store(*store, [&] { return replicas_after_move(standing); })).value();
    };
    EXPECT_THAT(after(Standing::serving), ElementsAre(DiskId{2}));
    EXPECT_THAT(after(Standing::draining), ElementsAre(DiskId{1}));
}

}  // namespace
}  // namespace gabion
