#include "engine/pipeline/event_time.h"

#include <algorithm>

#include "engine/pipeline/arrival.h"

namespace penstock::engine {

void EventTimeReader::Read(const Bundle& bundle, memory::Pool& pool, const Visitor& visit) const {
  Frame frame(slots_, {&pool});
  for (size_t first = 0; first < bundle.size(); first += kBatchRows) {
    frame.Reset(&bundle, first, std::min(kBatchRows, bundle.size() - first));
    RunProgram(program_, frame);
    visit(first, frame.size(), frame[time_], frame.errors().Take());
  }
}

// The rows are all one producer's, so the table's watermark follows theirs, but between the two
// stamps: other producers may hold it lower, and it may have been higher to begin with.
std::vector<EventTime> Arrival::RowWatermarks(memory::Pool& pool) const {
  std::vector<EventTime> watermarks(bundle->size());
  EventTime greatest = kBeforeTime;
  event_time->Read(*bundle, pool, [&](size_t first_row, size_t count, const Vector& times, const auto&) {
    for (size_t i = 0; i < count; ++i) {
      watermarks[first_row + i] =
          std::clamp(event_time->WatermarkAfter(greatest), entry_watermark, exit_watermark);
      greatest = std::max(greatest, times.values<int64_t>()[i]);
    }
  });
  return watermarks;
}

}  // namespace penstock::engine
