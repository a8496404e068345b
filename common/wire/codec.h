#pragma once

#include <bit>
#include <cereal/cereal.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <cstring>

#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/wire/fields.h"

// cereal archives over plain bytes: little-endian numbers, 32-bit counts, fields in order.
namespace gabion {

static_assert(std::endian::native == std::endian::little);

class Encoder : public cereal::OutputArchive<Encoder, cereal::AllowEmptyClassElision> {
public:
    explicit Encoder(std::string& output) : OutputArchive(this), output_(output) {}

    void put(const void* bytes, std::size_t size) { output_.append(static_cast<const char*>(bytes), size); }

private:
    std::string& output_;
};

/// Unlike cereal's own archives, it trusts nothing: counts, booleans and enumerations are checked before use.
class Decoder : public cereal::InputArchive<Decoder, cereal::AllowEmptyClassElision> {
public:
    explicit Decoder(std::string_view input) : InputArchive(this), rest_(input), budget_((input.size() * 64) + 4096) {}

    std::string_view take(std::size_t size);
    void take(void* bytes, std::size_t size);

    /// Refuses a count that the input cannot hold, or that would take far more memory than the input does.
    std::uint32_t take_count();
    void expect_elements_of(std::size_t size) { element_size_ = size; }

    [[nodiscard]] std::string_view rest() const { return rest_; }

private:
    std::string_view rest_;
    std::size_t budget_;
    std::size_t element_size_ = 1;
};

template <class Archive>
concept OurArchive = std::same_as<Archive, Encoder> || std::same_as<Archive, Decoder>;

template <class T>
    requires std::is_arithmetic_v<T>
void save(Encoder& archive, const T& number) {
    archive.put(&number, sizeof number);
}

template <class T>
    requires std::is_arithmetic_v<T>
void load(Decoder& archive, T& number) {
    if constexpr (std::same_as<T, bool>) {
        const char byte = archive.take(1).front();
        if (byte != 0 && byte != 1) throw cereal::Exception("a flag is neither true nor false");
        number = byte == 1;
    } else {
        archive.take(&number, sizeof number);
    }
}

template <OurArchive Archive, class T>
void serialize(Archive& archive, cereal::NameValuePair<T>& named) {
    archive(named.value);
}

template <class T>
void save(Encoder& archive, const cereal::SizeTag<T>& count) {
    archive(static_cast<std::uint32_t>(count.size));
}

template <class T>
void load(Decoder& archive, cereal::SizeTag<T>& count) {
    count.size = archive.take_count();
}

template <class T>
void save(Encoder& archive, const cereal::BinaryData<T>& bytes) {
    archive.put(bytes.data, bytes.size);
}

template <class T>
void load(Decoder& archive, cereal::BinaryData<T>& bytes) {
    archive.take(bytes.data, bytes.size);
}

template <OurArchive Archive, std::size_t size>
void serialize(Archive& archive, std::array<std::byte, size>& bytes) {
    archive(cereal::binary_data(bytes.data(), size));
}

template <OurArchive Archive>
void serialize(Archive& archive, Error& error) {
    archive(error.code, error.message);
}

void save(Encoder& archive, const Buffer& bytes);
void load(Decoder& archive, Buffer& bytes);

template <class T>
void prologue(Decoder& archive, const std::vector<T>& /*elements*/) {
    archive.expect_elements_of(sizeof(T));
}

/// Ids are 64-bit enumerations and take any value. Every other enumeration must declare its `last_value`.
template <class T>
    requires(std::is_enum_v<T> && sizeof(T) < sizeof(std::uint64_t))
void epilogue(Decoder& /*archive*/, const T& value) {
    if (value > last_value(T{})) throw cereal::Exception("an enumeration is out of range");
}

template <class... T>
void encode_onto(std::string& output, const T&... values) {
    Encoder archive(output);
    archive(values...);
}

template <class... T>
std::string encode(const T&... values) {
    std::string output;
    encode_onto(output, values...);
    return output;
}

/// Decodes the start of `input`, and leaves the rest in it.
template <class T>
Result<T> decode_from(std::string_view& input) {
    try {
        T value{};
        Decoder archive(input);
        archive(value);
        input = archive.rest();
        return value;
    } catch (const cereal::Exception& problem) {
        return fail(Errc::malformed, "{}", problem.what());
    }
}

template <class T>
Result<T> decode(std::string_view input) {
    Result<T> value = decode_from<T>(input);
    if (value && !input.empty()) return fail(Errc::malformed, "{} bytes are left over", input.size());
    return value;
}

/// Leads every stored structure. Raise it, and migrate, when any of them changes.
inline constexpr std::uint8_t format_version = 1;

template <class T>
std::string encode_stored(const T& value) {
    return encode(format_version, value);
}

/// What follows the format version of a stored `what`, if this build knows that version.
Result<std::string_view> stored_body(std::string_view what, std::string_view input);

template <class T>
Result<T> decode_stored(std::string_view what, std::string_view input) {
    return in_context(what, decode<T>(TRY(stored_body(what, input))));
}

}  // namespace gabion

CEREAL_SETUP_ARCHIVE_TRAITS(gabion::Decoder, gabion::Encoder)
