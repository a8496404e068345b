#pragma once

namespace gabion {

/// A node of a circular list, which leaves the list when it is destroyed. A list's head is a Link too.
/// This is what makes cancellation safe: a destroyed coroutine takes itself off whatever it was waiting for.
class Link {
public:
    Link() = default;
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link() { unlink(); }

    [[nodiscard]] bool alone() const { return next_ == this; }
    [[nodiscard]] Link* next() const { return next_; }

    void unlink() {
        previous_->next_ = next_;
        next_->previous_ = previous_;
        previous_ = next_ = this;
    }

    /// Moves `node` to the end of the list that this is the head of.
    void push_back(Link& node) {
        node.unlink();
        node.previous_ = previous_;
        node.next_ = this;
        previous_->next_ = &node;
        previous_ = &node;
    }

private:
    Link* previous_ = this;
    Link* next_ = this;
};

}  // namespace gabion
