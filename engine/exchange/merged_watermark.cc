#include "engine/exchange/merged_watermark.h"

#include <algorithm>

namespace penstock::engine {

void MergedWatermark::Apply(const PartitionReport& report) {
  // After a quiet spell the partitions mostly go on together, but their daemons report in turns. The next
  // report of each may have been made before then.
  constexpr int kDoubtedReports = 2;
  const auto is_awake = [](const PartitionReport::Entry& entry) {
    return !entry.idle && entry.watermark != kEndOfTime;
  };
  if (std::ranges::any_of(report.entries, is_awake) && !Union().has_active()) {
    for (auto& [id, partition] : partitions_) partition.doubted_reports = kDoubtedReports;
  }
  partition_counts_.resize(std::max(partition_counts_.size(), report.partition_counts.size()));
  for (uint32_t topic = 0; topic < report.partition_counts.size(); ++topic) {
    for (int32_t& count = partition_counts_[topic]; count < report.partition_counts[topic]; ++count)
      partitions_[{topic, count}];
  }
  for (const PartitionReport::Entry& entry : report.entries) {
    Partition& partition = partitions_[{entry.topic, entry.partition}];
    partition.watermark = std::max(partition.watermark, entry.watermark);
    partition.idle = entry.idle;
    partition.doubted_reports = entry.idle ? std::max(partition.doubted_reports - 1, 0) : 0;
  }
  // Idleness counts only up to where the others were when it was reported, or else a daemon that has died
  // would be taken to be idle for good.
  const EventTime reached = Reached();
  for (const PartitionReport::Entry& entry : report.entries) {
    if (entry.idle) partitions_[{entry.topic, entry.partition}].idle_through = reached;
  }
  const std::optional<PartitionReport::Entry> laggard = LaggardBehind(reached);
  watermark_ = std::max(watermark_, laggard ? std::min(reached, laggard->watermark) : reached);
}

WatermarkUnion MergedWatermark::Union() const {
  WatermarkUnion all;
  for (const auto& [id, partition] : partitions_) all.Add(partition.watermark, partition.holds());
  return all;
}

std::optional<PartitionReport::Entry> MergedWatermark::LaggardBehind(EventTime reached) const {
  std::optional<PartitionReport::Entry> laggard;
  for (const auto& [id, partition] : partitions_) {
    const EventTime time =
        partition.holds() ? partition.watermark : std::max(partition.watermark, partition.idle_through);
    if ((partition.holds() || time < reached) && (!laggard || time < laggard->watermark))
      laggard = {id.first, id.second, time};
  }
  return laggard;
}

}  // namespace penstock::engine
