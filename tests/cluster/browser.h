#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tests/support/cluster/process.h"

namespace gabion::test {

/// One tab of headless Chromium, driven through its DevTools pipe.
class Browser {
public:
    /// It keeps its profile and its log in `folder`.
    explicit Browser(const std::filesystem::path& folder);
    Browser(const Browser&) = delete;
    Browser& operator=(const Browser&) = delete;
    ~Browser();

    void open(const std::string& url);
    void resize(int width, int height);

    /// The browser's answer, in JSON, which holds the value. `expression` has no double quotes or backslashes.
    std::string evaluate(std::string_view expression);
    [[nodiscard]] bool holds(std::string_view condition);

    /// The errors that pages have caused: exceptions, failed loads and breaches of their security policy.
    [[nodiscard]] const Words& complaints() const { return complaints_; }

private:
    std::string call(std::string_view method, std::string_view parameters);
    std::string receive();

    int pipe_ = -1;
    pid_t pid_ = 0;
    int calls_ = 0;
    std::string session_;
    std::string unread_;
    Words complaints_;
};

}  // namespace gabion::test
