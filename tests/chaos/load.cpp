#include "tests/chaos/load.h"

#include <fcntl.h>

#include <deque>
#include <future>
#include <map>

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t writers = 4;
constexpr std::size_t records_each = 450;  ///< Together they fill more than the smallest chunk.
constexpr std::size_t archive_size = 40 * MiB;

template <class... Args>
void require(bool holds, fmt::format_string<Args...> violation, Args&&... args) {
    if (!holds) throw std::runtime_error(fmt::format(violation, std::forward<Args>(args)...));
}

void require_same(std::string_view found, std::string_view expected, std::string_view what) {
    if (found == expected) return;
    require(false, "{}: {} bytes where {} are expected, which differ from byte {}", what, found.size(), expected.size(),
            std::ranges::mismatch(found, expected).in1 - found.begin());
}

struct Record {
    std::string bytes;  ///< The first is its writer's number.
    // Where its writer was told it lies. A mount tells no offsets, so there the file's size bounds it.
    std::uint64_t earliest_start = 0;
    std::uint64_t latest_end = 0;
};

}  // namespace

struct Load::SharedFile {
    SharedFile(std::string file_name, Random& random) : name(std::move(file_name)) {
        for (std::size_t writer = 0; writer < writers; ++writer) {
            for (std::size_t number = 0; number < records_each; ++number) {
                // Some are large enough to bypass the journal.
                const std::size_t length = random() % 32 == 0 ? 200 * KiB : 16 + (random() % (8 * KiB));
                records[writer].push_back({static_cast<char>(writer) + random_bytes(length, random())});
                size += length + 1;
            }
        }
    }

    /// `content` has the size of all records together, so it passes only if it holds each once and nothing else.
    void check(std::string_view content) const {
        std::array<std::size_t, writers> next{};
        for (std::size_t at = 0; at < content.size();) {
            const auto writer = static_cast<unsigned char>(content[at]);
            require(writer < writers && next.at(writer) < records_each, "no record should start at {}", at);
            const Record& record = records.at(writer)[next.at(writer)];
            const std::string what = fmt::format("record {} of writer {}, at {}", next.at(writer)++, writer, at);
            require_same(content.substr(at, record.bytes.size()), record.bytes, what);
            require(at >= record.earliest_start && at + record.bytes.size() <= record.latest_end,
                    "{}, was acknowledged within {} to {}", what, record.earliest_start, record.latest_end);
            at += record.bytes.size();
        }
    }

    std::string name;
    std::array<std::vector<Record>, writers> records;
    std::size_t size = 0;
};

Load::Load(const Testbed& bed, std::uint64_t seed, Pace pace)
    : a_(bed.mountpoint("a")),
      b_(bed.mountpoint("b")),
      writer_(bed.connect()),
      reader_(bed.connect()),
      pace_(pace),
      archive_(random_bytes(archive_size, seed)) {
    write_file(a_ / "archive", archive_);
    Random seeds(seed);
    for (const auto& [round, name] : {std::pair{&Load::share_a_file, "first-log"},
                                      {&Load::share_a_file, "second-log"},
                                      {&Load::overwrite, "table"},
                                      {&Load::change_names, "names"},
                                      {&Load::churn_small_files, "small"},
                                      {&Load::read_archive, "archive"}}) {
        threads_.emplace_back(&Load::repeat, this, round, std::string(name), seeds());
    }
}

Load::~Load() { stopping_ = true; }

void Load::repeat(Round round, const std::string& name, std::uint64_t seed) {
    Random random(seed);
    try {
        while (!stopping_) (this->*round)(name, random);
    } catch (const std::exception& violation) {
        ADD_FAILURE() << name << ": " << violation.what();
    }
}

void Load::rest() const {
    if (pace_ == Pace::steady && !stopping_) std::this_thread::sleep_for(20ms);
}

std::multiset<Instant>::iterator Load::begin_call() {
    const std::lock_guard lock(mutex_);
    return under_way_.insert(Clock::now());
}

void Load::end_call(std::multiset<Instant>::iterator entry) {
    const std::lock_guard lock(mutex_);
    longest_ = std::max(longest_, Clock::now() - *entry);
    under_way_.erase(entry);
    ++calls_;
}

Duration Load::take_longest_call() {
    const auto have_ended = [this, now = Clock::now()] {
        const std::lock_guard lock(mutex_);
        return under_way_.empty() || *under_way_.begin() > now;
    };
    require(eventually(have_ended, 2 * patience), "a call hangs");
    const std::lock_guard lock(mutex_);
    return std::exchange(longest_, {});
}

void Load::share_a_file(const std::string& name, Random& random) {
    SharedFile file(name, random);
    timed([&] { write_file(a_ / name, ""); });
    const auto alongside = [](auto work) { return std::async(std::launch::async, work); };
    std::future<std::string> followed = alongside([&] { return follow(file); });
    std::array appenders{alongside([&] { append_through_mount(file, 0, a_); }),
                         alongside([&] { append_through_mount(file, 1, b_); }),
                         alongside([&] { append_through_library(file, 2, 1); }),
                         alongside([&] { append_through_library(file, 3, 15); })};
    for (std::future<void>& appender : appenders) appender.get();
    const std::string content = followed.get();
    file.check(content);
    require_same(timed([&] { return read_file(b_ / name); }), content, "read again after the follower");
    timed([&] { must(writer_.remove(name)); });
}

void Load::append_through_mount(SharedFile& file, std::size_t writer, const fs::path& root) {
    Descriptor log = timed([&] { return Descriptor(root / file.name, O_WRONLY | O_APPEND); });
    std::uint64_t size = 0;
    for (Record& record : file.records.at(writer)) {
        record.earliest_start = size;
        timed([&] { log.write(record.bytes); });
        record.latest_end = size = timed([&] { return log.status(); }).st_size;
        rest();
    }
    timed([&] { log.close(); });
}

void Load::append_through_library(SharedFile& file, std::size_t writer, std::size_t in_flight) {
    Appender log = timed([&] { return must(writer_.appender(file.name)); });
    std::vector<Record>& records = file.records.at(writer);
    std::deque<PendingAppend> pending;
    for (std::size_t submitted = 0; Record & record : records) {
        while (pending.size() < in_flight && submitted < records.size()) {
            pending.push_back(timed([&] { return must(log.submit(records[submitted++].bytes)); }));
        }
        record.earliest_start = timed([&] { return must(pending.front().wait()); });
        record.latest_end = record.earliest_start + record.bytes.size();
        pending.pop_front();
        rest();
    }
}

std::string Load::follow(const SharedFile& file) {
    Follower follower = timed([&] { return must(reader_.follower(file.name)); });
    std::string content(file.size, '\0');
    for (auto rest = std::as_writable_bytes(std::span(content)); !rest.empty();) {
        rest = rest.subspan(timed([&] { return must(follower.read(rest, patience)); }));
    }
    return content;
}

void Load::overwrite(const std::string& name, Random& random) {
    constexpr std::size_t span = 4 * MiB;
    constexpr int steps = 200;
    std::array<Descriptor, 2> files{timed([&] { return Descriptor(a_ / name, O_RDWR | O_CREAT | O_EXCL); }),
                                    timed([&] { return Descriptor(b_ / name, O_RDWR); })};
    std::string model;
    for (int step = 0; step < steps; ++step) {
        const std::size_t side = random() % files.size();
        const std::size_t offset = random() % span;
        const std::string bytes = random_bytes(1 + (random() % (64 * KiB)), random());
        model.resize(std::max(model.size(), offset + bytes.size()));
        model.replace(offset, bytes.size(), bytes);
        timed([&] { files.at(side).write_at(offset, bytes); });
        // The other mount must see the write with or without this.
        if (random() % 2 == 0) timed([&] { files.at(side).sync(); });
        const std::size_t from = offset - std::min(offset, 16 * KiB);
        require_same(timed([&] { return files.at(1 - side).read_at(from, 96 * KiB); }),
                     std::string_view(model).substr(from, 96 * KiB), fmt::format("read back from {}", from));
        rest();
    }
    for (Descriptor& file : files) timed([&] { file.close(); });
    require_same(timed([&] { return read_file(a_ / name); }), model, "read back whole");
    timed([&] { must(writer_.remove(name)); });
}

void Load::change_names(const std::string& name, Random& random) {
    const bool swapped = random() % 2 == 0;
    const fs::path here = (swapped ? a_ : b_) / name;
    const fs::path there = (swapped ? b_ : a_) / name;
    require(timed([&] { return create_directory(here); }), "a directory that was removed exists");
    for (int version = 0; version < 3; ++version) {
        const std::string content = random_bytes(random() % (16 * KiB), random());
        timed([&] { write_file(here / "draft", content); });
        timed([&] { fs::rename(here / "draft", here / "final"); });
        require(!timed([&] { return exists(there / "draft"); }), "a file has its old name after a rename");
        require_same(timed([&] { return read_file(there / "final"); }), content, "read after a rename");
        rest();
    }
    require(timed([&] { return fs::remove(there / "final"); }), "a file is missing");
    require(!timed([&] { return exists(here / "final"); }), "a file exists after an unlink");
    require(timed([&] { return fs::remove(here); }), "a directory is missing");
}

// One mount has a new directory to itself, so it runs ahead of the masters until the other looks.
void Load::churn_small_files(const std::string& name, Random& random) {
    constexpr int steps = 120;
    const bool swapped = random() % 2 == 0;
    const fs::path here = (swapped ? a_ : b_) / name;
    const fs::path there = (swapped ? b_ : a_) / name;
    const auto any_name = [&] { return std::to_string(random() % 40); };
    std::map<std::string, std::string> model;
    require(timed([&] { return create_directory(here); }), "a directory that was removed exists");
    for (int step = 0; step < steps; ++step) {
        const std::string file = any_name();
        if (!model.contains(file) || random() % 3 == 0) {
            model[file] = random_bytes(random() % (random() % 16 == 0 ? 300 * KiB : 8 * KiB), random());
            timed([&] { write_file(here / file, model[file]); });
        } else if (std::string content = std::move(model.extract(file).mapped()); random() % 2 == 0) {
            const std::string other = any_name();
            timed([&] { fs::rename(here / file, here / other); });
            model[other] = std::move(content);
        } else {
            require(timed([&] { return fs::remove(here / file); }), "file {} is missing", file);
        }
        if (step % 4 == 0) rest();
    }
    const auto listed = timed([&] { return std::ranges::distance(fs::directory_iterator(there)); });
    require(std::cmp_equal(listed, model.size()), "{} files are listed where {} are expected", listed, model.size());
    for (const auto& [file, content] : model) {
        require_same(timed([&] { return read_file(there / file); }), content, "file " + file);
        require(timed([&] { return fs::remove(there / file); }), "file {} is missing", file);
    }
    require(timed([&] { return fs::remove(here); }), "a directory is missing");
}

void Load::read_archive(const std::string& name, Random& random) {
    std::string bytes(256 * KiB, '\0');
    const std::size_t offset = random() % (archive_.size() - bytes.size());
    bytes.resize(
        timed([&] { return must(must(reader_.open(name)).read(offset, std::as_writable_bytes(std::span(bytes)))); }));
    require_same(bytes, std::string_view(archive_).substr(offset, 256 * KiB), fmt::format("read from {}", offset));
    rest();
}

}  // namespace gabion::test
