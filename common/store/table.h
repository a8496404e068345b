#pragma once

#include <limits>
#include <tuple>

#include "common/store/store.h"
#include "common/wire/codec.h"

// Typed records in a Store.
namespace gabion {

namespace detail {

// Numbers are big-endian, so that keys sort as their parts do. A string can only be the last part.
void put_key_part(std::string& key, std::uint64_t number);
void take_key_part(std::string_view& key, std::uint64_t& number);
inline void put_key_part(std::string& key, const std::string& text) { key += text; }
inline void take_key_part(std::string_view& key, std::string& text) { text = std::exchange(key, {}); }

template <class Id>
    requires std::is_enum_v<Id>
void put_key_part(std::string& key, Id id) {
    put_key_part(key, std::to_underlying(id));
}

template <class Id>
    requires std::is_enum_v<Id>
void take_key_part(std::string_view& key, Id& id) {
    std::uint64_t number = 0;
    take_key_part(key, number);
    id = Id{number};
}

}  // namespace detail

/// Every key that starts with `prefix`.
KeyRange keys_under(const std::string& prefix);

/// The value of a table that is only an index.
struct Mark {
    GABION_NO_FIELDS
};

template <class V, class... Parts>
struct Table {
    using Value = V;
    using Key = std::tuple<Parts...>;

    struct Row {
        Key key;
        Value value;
    };

    char tag;
    std::string_view what;

    template <class... Leading>
    [[nodiscard]] std::string key_of(const std::tuple<Leading...>& parts) const {
        std::string key(1, tag);
        std::apply([&](const auto&... part) { (detail::put_key_part(key, part), ...); }, parts);
        return key;
    }

    [[nodiscard]] Value parse(std::string_view bytes) const {
        Result<Value> value = decode_stored<Value>(what, bytes);
        if (!value) throw StoreFailure{std::move(value.error())};
        return std::move(*value);
    }

    [[nodiscard]] Row parse(const KeyValue& stored) const {
        Row row{.value = parse(stored.value)};
        std::string_view key = std::string_view(stored.key).substr(1);
        std::apply([&](auto&... part) { (detail::take_key_part(key, part), ...); }, row.key);
        return row;
    }
};

/// Changes that are gathered for one batch, and seen by the reads that follow. Reads throw as a Store's do.
class Transaction {
public:
    /// All its keys start with `space`.
    explicit Transaction(Store& store, std::string space = {}) : store_(store), space_(std::move(space)) {}

    template <class T>
    [[nodiscard]] std::optional<typename T::Value> get(const T& table, const typename T::Key& key) const {
        const std::optional<std::string> bytes = get(table.key_of(key));
        return bytes ? std::optional(table.parse(*bytes)) : std::nullopt;
    }

    template <class T>
    void put(const T& table, const typename T::Key& key, const typename T::Value& value = {}) {
        set(table.key_of(key), encode_stored(value));
    }

    template <class T>
    void erase(const T& table, const typename T::Key& key) {
        set(table.key_of(key), std::nullopt);
    }

    /// Up to `limit` rows from `first` on, among those that share its first `fixed` key parts.
    template <std::size_t fixed = 0, class T>
    [[nodiscard]] std::vector<typename T::Row> scan(const T& table, const typename T::Key& first,
                                                    std::size_t limit) const {
        const auto leading = [&]<std::size_t... index>(std::index_sequence<index...>) {
            return std::tuple(std::get<index>(first)...);
        }(std::make_index_sequence<fixed>());
        std::vector<typename T::Row> rows;
        for (const KeyValue& row : scan({table.key_of(first), keys_under(table.key_of(leading)).end}, limit)) {
            rows.push_back(table.parse(row));
        }
        return rows;
    }

    /// For tables that are small by nature.
    template <class T>
    [[nodiscard]] std::vector<typename T::Row> all(const T& table) const {
        return scan(table, {}, std::numeric_limits<std::uint32_t>::max());
    }

    [[nodiscard]] std::size_t savepoint() const { return undo_.size(); }
    void roll_back(std::size_t savepoint);

    StoreBatch finish();

private:
    using Change = std::optional<std::string>;

    [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
    [[nodiscard]] std::vector<KeyValue> scan(const KeyRange& range, std::size_t limit) const;
    void set(const std::string& key, Change value);

    Store& store_;
    std::string space_;
    std::map<std::string, Change> changes_;
    std::vector<std::pair<std::string, std::optional<Change>>> undo_;
};

}  // namespace gabion
