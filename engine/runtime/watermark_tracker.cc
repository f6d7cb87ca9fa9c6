#include "engine/runtime/watermark_tracker.h"

#include <algorithm>

namespace penstock::engine {

void ProducerStates::Apply(const ProducerStates& changes, EventTime watermark) {
  std::map<std::string, Producer> all = std::move(heard);
  *this = changes;
  for (const auto& [name, producer] : changes.heard) all[name] = producer;
  if (std::ranges::any_of(changes.heard, [](const auto& entry) { return !entry.second.active; })) {
    std::erase_if(all, [&](const auto& entry) {
      return !entry.second.active && awaited == 0 && entry.second.watermark <= watermark;
    });
  }
  heard = std::move(all);
}

void WatermarkTracker::Restore(const FeedPosition& position, const ProducerStates& states) {
  progress_ = position.progress;
  greatest_time_ = position.greatest_time;
  for (const auto& [name, saved] : states.heard) {
    Entry& entry = *producers_.try_emplace(name).first;
    entry.second.heard = true;
    entry.second.moved_at = entry.second.silent_since = waiting_since_;
    SetActive(entry, saved.active, saved.watermark);
  }
  greatest_watermark_ = states.greatest_watermark;
  if (greatest_watermark_ != kBeforeTime && progress_.watermark > greatest_watermark_ &&
      progress_.watermark != kEndOfTime)
    unmoved_for_ = std::chrono::milliseconds(progress_.watermark - greatest_watermark_);
  flushes_ = states.flushes;
  awaited_producers_ = states.awaited;
  flush_pending_ = states.flush_pending;
  if (states.just_flushed && !progress_.idle) flushed_at_ = waiting_since_;
  heard_any_ = states.heard_any;
  gave_up_on_first_ = progress_.idle;
  clocks_started_ = false;
}

ProducerStates WatermarkTracker::TakeChanges() {
  return {.heard = std::exchange(*changed_, {}),
          .greatest_watermark = greatest_watermark_,
          .flushes = flushes_,
          .awaited = awaited_producers_,
          .flush_pending = flush_pending_,
          .just_flushed = flushed_at_.has_value(),
          .heard_any = heard_any_};
}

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

void WatermarkTracker::Join(const std::string& producer, Instant now) {
  Entry& entry = *producers_.find(producer);
  if (!entry.second.active) entry.second.moved_at = now;
  SetActive(entry, true);
}

void WatermarkTracker::Hear(const std::string& producer, EventTime watermark, EventTime greatest_time,
                            Instant now) {
  Entry& entry = *producers_.find(producer);
  Producer& heard = entry.second;
  // One that has sent nothing usable would hold the table at the start of time, unless it is meant to.
  if (std::max(heard.watermark, watermark) == kBeforeTime && awaited_producers_ == 0 && !heard.active) return;
  flushed_at_.reset();
  progress_.resting_at_flush = 0;
  if (!std::exchange(heard_any_, true)) waiting_since_ = now;
  if (!std::exchange(heard.heard, true) && awaited_producers_ > 0) --awaited_producers_;
  if (watermark > heard.watermark || !heard.active) heard.moved_at = now;
  SetActive(entry, true, watermark);
  const bool has_rows = greatest_time != kBeforeTime;
  if (has_rows || watermark > greatest_watermark_) quiet_checked_at_ = now;
  if (has_rows) without_rows_for_ = {};
  if (has_rows) clock_followed_at_.reset();
  if (watermark > greatest_watermark_) unmoved_for_ = {};
  greatest_watermark_ = std::max(greatest_watermark_, watermark);
  greatest_time_ = std::max(greatest_time_, greatest_time);
  Update(now);
}

void WatermarkTracker::Goodbye(const std::string& producer, bool flush, Instant now) {
  heard_any_ = true;
  SetActive(*producers_.find(producer), false);
  flush_pending_ |= flush;
  Update(now);
}

void WatermarkTracker::End() { progress_ = {.watermark = kEndOfTime}; }

void WatermarkTracker::CheckIdle(Instant now) {
  const bool is_first = !std::exchange(clocks_started_, true);
  if (is_first) waiting_since_ = now;
  if (is_first && flushed_at_) flushed_at_ = now;
  for (Entry& entry : producers_) {
    Producer& producer = entry.second;
    const bool paused = producer.is_paused();
    // The producers that are still expected may be stuck behind the same paused socket.
    if (paused) waiting_since_ = now;
    if (is_first || paused || producer.holds > 0) producer.silent_since = now;
    if (TimedOut(producer.silent_since, now)) SetActive(entry, false);
  }
  if (TimedOut(waiting_since_, now)) {
    gave_up_on_first_ = true;
    if (heard_any_) awaited_producers_ = 0;
  }
  Update(now);
  std::erase_if(producers_, [&](const auto& entry) { return CanForget(entry.second); });
}

void WatermarkTracker::CheckQuiet(std::chrono::milliseconds timeout, bool is_read, Instant now) {
  // Each step is a record in the table's log.
  constexpr std::chrono::seconds kStep{1};
  const auto elapsed = now - std::exchange(quiet_checked_at_, now).value_or(now);
  const bool is_held_up = std::ranges::any_of(
      producers_, [](const Entry& entry) { return entry.second.holds > 0 || entry.second.is_paused(); });
  if (is_held_up || greatest_watermark_ == kBeforeTime || awaited_producers_ > 0) return;
  without_rows_for_ += elapsed;
  unmoved_for_ += elapsed;
  if (without_rows_for_ < timeout || !is_read || (clock_followed_at_ && now - *clock_followed_at_ < kStep))
    return;
  clock_followed_at_ = now;
  const EventTime by_clock =
      greatest_watermark_ + std::chrono::floor<std::chrono::milliseconds>(unmoved_for_).count();
  progress_.watermark = std::max(progress_.watermark, std::min(by_clock, kLatestTimestamp));
}

FeedReport WatermarkTracker::Report(Instant now) const {
  FeedReport report{.progress = progress_,
                    .heard_any = heard_any_,
                    .active_producers = active_watermarks_.size(),
                    .awaited_producers = awaited_producers_,
                    .follows_clock = clock_followed_at_.has_value()};
  const auto left_since = [&](Instant since) {
    if (idle_timeout_.count() == 0) return std::optional<FeedReport::Duration>();
    return std::optional(std::max<FeedReport::Duration>(since + idle_timeout_ - now, {}));
  };
  if (heard_any_ && awaited_producers_ > 0) report.awaited_for_another = left_since(waiting_since_);
  for (const auto& [name, producer] : producers_) {
    if (!producer.active || (report.laggard && report.laggard->watermark <= producer.watermark)) continue;
    report.laggard = {name, producer.watermark, now - producer.moved_at, {}, producer.is_paused()};
    if (!producer.is_paused() && producer.holds == 0)
      report.laggard->idle_in = left_since(producer.silent_since);
  }
  return report;
}

void WatermarkTracker::AwaitFirstProducer(Instant now) {
  if (heard_any_) return;
  waiting_since_ = now;
  gave_up_on_first_ = false;
  Update(now);
}

// It also raises the producer's watermark to the one given.
void WatermarkTracker::SetActive(Entry& entry, bool active, EventTime watermark) {
  auto& [name, producer] = entry;
  if (producer.active == active && watermark <= producer.watermark) return;
  if (producer.active) active_watermarks_.erase(active_watermarks_.find(producer.watermark));
  producer.watermark = std::max(producer.watermark, watermark);
  producer.active = active;
  if (active) active_watermarks_.insert(producer.watermark);
  if (changed_) (*changed_)[name] = {producer.watermark, active};
}

// Should it return, a watermark that is behind the table's has the same effect as none.
bool WatermarkTracker::CanForget(const Producer& producer) const {
  return !producer.active && producer.holds == 0 && awaited_producers_ == 0 &&
         producer.watermark <= progress_.watermark;
}

bool WatermarkTracker::TimedOut(Instant since, Instant now) const {
  return idle_timeout_.count() != 0 && now - since >= idle_timeout_;
}

void WatermarkTracker::Update(Instant now) {
  if (progress_.watermark == kEndOfTime) return;
  if (!heard_any_ || awaited_producers_ > 0) {
    progress_.idle = !heard_any_ && gave_up_on_first_;
    return;
  }
  const bool none_active = active_watermarks_.empty();
  progress_.watermark =
      std::max(progress_.watermark, none_active ? greatest_watermark_ : *active_watermarks_.begin());
  if (none_active && std::exchange(flush_pending_, false)) {
    progress_.flushed_through = greatest_time_;
    progress_.resting_at_flush = ++flushes_;
    flushed_at_ = now;
  }
  // A flushed table has no rows in any window that it holds back, so an inner join loses nothing by
  // waiting for it. Going ahead would make its next rows late, if two tables are sent in turns.
  progress_.idle = none_active && (!flushed_at_ || TimedOut(*flushed_at_, now));
}

}  // namespace penstock::engine
