#include "tests/cluster/browser.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/support/cluster/files.h"

namespace gabion::test {
namespace {

std::string field_of(const std::string& message, std::string_view name) {
    const std::string label = fmt::format(R"("{}":")", name);
    if (!message.contains(label)) throw std::runtime_error(fmt::format("Chromium gave no {}: {}", name, message));
    const std::size_t start = message.find(label) + label.size();
    return message.substr(start, message.find('"', start) - start);
}

}  // namespace

Browser::Browser(const std::filesystem::path& folder) {
    std::filesystem::create_directories(folder);
    std::array<int, 2> ends{};
    const timeval limit{.tv_sec = patience.count()};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("socketpair");
    pipe_ = ends[0];
    setsockopt(pipe_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);

    // Chromium takes commands on descriptor 3, answers on 4, and exits when they close.
    Words words{"sh",
                "-c",
                R"(exec chromium "$@" 3<&0 4>&0 </dev/null)",
                "sh",
                "--remote-debugging-pipe",
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--no-proxy-server",
                "--log-level=3",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + folder.native()};
    if (geteuid() == 0) words.emplace_back("--no-sandbox");
    const Descriptor log(folder / "log", O_WRONLY | O_CREAT);
    pid_ = spawn({.words = words, .environment = {"HOME=" + folder.native(), "TMPDIR=" + folder.native()}},
                 {ends[1], log.number(), log.number()});
    close(ends[1]);

    const std::string target = field_of(call("Target.createTarget", R"("url":"about:blank")"), "targetId");
    session_ =
        field_of(call("Target.attachToTarget", fmt::format(R"("targetId":"{}","flatten":true)", target)), "sessionId");
    call("Runtime.enable", "");
    call("Log.enable", "");
}

Browser::~Browser() {
    close(pipe_);
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void Browser::open(const std::string& url) { call("Page.navigate", fmt::format(R"("url":"{}")", url)); }

void Browser::resize(int width, int height) {
    call("Emulation.setDeviceMetricsOverride",
         fmt::format(R"("width":{},"height":{},"deviceScaleFactor":1,"mobile":false)", width, height));
}

std::string Browser::evaluate(std::string_view expression) {
    return call("Runtime.evaluate", fmt::format(R"("expression":"{}")", expression));
}

bool Browser::holds(std::string_view condition) {
    return evaluate(condition).contains(R"("type":"boolean","value":true)");
}

std::string Browser::call(std::string_view method, std::string_view parameters) {
    const std::string start = fmt::format(R"({{"id":{},)", ++calls_);
    const std::string session = session_.empty() ? "" : fmt::format(R"("sessionId":"{}",)", session_);
    const std::string message =
        fmt::format(R"({}{}"method":"{}","params":{{{}}}}})", start, session, method, parameters);
    if (send(pipe_, message.c_str(), message.size() + 1, MSG_NOSIGNAL) < 0) throw_errno("cannot write to Chromium");
    for (;;) {
        std::string answer = receive();
        if (answer.starts_with(start)) return answer;
        if (answer.contains("Runtime.exceptionThrown") || answer.contains(R"("level":"error")")) {
            complaints_.push_back(std::move(answer));
        }
    }
}

std::string Browser::receive() {
    while (!unread_.contains('\0')) {
        std::array<char, 4 * KiB> piece{};
        const ssize_t size = recv(pipe_, piece.data(), piece.size(), 0);
        if (size <= 0) throw std::runtime_error("Chromium does not answer; is it installed?");
        unread_.append(piece.data(), size);
    }
    std::string message = unread_.substr(0, unread_.find('\0'));
    unread_.erase(0, message.size() + 1);
    return message;
}

}  // namespace gabion::test
