#include "engine/runtime/watermark_tracker.h"

#include <algorithm>

namespace penstock::engine {

void WatermarkTracker::Hold(const std::string& producer, std::shared_ptr<const std::atomic<bool>> paused) {
  Producer& held = producers_[producer];
  ++held.holds;
  held.paused = std::move(paused);
}

void WatermarkTracker::Release(const std::string& producer, Instant now) {
  const auto found = producers_.find(producer);
  --found->second.holds;
  found->second.silent_since = now;
  if (CanForget(found->second)) producers_.erase(found);
}

void WatermarkTracker::Hear(const std::string& producer, EventTime watermark, EventTime greatest_time,
                            Instant now) {
  Producer& heard = producers_.at(producer);
  if (!std::exchange(heard_any_, true)) waiting_since_ = now;
  if (!std::exchange(heard.heard, true) && awaited_producers_ > 0) --awaited_producers_;
  Deactivate(heard);
  heard.watermark = std::max(heard.watermark, watermark);
  heard.active = true;
  active_watermarks_.insert(heard.watermark);
  greatest_watermark_ = std::max(greatest_watermark_, watermark);
  greatest_time_ = std::max(greatest_time_, greatest_time);
  Update();
}

void WatermarkTracker::Goodbye(const std::string& producer, bool flush) {
  Deactivate(producers_.at(producer));
  flush_pending_ |= flush;
  Update();
}

void WatermarkTracker::End() { progress_ = {.watermark = kEndOfTime}; }

void WatermarkTracker::CheckIdle(Instant now) {
  const auto timed_out = [&](Instant since) {
    return idle_timeout_.count() != 0 && now - since >= idle_timeout_;
  };
  for (auto& [name, producer] : producers_) {
    const bool paused = producer.paused != nullptr && *producer.paused;
    // The producers that are still expected may be stuck behind the same paused socket.
    if (paused) waiting_since_ = now;
    if (paused || producer.holds > 0) producer.silent_since = now;
    if (timed_out(producer.silent_since)) Deactivate(producer);
  }
  if (timed_out(waiting_since_)) {
    gave_up_on_first_ = true;
    if (heard_any_) awaited_producers_ = 0;
  }
  Update();
  std::erase_if(producers_, [&](const auto& entry) { return CanForget(entry.second); });
}

void WatermarkTracker::AwaitFirstProducer(Instant now) {
  if (heard_any_) return;
  waiting_since_ = now;
  gave_up_on_first_ = false;
  Update();
}

void WatermarkTracker::Deactivate(Producer& producer) {
  if (std::exchange(producer.active, false))
    active_watermarks_.erase(active_watermarks_.find(producer.watermark));
}

// Should it return, a watermark that is behind the table's has the same effect as none.
bool WatermarkTracker::CanForget(const Producer& producer) const {
  return !producer.active && producer.holds == 0 && awaited_producers_ == 0 &&
         producer.watermark <= progress_.watermark;
}

void WatermarkTracker::Update() {
  if (progress_.watermark == kEndOfTime) return;
  if (!heard_any_ || awaited_producers_ > 0) {
    progress_.idle = !heard_any_ && gave_up_on_first_;
    return;
  }
  progress_.idle = active_watermarks_.empty();
  progress_.watermark =
      std::max(progress_.watermark, progress_.idle ? greatest_watermark_ : *active_watermarks_.begin());
  if (progress_.idle && std::exchange(flush_pending_, false)) progress_.flushed_through = greatest_time_;
}

}  // namespace penstock::engine
