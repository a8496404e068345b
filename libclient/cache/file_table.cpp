#include "libclient/cache/file_table.h"

namespace gabion::client {

std::shared_ptr<OpenFile> FileTable::get(InodeId inode) {
    std::shared_ptr<OpenFile> file = find(inode);
    if (!file) files_[inode] = file = std::make_shared<OpenFile>(*this, inode);
    return file;
}

std::shared_ptr<OpenFile> FileTable::find(InodeId inode) const {
    const auto file = files_.find(inode);
    return file == files_.end() ? nullptr : file->second.lock();
}

void FileTable::forget(InodeId inode) {
    files_.erase(inode);
    forgot_.notify();
}

void FileTable::note_lost_session() {
    bool had_locks = false;
    for (const auto& [inode, entry] : files_) {
        const std::shared_ptr<OpenFile> file = entry.lock();
        had_locks |= file->locks.lose();
        file->wake();
    }
    lock_losses += had_locks ? 1 : 0;
}

Task<bool> FileTable::await_empty(Deadline deadline) {
    return forgot_.until([this] { return files_.empty(); }, deadline);
}

}  // namespace gabion::client
