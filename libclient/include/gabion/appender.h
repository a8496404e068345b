#pragma once

#include <gabion/result.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace gabion {

namespace facade {
class Receipt;
}

/// A record on its way into a file. Cheap to copy, thread-safe, and usable after its Appender is gone.
/// Dropping it does not withdraw the record.
class PendingAppend {
public:
    /// Whether `wait` would return at once.
    [[nodiscard]] bool ready() const;

    /// Returns the record's offset once it is on the disk of every replica, and the same again if asked again.
    /// Fails with Errc::outcome_unknown if the client's timeout passed first: the record is then in the file once or
    /// not at all. After any other failure it is not in the file.
    [[nodiscard]] Result<std::uint64_t> wait() const;

private:
    friend class Appender;
    PendingAppend(std::shared_ptr<const facade::Receipt> receipt, std::size_t position)
        : receipt_(std::move(receipt)), position_(position) {}

    std::shared_ptr<const facade::Receipt> receipt_;
    std::size_t position_;
};

/// Appends records to one file, together with any number of other appenders on any machine. Each record lands whole
/// and exactly once, with nothing added: to tell binary records apart again, see gabion/framing.h.
///
/// Thread-safe. Records from one Appender land in the order of the calls. A record is sent at once if the appender is
/// idle, and otherwise in a batch with those that follow it, so throughput comes from having many submitted at a time.
///
/// No record lands without those submitted before it. Once one has failed, nothing more is sent: open a new Appender to
/// go on. It stays usable if the file is renamed or removed, or its Client is destroyed. One that was moved from may
/// only be assigned to or destroyed.
class Appender {
public:
    static constexpr std::size_t max_record_size = std::size_t{16} << 20U;

    Appender(Appender&& other) noexcept;
    Appender& operator=(Appender&& other) noexcept;

    /// Waits for the records that were submitted, but cannot report a failure. Call `flush` to hear of one.
    ~Appender();

    /// `submit`, then PendingAppend::wait.
    [[nodiscard]] Result<std::uint64_t> append(std::span<const std::byte> record);
    [[nodiscard]] Result<std::uint64_t> append(std::string_view record) {
        return append(std::as_bytes(std::span(record)));
    }

    /// Copies the record and returns without waiting for it, unless 32 MiB are outstanding already.
    /// Refuses an empty record with Errc::invalid_argument, and one over `max_record_size` with Errc::too_large.
    /// Neither does the appender any harm. Fails with Errc::closed if an earlier record has failed.
    [[nodiscard]] Result<PendingAppend> submit(std::span<const std::byte> record);
    [[nodiscard]] Result<PendingAppend> submit(std::string_view record) {
        return submit(std::as_bytes(std::span(record)));
    }

    /// Waits for every record submitted before the call. Fails as the first of them failed, if any did.
    [[nodiscard]] Result<> flush();

private:
    friend class Client;
    struct Impl;
    explicit Appender(std::unique_ptr<Impl> impl);

    std::unique_ptr<Impl> impl_;
};

}  // namespace gabion
