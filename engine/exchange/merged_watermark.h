#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "engine/base/type.h"
#include "engine/base/watermark_union.h"

namespace penstock::engine {

// What a daemon tells those who merge its partial states, after all that it has made of the rows so far.
struct PartitionReport {
  struct Entry {
    uint32_t topic = 0;  // Its place in `partition_counts`.
    int32_t partition = 0;
    EventTime watermark = kBeforeTime;  // kEndOfTime once it has ended.
    bool idle = false;
  };

  std::vector<int32_t> partition_counts;  // Of each of the job's topics, as far as the sender knows.
  std::vector<Entry> entries;             // For those that are the sender's own.
};

// The watermark of a job's topics, from such reports in the order in which they were committed. It waits
// until every partition has been reported on, so it can start anywhere among them. Used by one thread.
class MergedWatermark {
 public:
  explicit MergedWatermark(EventTime at_least) : watermark_(at_least) {}

  void Apply(const PartitionReport& report);

  EventTime watermark() const { return watermark_; }
  // The partition that holds it, if one does.
  std::optional<PartitionReport::Entry> Laggard() const { return LaggardBehind(Reached()); }

 private:
  struct Partition {
    EventTime watermark = kBeforeTime;
    bool idle = false;
    int doubted_reports = 0;  // That it is idle, before one is believed.
    EventTime idle_through = kBeforeTime;

    bool holds() const { return watermark != kEndOfTime && (!idle || doubted_reports > 0); }
  };

  WatermarkUnion Union() const;
  // The watermark, if all that were last reported idle still are.
  EventTime Reached() const { return partitions_.empty() ? kBeforeTime : Union().watermark(); }
  std::optional<PartitionReport::Entry> LaggardBehind(EventTime reached) const;

  std::map<std::pair<uint32_t, int32_t>, Partition> partitions_;
  std::vector<int32_t> partition_counts_;
  EventTime watermark_;
};

}  // namespace penstock::engine
