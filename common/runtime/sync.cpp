#include "common/runtime/sync.h"

#include "common/base/scope_exit.h"

namespace gabion {

Semaphore::Permit::Permit(Semaphore& owner, std::uint64_t amount) : owner_(&owner), amount_(amount) {
    owner.held_ += amount;
}

Semaphore::Permit& Semaphore::Permit::operator=(Permit other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(amount_, other.amount_);
    return *this;
}

Semaphore::Permit::~Permit() {
    if (owner_ == nullptr) return;
    owner_->held_ -= amount_;
    owner_->wake_first();
}

Semaphore::Permit Semaphore::try_acquire(std::uint64_t amount) {
    return queue_.empty() && fits(amount) ? Permit(*this, amount) : Permit();
}

Task<Semaphore::Permit> Semaphore::acquire(std::uint64_t amount, Deadline deadline) {
    if (Permit permit = try_acquire(amount)) co_return permit;
    const auto place = queue_.emplace(queue_.end());
    const ScopeExit leave([&] {
        queue_.erase(place);
        wake_first();
    });
    while (place != queue_.begin() || !fits(amount)) {
        if (!co_await place->wait(deadline)) co_return Permit();
    }
    co_return Permit(*this, amount);
}

void Semaphore::wake_first() {
    if (!queue_.empty()) queue_.front().notify();
}

}  // namespace gabion
