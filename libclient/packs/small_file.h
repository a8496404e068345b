#pragma once

#include "libclient/cache/held_file.h"
#include "libclient/names/name_cache.h"

namespace gabion::client {

class SmallFile;
struct Workspace;

/// What is behind a Handle. It has `small` until that has been promoted, and `held` from then on.
struct Opening {
    Opening(Parts& client, InodeId file, Access purpose, std::shared_ptr<Session> first_session,
            std::uint64_t lock_losses)
        : parts(client),
          inode(file),
          access(purpose),
          session(std::move(first_session)),
          lock_losses_seen(lock_losses) {}
    Opening(const Opening&) = delete;
    Opening& operator=(const Opening&) = delete;
    ~Opening();

    Parts& parts;
    InodeId inode;
    Access access;
    std::shared_ptr<Session> session;
    std::uint64_t lock_losses_seen;
    std::shared_ptr<SmallFile> small;
    std::unique_ptr<HeldFile> held;
    std::optional<Error> loss;  ///< Of what was buffered in `small`, until a flush has told of it.
};

/// A small file that is open under the delegation on its directory, with no hold and with all its bytes in memory.
/// Its attributes are in the name cache. Writing needs the delegation to be exclusive.
///
/// For all else it is promoted: what it has buffered is stored, and its openings get an ordinary hold. The calls that
/// yield nothing, or false, need that first.
class SmallFile : public std::enable_shared_from_this<SmallFile> {
public:
    SmallFile(std::shared_ptr<Workspace> space, InodeView view);
    SmallFile(const SmallFile&) = delete;
    SmallFile& operator=(const SmallFile&) = delete;
    ~SmallFile();

    void join(Opening& opening);
    void leave(Opening& opening);

    /// Whether it can be read now, once it is loaded.
    bool is_usable();
    [[nodiscard]] bool has_writer() const;

    /// Fetches the bytes, if they are not here.
    Task<Result<bool>> load(Deadline deadline);

    Task<Result<std::optional<Buffer>>> read(std::uint64_t offset, std::size_t size, Deadline deadline);
    Task<Result<bool>> write(std::uint64_t offset, Buffer data, Deadline deadline);

    /// Not for extended attributes.
    Task<Result<bool>> set_attributes(AttributeChanges changes, Deadline deadline);

    /// Puts what is buffered in the stream.
    void store();

    /// Returns once all is on disk, or its openings have been given the loss.
    Task<Result<>> flush(Deadline deadline);

    /// Starts the promotion, unless it has been.
    void begin_promotion();

    /// If the hold is refused, the openings' next calls fail.
    Task<Result<>> promote(Deadline deadline);

    /// The directory that it has been renamed to.
    void move_to(InodeId directory) { view_.parent = directory; }

private:
    friend class SmallFiles;
    enum class Phase : std::uint8_t { open, promoting, promoted };

    CachedFile* writable();
    [[nodiscard]] bool fits(std::uint64_t offset, std::uint64_t end) const;
    void note_change(CachedFile& file);
    void note_stored(const Buffer& bytes, const Result<PackPlace>& place);
    void note_loss(const Error& error);
    [[nodiscard]] std::uint64_t last_change() const;
    Task<> run_promotion(std::shared_ptr<SmallFile> self);
    Task<> take_hold(bool hurried);

    std::shared_ptr<Workspace> space_;
    InodeView view_;  ///< As when it was opened.
    Instant opened_;
    Phase phase_ = Phase::open;
    std::vector<Opening*> openings_;
    std::optional<std::string> contents_;
    bool attributes_changed_ = false;
    bool contents_changed_ = false;
    int stores_ = 0;
    int stores_under_way_ = 0;
    Signal promoted_;
};

/// The small files that one workspace has open.
class SmallFiles {
public:
    explicit SmallFiles(Workspace& space);

    [[nodiscard]] SmallFile* find(InodeId inode) const;

    /// Nothing unless the file can be opened that way with no hold.
    std::shared_ptr<SmallFile> open(InodeId inode, Access access);

    /// Opens one that has just been made in the cache.
    std::shared_ptr<SmallFile> add(InodeId inode);
    [[nodiscard]] bool is_full() const;

    void store_all() const;
    void promote_in(InodeId directory) const;
    void promote_all() const;

    /// Returns once the promotions in the directory are over. False if the deadline came first.
    Task<bool> await_none_in(InodeId directory, Deadline deadline);

private:
    friend class SmallFile;

    void remove(const SmallFile& file);
    Task<> promote_old();

    Workspace& space_;
    std::map<InodeId, SmallFile*> files_;
    Signal changed_;
    TaskGroup tasks_;
};

}  // namespace gabion::client
