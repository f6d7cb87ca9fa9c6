#include "engine/primitives/meter.h"

#include <algorithm>
#include <utility>

#include "engine/base/clock.h"

namespace penstock::engine {
namespace {

thread_local Metering* thread_metering = nullptr;

// It is read several times a batch, and the processor's counter costs a third of what the clock does.
uint64_t ReadTicks() noexcept {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
#endif
}

const Instant kProcessStart = std::chrono::steady_clock::now();
const uint64_t kTicksAtProcessStart = ReadTicks();

std::chrono::nanoseconds TimeOfTicks(uint64_t ticks) {
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - kProcessStart;
  const double share =
      static_cast<double>(ticks) / static_cast<double>(ReadTicks() - kTicksAtProcessStart + 1);
  return std::chrono::round<std::chrono::nanoseconds>(elapsed * share);
}

}  // namespace

void Meter::Reading::AddCost(const Reading& other) {
  time += other.time;
  for (size_t tier = 0; tier < kpa_bytes.size(); ++tier) kpa_bytes[tier] += other.kpa_bytes[tier];
}

Meter::Reading Meter::Read() const {
  Reading reading{rows_.value(), TimeOfTicks(ticks_.value())};
  std::ranges::transform(kpa_bytes_, reading.kpa_bytes.begin(), &Counter::value);
  return reading;
}

Metering::Metering() { thread_metering = this; }

Metering::~Metering() {
  SwitchTo(nullptr);
  Flush();
  thread_metering = nullptr;
}

const Meter* Metering::SwitchTo(const Meter* meter, size_t rows) {
  Metering* const self = thread_metering;
  if (self == nullptr) return nullptr;
  const Meter* const before = self->charged_->meter;
  if (meter != before) {
    const uint64_t now = ReadTicks();
    // The counters of two sockets may disagree.
    self->charged_->ticks += now - std::min(now, std::exchange(self->since_ticks_, now));
    if (self->used_ == self->tallies_.size()) self->Flush();
    Tally* const end = self->tallies_.data() + self->used_;
    self->charged_ = std::ranges::find(self->tallies_.data(), end, meter, &Tally::meter);
    if (self->charged_ == end) self->tallies_[self->used_++] = {meter};
  }
  self->charged_->rows += rows;
  return before;
}

void Metering::CountRows(size_t rows) {
  if (thread_metering != nullptr) thread_metering->charged_->rows += rows;
}

void Metering::CountKpa(memory::Tier tier, size_t bytes) {
  if (thread_metering != nullptr) thread_metering->charged_->kpa_bytes[static_cast<size_t>(tier)] += bytes;
}

void Metering::Flush() {
  for (; used_ > 1; --used_) {
    const auto& [meter, rows, ticks, kpa_bytes] = tallies_[used_ - 1];
    meter->rows_.Add(rows);
    meter->ticks_.Add(ticks);
    for (size_t tier = 0; tier < kpa_bytes.size(); ++tier) {
      if (kpa_bytes[tier] != 0) meter->kpa_bytes_[tier].Add(kpa_bytes[tier]);
    }
  }
}

}  // namespace penstock::engine
