// Appends framed records to a file while another thread follows it.
//
//   gabion local up /var/tmp/cluster && . /var/tmp/cluster/env && ./append_and_follow /events

#include <gabion/client.h>
#include <gabion/framing.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int record_count = 5;

template <class T>
T or_exit(gabion::Result<T> result) {
    if (!result) {
        std::cerr << result.error().message << '\n';
        std::quick_exit(EXIT_FAILURE);
    }
    return *std::move(result);
}

void print_records(gabion::Follower follower) {
    gabion::framing::Parser parser(follower.offset());
    std::vector<std::byte> room(1 << 16);
    for (int seen = 0; seen < record_count;) {
        const std::size_t size = or_exit(follower.read(room, std::chrono::seconds(30)));
        parser.feed(std::span(room).first(size));
        for (; const auto record = or_exit(parser.next()); ++seen) {
            const std::string text(reinterpret_cast<const char*>(record->payload.data()), record->payload.size());
            std::cout << record->offset << ": " << text << '\n';
        }
    }
}

}  // namespace

int main(int count, char** arguments) {
    const std::string path = count > 1 ? arguments[1] : "/events";
    const gabion::Client client = or_exit(gabion::Client::connect_from_environment());
    gabion::Appender appender = or_exit(client.appender(path));

    const std::uint64_t end = or_exit(client.stat(path)).size;
    const std::jthread reader(print_records, or_exit(client.follower(path, end)));

    for (int number = 1; number <= record_count; ++number) {
        const std::string event = "event " + std::to_string(number);
        or_exit(appender.submit(or_exit(gabion::framing::frame(std::as_bytes(std::span(event))))));
    }
    or_exit(appender.flush());
}
