#include "engine/runtime/progress.h"

#include "engine/base/watermark_union.h"

namespace penstock::engine {

Progress Together(std::span<const Progress> parts) {
  WatermarkUnion all;
  uint64_t flushes = 0;
  bool all_rest = true;
  bool all_idle = true;
  for (const Progress& part : parts) {
    all.Add(part.watermark, part.holds_watermark());
    if (!part.holds_watermark()) continue;
    all_idle &= part.idle;
    flushes += part.resting_at_flush;
    all_rest &= part.resting_at_flush != 0 && !part.idle;
  }
  if (all.is_idle()) return {.watermark = all.watermark(), .idle = true};
  const bool holds_results = all.has_active() && all_idle;
  return {.watermark = all.watermark(),
          .resting_at_flush = all_rest ? flushes : 0,
          .idle = holds_results,
          .holds_results = holds_results};
}

}  // namespace penstock::engine
