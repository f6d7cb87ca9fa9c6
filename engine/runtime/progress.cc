#include "engine/runtime/progress.h"

#include <algorithm>

namespace penstock::engine {

Progress Together(std::span<const Progress> parts) {
  Progress active{.watermark = kEndOfTime};
  std::optional<EventTime> greatest_idle;
  bool all_rest = true;
  bool all_idle = true;
  for (const Progress& part : parts) {
    if (part.holds_watermark()) {
      all_idle &= part.idle;
      active.watermark = std::min(active.watermark, part.watermark);
      active.resting_at_flush += part.resting_at_flush;
      all_rest &= part.resting_at_flush != 0 && !part.idle;
    } else if (part.watermark != kEndOfTime) {
      greatest_idle = std::max(greatest_idle.value_or(kBeforeTime), part.watermark);
    }
  }
  if (!active.is_active() && greatest_idle) return {.watermark = *greatest_idle, .idle = true};
  active.idle = active.holds_results = active.is_active() && all_idle;
  if (!all_rest) active.resting_at_flush = 0;
  return active;
}

}  // namespace penstock::engine
