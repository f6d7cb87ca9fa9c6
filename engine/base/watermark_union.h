#pragma once

#include <algorithm>
#include <optional>

#include "engine/base/type.h"

namespace penstock {

// The watermark of some streams together: the least of those that are active, or else the greatest of those
// that are idle. One that has ended counts as neither, since it must not close the others' windows.
class WatermarkUnion {
 public:
  void Add(EventTime watermark, bool is_active) {
    if (watermark == kEndOfTime) return;
    if (is_active) {
      least_active_ = std::min(least_active_, watermark);
    } else {
      greatest_idle_ = std::max(greatest_idle_.value_or(kBeforeTime), watermark);
    }
  }

  bool has_active() const { return least_active_ != kEndOfTime; }
  bool is_idle() const { return !has_active() && greatest_idle_; }
  EventTime watermark() const { return is_idle() ? *greatest_idle_ : least_active_; }

 private:
  EventTime least_active_ = kEndOfTime;
  std::optional<EventTime> greatest_idle_;
};

}  // namespace penstock
