#include "ingress/connectors/kafka/group/stage.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/runtime/engine.h"

namespace penstock::ingress {

Stage::Stage(const StageContext& context, engine::JobSpec spec, const std::vector<size_t>& places,
             std::vector<std::shared_ptr<engine::Feed>> streams)
    : context_(context), plan_(spec.plan), streams_(std::move(streams)) {
  const GroupSpec& group = context.group.spec;
  for (const size_t place : places) {
    const GroupSpec::Input& input = group.inputs[place];
    const bool is_static = streams_[place] == nullptr;
    feeds_.push_back(is_static ? engine::Feed::Create(*group.engine, input.feed) : streams_[place]);
    spec.inputs.push_back({feeds_.back(), is_static ? input.connector->MakeSource(input.start) : nullptr});
  }
  spec.name = group.job;
  job_ = std::make_unique<engine::Job>(*group.engine, std::move(spec));
}

void Stage::Push(size_t place, engine::Delivery delivery, size_t bytes) {
  AwaitOutstanding(context_.group.spec.engine->in_flight_bytes());
  {
    const std::lock_guard lock(outstanding_->mutex);
    outstanding_->bytes += bytes;
  }
  delivery.done = [outstanding = outstanding_, bytes](const Receipt& /*receipt*/) {
    const std::lock_guard lock(outstanding->mutex);
    outstanding->bytes -= bytes;
    outstanding->fallen.notify_one();
  };
  streams_[place]->Push(std::move(delivery));
}

// A job that is failing lets go of its deliveries before it has ended.
void Stage::AwaitQuiet() {
  AwaitOutstanding(0);
  if (job_->IsSound()) return;
  while (!job_->WaitFor(std::chrono::milliseconds(100))) context_.retry.CheckStop();
  CheckJob();
}

void Stage::AwaitOutstanding(size_t most_bytes) {
  constexpr std::chrono::milliseconds kStep{100};
  std::unique_lock lock(outstanding_->mutex);
  while (!outstanding_->fallen.wait_for(lock, kStep, [&] { return outstanding_->bytes <= most_bytes; })) {
    context_.retry.CheckStop();
    CheckJob();
  }
}

void Stage::CheckJob() {
  const std::optional<Error> error = job_->error();
  if (!error) return;
  context_.writer.CheckDeliveries();  // Which may be why, and may pass.
  throw Error(*error);
}

uint64_t Stage::rejected_rows() const {
  uint64_t rows = 0;
  for (const std::shared_ptr<engine::Feed>& feed : feeds_) rows += feed->rejected_rows();
  return rows;
}

std::vector<engine::Plan::AnalysedLine> Stage::Analyse() const {
  std::vector<std::chrono::nanoseconds> decoding;
  decoding.reserve(feeds_.size());
  for (const std::shared_ptr<engine::Feed>& feed : feeds_) decoding.push_back(feed->Report().decoding_time);
  return plan_->Analyse(decoding);
}

std::vector<engine::Plan::AnalysedLine> Analyse(const std::vector<const Stage*>& stages) {
  std::vector<engine::Plan::AnalysedLine> lines;
  for (const Stage* stage : stages) std::ranges::move(stage->Analyse(), std::back_inserter(lines));
  return lines;
}

}  // namespace penstock::ingress
