#include "common/wire/codec.h"

namespace gabion {

std::string_view Decoder::take(std::size_t size) {
    if (size > rest_.size()) throw cereal::Exception("it is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
}

void Decoder::take(void* bytes, std::size_t size) { take(size).copy(static_cast<char*>(bytes), size); }

std::uint32_t Decoder::take_count() {
    std::uint32_t count = 0;
    take(&count, sizeof count);
    const std::size_t memory = count * std::exchange(element_size_, 1);
    if (count > rest_.size() || memory > budget_) throw cereal::Exception("a count is larger than the input");
    budget_ -= memory;
    return count;
}

void save(Encoder& archive, const Buffer& bytes) {
    archive(static_cast<std::uint32_t>(bytes.size()));
    archive.put(bytes.data(), bytes.size());
}

void load(Decoder& archive, Buffer& bytes) { bytes = Buffer::copy_of(bytes_of(archive.take(archive.take_count()))); }

Result<std::string_view> stored_body(std::string_view what, std::string_view input) {
    if (input.empty()) return fail(Errc::malformed, "{} is empty", what);
    const auto version = static_cast<std::uint8_t>(input.front());
    if (version != format_version) {
        return fail(Errc::unsupported, "{} has format version {}, and this build reads only version {}", what, version,
                    format_version);
    }
    return input.substr(1);
}

}  // namespace gabion
