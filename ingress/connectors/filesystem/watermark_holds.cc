#include "ingress/connectors/filesystem/watermark_holds.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/pipeline/event_time.h"
#include "engine/runtime/engine.h"

namespace penstock::ingress {

WatermarkHolds::WatermarkHolds(Pump& pump, std::optional<Instant::duration> idle_timeout, Instant now)
    : pump_(pump), idle_timeout_(idle_timeout) {
  if (idle_timeout_) idle_at_ = now + *idle_timeout_;
}

std::optional<Instant> WatermarkHolds::NextRelease() const {
  std::optional<Instant> next = idle_at_;
  for (const auto& [file, until] : held_until_) next = std::min(until, next.value_or(until));
  return next;
}

void WatermarkHolds::Hold(const std::string& file, EventTime time) {
  const engine::FeedConfig& config = pump_.config();
  if (config.event_time == nullptr) return;
  // That row may yet be rejected, and a promise cannot be taken back.
  if (config.max_jump && time > pump_.engine().clock().WallTime().count()) time = kBeforeTime;
  held_until_[file] = Instant::max();
  // Just before, since for some operators a row at the watermark is late.
  Send({.producer = file,
        .watermark = std::max(config.event_time->WatermarkAfter(time), kEarliestTimestamp + 1) - 1});
}

void WatermarkHolds::StartReading(Instant now) {
  has_news_ = true;
  if (idle_timeout_) idle_at_ = now + *idle_timeout_;
  if (!held_until_.empty() && std::exchange(source_is_active_, false)) Send({.goodbye = true});
}

void WatermarkHolds::KeepUntil(const std::string& file, Instant time) {
  if (const auto held = held_until_.find(file); held != held_until_.end()) held->second = time;
}

void WatermarkHolds::ReleaseUnlessLast(const std::string& file) {
  if (held_until_.size() > 1 && held_until_.erase(file) != 0) Send({.producer = file, .goodbye = true});
}

void WatermarkHolds::EndLook(Instant looked_at) {
  if (pump_.config().event_time == nullptr) return idle_at_.reset();
  std::vector<std::string> released;
  for (const auto& [file, until] : held_until_) {
    if (until <= looked_at) released.push_back(file);
  }
  for (const std::string& file : released) held_until_.erase(file);
  if (held_until_.empty() && std::exchange(has_news_, false)) ActivateSource();
  for (const std::string& file : released) Send({.producer = file, .goodbye = true});
  if (!held_until_.empty() || !idle_at_ || *idle_at_ > looked_at) return;
  idle_at_.reset();
  source_is_active_ = false;
  Send({.goodbye = true});
}

void WatermarkHolds::Send(engine::Delivery delivery) {
  // Every turn carries a copy of the source's position, which may be large.
  constexpr size_t kTurnBytes = size_t{64} << 10;
  pump_.Push(std::move(delivery), kTurnBytes);
}

void WatermarkHolds::ActivateSource() {
  const EventTime greatest = pump_.GreatestTime();
  if (greatest == kBeforeTime) return;
  source_is_active_ = true;
  Send({.watermark = std::max(pump_.config().event_time->WatermarkAfter(greatest), kEarliestTimestamp)});
}

}  // namespace penstock::ingress
