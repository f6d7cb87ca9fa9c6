#include "ingress/connectors/kafka/group/reducer.h"

#include <algorithm>
#include <utility>

#include "engine/exchange/cut.h"
#include "engine/pipeline/event_time.h"

namespace penstock::ingress {

Reducer::Reducer(const StageContext& context, engine::JobSpec spec) : group_(context.group) {
  const GroupSpec& group = group_.spec;
  spec.plan = group.make_plan();
  engine::Cut cut(*spec.plan);
  if (std::optional<engine::ExportSpec> exchange = group.exchange) {
    exchange->gives_all = gives_all_;
    cut.Export(*exchange);
  }
  std::vector<std::shared_ptr<engine::Feed>> streams(group.inputs.size());
  for (size_t i = 0; i < group.streams.size(); ++i) {
    const size_t place = group.streams[i];
    streams[place] = engine::Feed::Create(*group.engine, group.inputs[place].feed);
    readers_.emplace_back(*group_.tables.streams[i], group.inputs[place].feed, *group.engine,
                          [this, place](engine::Delivery delivery, size_t bytes) {
                            has_news_ = true;
                            stage_->Push(place, std::move(delivery), bytes);
                          });
  }
  const std::vector<size_t> places = cut.Finish();
  stage_ = std::make_unique<Stage>(context, std::move(spec), places, std::move(streams));
}

Offsets Reducer::Add(const PartitionPlaces& places) {
  Offsets offsets;
  for (size_t stream = 0; stream < readers_.size(); ++stream) {
    PartitionPlaces own = places;
    std::erase_if(own, [&](const auto& entry) {
      return std::ranges::count(group_.tables.streams[stream]->topics, entry.first.topic) == 0;
    });
    offsets.merge(readers_[stream].Add(own));
  }
  return offsets;
}

bool Reducer::Take(const rd_kafka_message_t& message) {
  if (std::exchange(last_topic_, message.rkt) != message.rkt) {
    const auto topic =
        std::ranges::find(group_.topics, rd_kafka_topic_name(message.rkt)) - group_.topics.begin();
    last_reader_ = &readers_[group_.stream_of_topic.at(static_cast<size_t>(topic))];
  }
  return last_reader_->Take(message);
}

void Reducer::Flush() {
  for (PartitionReader& reader : readers_) reader.Flush();
}

void Reducer::Tend(const KafkaClient& client) {
  for (PartitionReader& reader : readers_) {
    reader.CheckIdle(client);
    reader.PauseThoseAhead(client, group_.spec.exchange.has_value());
  }
}

void Reducer::ResumeAll(const KafkaClient& client) {
  for (PartitionReader& reader : readers_) reader.ResumeAll(client);
}

void Reducer::RestartIdleClocks() {
  for (PartitionReader& reader : readers_) reader.RestartIdleClocks();
}

void Reducer::Settle(const PartitionCounts& first_counts, GroupOffsets& offsets,
                     engine::PartitionReport& report) {
  Flush();
  stage_->AwaitQuiet();
  if (std::exchange(has_news_, false) && group_.spec.exchange) {
    *gives_all_ = true;
    for (const size_t place : group_.spec.streams) stage_->Push(place, {}, 1);
    stage_->AwaitQuiet();
    *gives_all_ = false;
  }
  for (size_t stream = 0; stream < readers_.size(); ++stream) {
    const PartitionReader& reader = readers_[stream];
    const auto& event_time = group_.spec.inputs[group_.spec.streams[stream]].feed.event_time;
    for (const auto& [id, place] : reader.places()) {
      const EventTime time = reader.HasEnded(id) ? kEndOfTime : place.greatest_time;
      offsets[id] = {place.next, group_.Write({time, place.end, first_counts.at(id.topic)})};
      report.entries.push_back(
          {static_cast<uint32_t>(std::ranges::find(group_.topics, id.topic) - group_.topics.begin()),
           id.number, time == kEndOfTime || event_time == nullptr ? time : event_time->WatermarkAfter(time),
           reader.IsIdle(id)});
    }
  }
}

bool Reducer::has_ended() const { return std::ranges::all_of(readers_, &PartitionReader::has_ended); }

}  // namespace penstock::ingress
