#include <gmock/gmock.h>

#include "tests/sim/check/file_history.h"
#include "tests/sim/check/lock_history.h"
#include "tests/sim/check/log_history.h"
#include "tests/sim/check/tree_history.h"
#include "tests/support/sim/dice.h"

namespace gabion::sim {
namespace {

Call during(int start, int end, Effect effect = Effect::happened) { return {start * 1s, end * 1s, effect}; }

std::string verdict_of(const Result<>& verdict) { return verdict ? "accepted" : verdict.error().message; }

MATCHER(Accepted, "") { return arg == "accepted"; }
auto rejected_as(const std::string& words) { return testing::HasSubstr(words); }

class LogChecker : public testing::Test {
protected:
    /// Every record has 10 bytes.
    std::string append(std::uint64_t appender, Call call, std::uint64_t offset = 0) {
        LogHistory::Record& record = history.add_record(appender, 10);
        record.call = call;
        record.offset = offset;
        return std::string(text_of(history.content_of(record).span()));
    }

    std::string verdict(const std::string& content) { return verdict_of(history.check(bytes_of(content))); }

    LogHistory history{7};
};

TEST_F(LogChecker, WantsEachAcknowledgedRecordOnceAndWholeAtItsOffset) {
    const std::string first = append(1, during(1, 4), 0);
    const std::string second = append(2, during(2, 3), 10);
    EXPECT_THAT(verdict(first + second), Accepted());
    EXPECT_THAT(verdict(first), rejected_as("is lost"));
    EXPECT_THAT(verdict(first + second + second), rejected_as("twice"));
    EXPECT_THAT(verdict(second + first), rejected_as("but is at"));
    EXPECT_THAT(verdict(first + second.substr(0, 9)), rejected_as("not whole"));
    EXPECT_THAT(verdict(first + std::string(4, '\0') + second), rejected_as("start no record"));
}

TEST_F(LogChecker, AllowsAnUnknownOutcomeAtMostOnceAndATimeoutNever) {
    const std::string unknown = append(1, during(1, 2, Effect::unknown));
    const std::string timed_out = append(2, during(1, 2, Effect::none));
    EXPECT_THAT(verdict(""), Accepted());
    EXPECT_THAT(verdict(unknown), Accepted());
    EXPECT_THAT(verdict(unknown + unknown), rejected_as("twice"));
    EXPECT_THAT(verdict(timed_out), rejected_as("changed nothing"));
}

TEST_F(LogChecker, HoldsAnAppenderToItsOrder) {
    const std::string ahead = append(1, during(1, 3, Effect::unknown));
    const std::string behind = append(1, during(2, 4, Effect::unknown));
    EXPECT_THAT(verdict(ahead), Accepted());
    EXPECT_THAT(verdict(behind + ahead), rejected_as("landed before"));
    EXPECT_THAT(verdict(behind), rejected_as("landed without"));
}

TEST_F(LogChecker, RejectsOneOffsetGivenTwiceEvenInADeletedFile) {
    append(1, during(1, 3), 0);
    append(2, during(2, 4), 0);
    EXPECT_THAT(verdict_of(history.check(std::nullopt)), rejected_as("does not fit"));
}

TEST_F(LogChecker, RejectsAReaderThatMissesAnAcknowledgedRecord) {
    const std::string record = append(1, during(1, 3), 0);
    history.saw_size(during(2, 4), {0, 0});
    EXPECT_THAT(verdict(record), Accepted());
    history.saw_size(during(4, 5), {0, 0});
    EXPECT_THAT(verdict(record), rejected_as("shrank"));
}

TEST_F(LogChecker, RejectsBytesThatWereReadAndThenReplaced) {
    const std::string seen = append(1, during(1, 2, Effect::unknown));
    const std::string other = append(2, during(1, 2, Effect::unknown));
    history.saw_bytes(during(3, 4), 0, bytes_of(seen), {.at_least = 10});
    EXPECT_THAT(verdict(seen + other), Accepted());
    EXPECT_THAT(verdict(other), rejected_as("not the file's"));
    EXPECT_THAT(verdict(""), rejected_as("ends up with 0"));
}

TEST_F(LogChecker, RejectsASizeInsideARecord) {
    const std::string record = append(1, during(1, 4), 0);
    history.saw_size(during(2, 3), {5, 5});
    EXPECT_THAT(verdict(record), rejected_as("inside a record"));
}

TEST_F(LogChecker, TruncationTakesWhatCameBeforeItAndNothingAfter) {
    const std::string before = append(1, during(1, 2), 0);
    history.add_cut() = during(3, 4);
    EXPECT_THAT(verdict(before), rejected_as("outlived"));
    const std::string after = append(1, during(5, 6), 0);
    EXPECT_THAT(verdict(after), Accepted());
    EXPECT_THAT(verdict(""), rejected_as("is lost"));
}

bool no_losses(std::uint64_t /*client*/, const Call& /*change*/) { return false; }
bool any_losses(std::uint64_t /*client*/, const Call& /*change*/) { return true; }

class FileChecker : public testing::Test {
protected:
    static constexpr std::uint64_t writer = 1;
    static constexpr std::uint64_t reader = 2;
    static constexpr std::uint64_t handle = 3;

    std::string write(Call call, std::uint64_t offset = 0, std::size_t size = 10) {
        FileHistory::Change& change = history.add_write(writer, handle, offset, size);
        change.call = call;
        return std::string(text_of(history.content_of(change).span()));
    }

    void read(std::uint64_t client, Call call, const std::string& bytes) {
        history.saw_bytes(client, call, 0, 100, bytes_of(bytes));
    }

    std::string verdict(const Losses& losses = no_losses) { return verdict_of(history.check(losses)); }

    FileHistory history{7};
};

TEST_F(FileChecker, RejectsAStaleRead) {
    const std::string old = write(during(1, 2));
    const std::string fresh = write(during(3, 6));
    read(reader, during(4, 5), fresh.substr(0, 4) + old.substr(4));
    EXPECT_THAT(verdict(), Accepted());
    read(reader, during(7, 8), fresh.substr(0, 9) + old.substr(9));
    EXPECT_THAT(verdict(), rejected_as("byte 9"));
}

TEST_F(FileChecker, RejectsReadsThatFlipBetweenTwoUnknownWrites) {
    const std::string one = write(during(1, 2, Effect::unknown));
    const std::string other = write(during(1, 2, Effect::unknown));
    read(reader, during(3, 4), other);
    read(reader, during(5, 6), one);
    EXPECT_THAT(verdict(), Accepted());
    read(reader, during(7, 8), other);
    EXPECT_THAT(verdict(), rejected_as("saw 2"));
}

TEST_F(FileChecker, RejectsMisplacedBytes) {
    const std::string bytes = write(during(1, 2));
    read(reader, during(3, 4), bytes.substr(5) + bytes.substr(0, 5));
    EXPECT_THAT(verdict(), rejected_as("nobody wrote"));
}

TEST_F(FileChecker, RejectsBytesThatOutliveATruncation) {
    const std::string bytes = write(during(1, 2));
    history.add_truncation(writer, handle, 4).call = during(3, 4);
    history.add_truncation(writer, handle, 10).call = during(5, 6);
    read(reader, during(7, 8), bytes.substr(0, 4) + std::string(6, '\0'));
    EXPECT_THAT(verdict(), Accepted());
    read(reader, during(9, 10), bytes);
    EXPECT_THAT(verdict(), rejected_as("byte 4"));
}

TEST_F(FileChecker, RejectsAStaleSize) {
    write(during(1, 2), 50);
    history.saw_size(reader, during(3, 4), 59);
    EXPECT_THAT(verdict(), rejected_as("size is over 59"));
}

TEST_F(FileChecker, RejectsASizeThatNothingExplains) {
    write(during(1, 2), 50);
    history.saw_size(reader, during(3, 4), 61);
    EXPECT_THAT(verdict(), rejected_as("size is over 60"));
}

TEST_F(FileChecker, UnflushedWriteMayBeLostOnlyIfNoFlushHidesIt) {
    read(writer, during(3, 4), write(during(1, 2)));
    read(reader, during(5, 6), "");
    EXPECT_THAT(verdict(any_losses), Accepted());
    EXPECT_THAT(verdict(no_losses), rejected_as("saw 0"));
    history.saw_flush(handle, fail(Errc::timed_out, "late"));
    history.saw_flush(handle, {});
    EXPECT_THAT(verdict(any_losses), rejected_as("saw 0"));
}

TEST_F(FileChecker, LossThatAFlushReportedIsNotHeldAgainstTheNext) {
    write(during(1, 2));
    history.saw_flush(handle, fail(Errc::lease_lost, "cut off"));
    history.saw_flush(handle, {});
    read(reader, during(3, 4), "");
    EXPECT_THAT(verdict(any_losses), Accepted());
}

TEST_F(FileChecker, WriteThatAnotherClientSawCannotBeLost) {
    read(reader, during(3, 4), write(during(1, 2)));
    read(reader, during(5, 6), "");
    EXPECT_THAT(verdict(any_losses), rejected_as("saw 0"));
}

TEST_F(FileChecker, APunchMakesZerosAndKeepsTheSize) {
    const std::string bytes = write(during(1, 2));
    history.add_punch(writer, handle, 4, 100).call = during(3, 4);
    read(reader, during(5, 6), bytes.substr(0, 4) + std::string(6, '\0'));
    EXPECT_THAT(verdict(), Accepted());
    read(reader, during(7, 8), bytes);
    EXPECT_THAT(verdict(), rejected_as("byte 4"));
}

TEST_F(FileChecker, RejectsASeekThatSkipsData) {
    write(during(1, 2), 50);
    history.saw_data(reader, during(3, 4), 0, 50);
    history.saw_hole(reader, during(3, 4), 50, 60);
    EXPECT_THAT(verdict(), Accepted());
    history.saw_data(reader, during(5, 6), 0, 55);
    EXPECT_THAT(verdict(), rejected_as("byte 50"));
}

/// Plays calls on a string, one each second, and reports each with looser times than the truth.
FileHistory correct_history(Dice& dice) {
    FileHistory history(dice.roll());
    std::string file;
    for (Duration moment = 10s; moment < 70s; moment += 1s) {
        const Call call{moment - dice.between(1ns, 3s), moment + dice.between(1ns, 3s), Effect::happened};
        const Call unanswered{call.start - 5s, call.start - 4s, Effect::unknown};
        const std::uint64_t offset = dice.below(60);
        const std::size_t size = dice.between(1, 40);
        const bool lands = !dice.one_in(6);
        if (dice.one_in(2)) {
            history.saw_bytes(9, call, offset, size, bytes_of(file.substr(std::min(offset, file.size()), size)));
        } else if (dice.one_in(3)) {
            history.add_truncation(1, 2, offset).call = lands && !dice.one_in(6) ? call : unanswered;
            if (lands) file.resize(offset);
        } else {
            FileHistory::Change& write = history.add_write(1, 2, offset, size);
            write.call = lands && !dice.one_in(6) ? call : unanswered;
            if (!lands) continue;
            file.resize(std::max(file.size(), offset + size));
            file.replace(offset, size, text_of(history.content_of(write).span()));
        }
    }
    return history;
}

TEST_F(FileChecker, AcceptsWhatACorrectFileDoes) {
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
        Dice dice(seed);
        EXPECT_THAT(verdict_of(correct_history(dice).check(no_losses)), Accepted()) << "seed " << seed;
    }
}

class TreeChecker : public testing::Test {
protected:
    static constexpr InodeId top{10};
    static constexpr InodeId one{11};
    static constexpr InodeId two{12};

    TreeCall& add(Verb verb, Call call, InodeId directory, std::string name, InodeId inode = {}) {
        history.calls.push_back({.verb = verb,
                                 .directory = directory,
                                 .name = std::move(name),
                                 .kind = InodeKind::directory,
                                 .call = call,
                                 .inode = inode});
        return history.calls.back();
    }

    TreeCall& move_into(Call call, std::string name, InodeId directory) {
        TreeCall& rename = add(Verb::rename, call, top, name);
        rename.to_directory = directory;
        rename.to_name = std::move(name);
        return rename;
    }

    std::string verdict() { return verdict_of(check(history, lapses)); }

    /// Client 1 creates the file "a", and sees it. It crashes at 10.
    TreeCall& create_early() {
        TreeCall& create = add(Verb::make, during(1, 2), top, "a", one);
        create.early = true;
        create.client = 1;
        add(Verb::lookup, during(3, 4), top, "a", one).client = 1;
        lapses.saw_lapse(1, 10s);
        return create;
    }

    void miss(Call call, std::string name) { add(Verb::lookup, call, top, std::move(name)).refusal = Errc::not_found; }

    TreeHistory history{top};
    Lapses lapses;
};

TEST_F(TreeChecker, OnlyOneOfTwoRacingMakesWins) {
    add(Verb::make, during(1, 4), top, "a", one);
    TreeCall& rival = add(Verb::make, during(2, 3), top, "a", two);
    EXPECT_THAT(verdict(), rejected_as("make 10/a"));
    rival.refusal = Errc::exists;
    EXPECT_THAT(verdict(), Accepted());
}

TEST_F(TreeChecker, RejectsARetryThatTripsOverItself) {
    add(Verb::make, during(1, 2), top, "a", one);
    add(Verb::remove_directory, during(3, 4), top, "a").refusal = Errc::not_found;
    EXPECT_THAT(verdict(), rejected_as("rmdir 10/a"));
}

TEST_F(TreeChecker, RejectsAStaleLookup) {
    add(Verb::make, during(1, 3), top, "a", one);
    add(Verb::lookup, during(2, 4), top, "a").refusal = Errc::not_found;
    EXPECT_THAT(verdict(), Accepted());
    add(Verb::lookup, during(5, 6), top, "a").refusal = Errc::not_found;
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
}

TEST_F(TreeChecker, RejectsTwoRenamesThatMakeALoop) {
    add(Verb::make, during(1, 2), top, "a", one);
    add(Verb::make, during(1, 2), top, "b", two);
    move_into(during(3, 5), "a", two);
    TreeCall& second = move_into(during(4, 6), "b", one);
    EXPECT_THAT(verdict(), rejected_as("rename"));
    second.refusal = Errc::invalid_argument;
    EXPECT_THAT(verdict(), Accepted());
}

TEST_F(TreeChecker, UnansweredMakeMayLandLateButNotVanish) {
    add(Verb::make, during(1, 2, Effect::unknown), top, "a");
    add(Verb::list, during(3, 4), top, "");
    add(Verb::list, during(5, 6), top, "").page.entries = {{"a", one, InodeKind::directory}};
    EXPECT_THAT(verdict(), Accepted());
    add(Verb::list, during(7, 8), top, "");
    EXPECT_THAT(verdict(), rejected_as("list 10/"));
}

TEST_F(TreeChecker, ALapseMayUndoOnlyAChangeThatReturnedEarly) {
    TreeCall& create = create_early();
    miss(during(11, 12), "a");
    EXPECT_THAT(verdict(), Accepted());
    create.early = false;
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
    create.early = true;
    lapses = {};
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
}

TEST_F(TreeChecker, AnEarlyChangeStaysOnceAnotherClientHasSeenIt) {
    create_early();
    add(Verb::lookup, during(5, 6), top, "a", one);
    miss(during(11, 12), "a");
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
}

TEST_F(TreeChecker, ARefusedUnlinkOfADirectoryVouchesForNothingInIt) {
    add(Verb::make, during(0, 1), top, "b", two);
    create_early().directory = two;
    history.calls.back().directory = two;
    TreeCall& removal = add(Verb::unlink, during(5, 6), top, "b");
    removal.refusal = Errc::is_directory;
    add(Verb::lookup, during(11, 12), two, "a").refusal = Errc::not_found;
    EXPECT_THAT(verdict(), Accepted());
    removal.verb = Verb::remove_directory;
    removal.refusal = Errc::not_empty;
    EXPECT_THAT(verdict(), rejected_as("lookup 12/a"));
}

TEST_F(TreeChecker, AnEarlyChangeStaysAfterALastingOneInItsDirectory) {
    create_early();
    add(Verb::make, during(5, 6), top, "b", two).client = 1;
    miss(during(11, 12), "a");
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
}

TEST_F(TreeChecker, AnEarlyChangeStaysAfterALastingOneElsewhereUnlessTheyOverlapped) {
    add(Verb::make, during(0, 1), top, "b", two);
    const Call early = create_early().call;
    TreeCall& later = add(Verb::make, during(5, 6), two, "c", InodeId{13});
    later.client = 1;
    miss(during(11, 12), "a");
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
    later.call.start = early.start;
    EXPECT_THAT(verdict(), Accepted());
}

TEST_F(TreeChecker, AnEarlyChangeStaysAfterASyncUnlessAnEarlierOneToldOfTheLoss) {
    create_early();
    miss(during(11, 12), "a");
    Lapses told = lapses;
    lapses.saw_sync(1, during(13, 14), {});
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
    told.saw_sync(1, during(11, 12), fail(Errc::lease_lost, "cut off"));
    told.saw_sync(1, during(13, 14), {});
    lapses = told;
    EXPECT_THAT(verdict(), Accepted());
}

TEST_F(TreeChecker, AClientCannotSeeItsOwnChangeOnceAnotherHasMissedIt) {
    create_early();
    miss(during(5, 6), "a");
    add(Verb::lookup, during(7, 8), top, "a", one).client = 1;
    EXPECT_THAT(verdict(), rejected_as("lookup 10/a"));
}

TEST_F(TreeChecker, RejectsAStaleLinkCount) {
    add(Verb::make, during(1, 2), top, "a", one).kind = InodeKind::file;
    add(Verb::link, during(3, 4), top, "b", one).kind = InodeKind::file;
    TreeCall& stat = add(Verb::stat, during(5, 6), {}, "", one);
    stat.status = {.links = 2};
    EXPECT_THAT(verdict(), Accepted());
    stat.status = {.links = 1};
    EXPECT_THAT(verdict(), rejected_as("stat 11"));
}

class LockChecker : public testing::Test {
protected:
    LockHistory::Claim& hold(std::uint64_t client, LockMode mode, int from, int to) {
        LockHistory::Claim& claim = history.add_claim(client, {.owner = client, .mode = mode});
        claim.call = during(from - 1, from);
        claim.proved = from * 1s;
        claim.kept = claim.gone_by = to * 1s;
        return claim;
    }

    std::string verdict() { return verdict_of(history.check(lapses)); }

    LockHistory history;
    Lapses lapses;
};

TEST_F(LockChecker, AnExclusiveLockHasNoCompanyWhileItsClientHasItsLease) {
    LockHistory::Claim& first = hold(1, LockMode::shared, 2, 9);
    hold(2, LockMode::shared, 5, 6);
    EXPECT_THAT(verdict(), Accepted());
    first.lock.mode = LockMode::exclusive;
    EXPECT_THAT(verdict(), rejected_as("was held"));
    lapses.saw_lapse(1, 8s);
    EXPECT_THAT(verdict(), Accepted());
    first.proved = 7s;
    EXPECT_THAT(verdict(), rejected_as("was held"));
}

TEST_F(LockChecker, RejectsARefusalAfterTheUnlock) {
    hold(1, LockMode::exclusive, 2, 4);
    const Lock wanted{.owner = 2, .mode = LockMode::shared};
    history.saw(during(3, 5), wanted, true);
    EXPECT_THAT(verdict(), Accepted());
    history.saw(during(6, 7), wanted, true);
    EXPECT_THAT(verdict(), rejected_as("nothing was in the way"));
}

}  // namespace
}  // namespace gabion::sim
