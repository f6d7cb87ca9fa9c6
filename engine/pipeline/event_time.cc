#include "engine/pipeline/event_time.h"

#include <algorithm>

#include "engine/data/fields.h"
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

std::optional<IntRange> EventTimeReader::QuickBounds(const Bundle& bundle, memory::Pool& pool) const {
  if (!follows_field_) return std::nullopt;
  const std::optional<IntRange> range = RangeOfField(std::get<Field>(program_[0].action), bundle.record(0),
                                                     bundle.layout().stride, bundle.size());
  if (!range || program_.size() == 1) return range;
  Frame frame(slots_, {&pool});
  frame.Reset(nullptr, 0, 2);
  int64_t* bounds = frame[program_[0].out].values<int64_t>();
  bounds[0] = range->least;
  bounds[1] = range->greatest;
  RunProgram(std::span(program_).subspan(1), frame);
  const Vector& times = frame[time_];
  if (times.IsNull(0) || times.IsNull(1)) return std::nullopt;
  return IntRange{times.values<EventTime>()[0], times.values<EventTime>()[1]};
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
