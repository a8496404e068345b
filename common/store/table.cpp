#include "common/store/table.h"

#include <algorithm>
#include <bit>

namespace gabion {

void detail::put_key_part(std::string& key, std::uint64_t number) {
    const std::uint64_t swapped = std::byteswap(number);
    key.append(reinterpret_cast<const char*>(&swapped), sizeof swapped);
}

void detail::take_key_part(std::string_view& key, std::uint64_t& number) {
    if (key.size() < sizeof number) throw StoreFailure{{Errc::malformed, "a stored key is cut short"}};
    key.remove_prefix(key.copy(reinterpret_cast<char*>(&number), sizeof number));
    number = std::byteswap(number);
}

KeyRange keys_under(const std::string& prefix) {
    std::string end = prefix.substr(0, prefix.find_last_not_of('\xff') + 1);
    GABION_ASSERT(!end.empty());
    end.back() = static_cast<char>(static_cast<unsigned char>(end.back()) + 1);
    return {prefix, std::move(end)};
}

std::optional<std::string> Transaction::get(const std::string& key) const {
    const std::string full = space_ + key;
    const auto change = changes_.find(full);
    return change != changes_.end() ? change->second : store_.get(full);
}

std::vector<KeyValue> Transaction::scan(const KeyRange& range, std::size_t limit) const {
    const KeyRange full{space_ + range.begin, space_ + range.end};
    const std::ranges::subrange changed(changes_.lower_bound(full.begin), changes_.lower_bound(full.end));
    const auto erased = std::ranges::count_if(changed, [](const auto& change) { return !change.second; });

    std::map<std::string, std::string> merged;
    for (KeyValue& row : store_.scan(full, limit + erased))
        merged.emplace_hint(merged.end(), std::move(row.key), std::move(row.value));
    for (const auto& [key, value] : changed) {
        if (value) {
            merged[key] = *value;
        } else {
            merged.erase(key);
        }
    }
    std::vector<KeyValue> rows;
    for (auto row = merged.begin(); row != merged.end() && rows.size() < limit; ++row) {
        rows.push_back({row->first.substr(space_.size()), std::move(row->second)});
    }
    return rows;
}

void Transaction::set(const std::string& key, Change value) {
    const auto [change, is_new] = changes_.try_emplace(space_ + key);
    undo_.emplace_back(change->first, is_new ? std::nullopt : std::optional<Change>(std::move(change->second)));
    change->second = std::move(value);
}

void Transaction::roll_back(std::size_t savepoint) {
    for (; undo_.size() > savepoint; undo_.pop_back()) {
        auto& [key, before] = undo_.back();
        if (before) {
            changes_[key] = std::move(*before);
        } else {
            changes_.erase(key);
        }
    }
}

StoreBatch Transaction::finish() {
    undo_.clear();
    return {.changes = std::exchange(changes_, {})};
}

}  // namespace gabion
