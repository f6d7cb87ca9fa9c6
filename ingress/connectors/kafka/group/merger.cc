#include "ingress/connectors/kafka/group/merger.h"

#include <algorithm>
#include <utility>

#include "engine/base/value_text.h"
#include "engine/exchange/cut.h"
#include "engine/exchange/partial.h"
#include "engine/runtime/engine.h"
#include "ingress/formats/partial_states.h"
#include "ingress/protocol/wire.h"

namespace penstock::ingress {

Merger::Merger(const StageContext& context, engine::JobSpec spec, const std::map<int32_t, Start>& ranges)
    : group_(context.group) {
  const GroupSpec& group = group_.spec;
  engine::ImportSpec import{group.query, std::vector(group_.ranges(), kBeforeTime)};
  for (const auto& [number, start] : ranges) {
    ranges_.emplace(
        number, Range{start.offset, start.written_through, engine::MergedWatermark(start.written_through)});
    import.written_through.at(static_cast<size_t>(number)) = start.written_through;
  }
  spec.plan = group.make_plan();
  engine::Cut cut(*spec.plan);
  cut.Import(import);
  spec.plan->inputs[group.streams.front()] = group_.exchange_topic;
  // What fails on a result counts for the table that it came from, as on one daemon.
  const engine::FeedConfig& first = group.inputs[group.streams.front()].feed;
  engine::FeedConfig config{
      .table = first.table, .event_time = engine::PartialTime(), .errors = first.errors, .job = group.job};
  std::vector<std::shared_ptr<engine::Feed>> streams(group.inputs.size());
  streams[group.streams.front()] = engine::Feed::Create(*group.engine, std::move(config));
  const std::vector<size_t> places = cut.Finish();
  stage_ = std::make_unique<Stage>(context, std::move(spec), places, std::move(streams));
}

void Merger::Take(const rd_kafka_message_t& message) {
  constexpr size_t kDeliveryBytes = size_t{256} << 10;
  const auto found = ranges_.find(message.partition);
  if (found == ranges_.end() || message.err != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  Range& range = found->second;
  range.next = message.offset + 1;
  const std::string_view bytes = PayloadOf(message);
  const std::optional<engine::PartialHeader> header = engine::PeekPartial(bytes);
  if (!header) return range.watermark.Apply(group_.ReadReport(bytes));
  if (range.needed.empty() || header->spent_at > range.needed.back().spent_at)
    range.needed.push_back({message.offset, header->spent_at});
  gathered_ += bytes.substr(0, header->total_bytes());
  if (gathered_.size() >= kDeliveryBytes) Flush();
}

void Merger::Flush() {
  const EventTime watermark = Slowest().watermark.watermark();
  if (gathered_.empty() && watermark == promised_) return;
  promised_ = watermark;
  const auto bytes = std::make_shared<const std::string>(std::exchange(gathered_, {}));
  stage_->Push(group_.spec.streams.front(),
               {.producer = group_.exchange_topic,
                .decode =
                    [bytes, &pool = group_.spec.engine->pool()] {
                      return PartialStatesFormat()->Decode({*bytes, bytes}, std::nullopt, pool);
                    },
                .watermark = watermark,
                .promises_only = true},
               protocol::Cost(bytes->size()));
}

void Merger::PauseThoseAhead(const KafkaClient& client) {
  // Sooner than for inputs, since partial states are read a whole transaction at a time.
  const memory::Pool& pool = group_.spec.engine->pool();
  if (!IsMemoryShort(pool) && stage_->state_bytes() <= pool.limit_bytes() / 4) return ResumeAll(client);
  const EventTime least = Slowest().watermark.watermark();
  std::set<TopicPartition> ahead;
  for (const auto& [number, range] : ranges_) {
    if (range.watermark.watermark() > least) ahead.insert({group_.exchange_topic, number});
  }
  paused_.Set(client, std::move(ahead));
}

void Merger::Settle(GroupOffsets& offsets) {
  Flush();
  stage_->AwaitQuiet();
  settled_ = promised_;
  for (auto& [number, range] : ranges_) {
    range.written_through = std::max(range.written_through, settled_);
    while (!range.needed.empty() && range.needed.front().spent_at <= range.written_through)
      range.needed.pop_front();
    offsets[{group_.exchange_topic, number}] = {
        range.needed.empty() ? range.next : range.needed.front().offset,
        group_.Write({range.written_through})};
  }
}

const Merger::Range& Merger::Slowest() const {
  return std::ranges::min_element(ranges_, {},
                                  [](const auto& entry) { return entry.second.watermark.watermark(); })
      ->second;
}

std::string Merger::DescribeWait() const {
  const engine::MergedWatermark& merged = Slowest().watermark;
  if (merged.watermark() == kEndOfTime) return "the other daemons to finish";
  const std::optional<engine::PartitionReport::Entry> laggard = merged.Laggard();
  return (merged.watermark() == kBeforeTime
              ? "the job's first watermark"
              : "the job's watermark to pass " + TimestampText(merged.watermark())) +
         (laggard
              ? ", which is held by partition " +
                    Quoted(TopicPartition{group_.topics.at(laggard->topic), laggard->partition}.ToString())
              : "");
}

}  // namespace penstock::ingress
