#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "ingress/connectors/kafka/group/stage.h"
#include "ingress/connectors/kafka/pacing.h"

namespace penstock::ingress {

// Runs the part of a plan after its cut over this daemon's ranges of the exchange. It commits the first
// offset that an open window needs, with the watermark through which results have been written, so the next
// owner of a range builds the same state again and writes nothing twice. Used by one thread.
class Merger {
 public:
  struct Start {
    int64_t offset = 0;
    EventTime written_through = kBeforeTime;
  };

  // `spec` has no plan yet.
  Merger(const StageContext& context, engine::JobSpec spec, const std::map<int32_t, Start>& ranges);

  void Take(const rd_kafka_message_t& message);
  void Flush();
  // See pacing.h.
  void PauseThoseAhead(const KafkaClient& client);
  void ResumeAll(const KafkaClient& client) { paused_.Set(client, {}); }

  // Whether its watermark has moved since it last settled.
  bool has_news() const { return promised_ != settled_; }
  // Waits until all results so far have been written, and says where to go on from.
  void Settle(GroupOffsets& offsets);
  bool has_ended() const { return settled_ == kEndOfTime; }
  std::string DescribeWait() const;
  const Stage& stage() const { return *stage_; }

 private:
  struct Needed {
    int64_t offset;
    EventTime spent_at;
  };
  struct Range {
    int64_t next;
    EventTime written_through;
    engine::MergedWatermark watermark;
    std::deque<Needed> needed;  // Each is needed for longer than those before it.
  };

  const Range& Slowest() const;

  const Group& group_;
  std::map<int32_t, Range> ranges_;
  std::unique_ptr<Stage> stage_;
  std::string gathered_;
  PausedPartitions paused_;
  EventTime promised_ = kBeforeTime;
  EventTime settled_ = kBeforeTime;
};

}  // namespace penstock::ingress
