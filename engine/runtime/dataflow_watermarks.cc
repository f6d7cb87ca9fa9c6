// How the markers that reach an operator move its watermark, and go on behind its results.

#include <algorithm>

#include "engine/base/watermark_union.h"
#include "engine/runtime/dataflow_parts.h"

namespace penstock::engine {

// A flushed input holds the others back, since tables may be sent in turns. Once each has been flushed, that
// turn is over, and this gives the watermark that closes the windows of all.
EventTime Dataflow::JoinFlushes(Node& node) {
  const auto counts = [&](const Queue* input) { return IsActive(*input); };
  const auto is_awaited = [&](const Queue* input) {
    return counts(input) && (input->retired.resting_at_flush <= input->joined_flush || IsBusy(*input));
  };
  if (std::ranges::none_of(node.inputs, counts) || std::ranges::any_of(node.inputs, is_awaited))
    return kBeforeTime;
  ++node.joint_flushes;
  EventTime watermark = kBeforeTime;
  for (Queue* input : node.inputs) {
    if (!counts(input)) continue;
    input->joined_flush = input->retired.resting_at_flush;
    watermark = std::max(watermark, node.WatermarkAt(*input, input->retired));
  }
  return watermark;
}

void Dataflow::Advance(Node& node) {
  if (node.waiting.empty()) return;
  WatermarkUnion inputs;
  for (const Queue* input : node.inputs)
    inputs.Add(node.WatermarkAt(*input, input->retired), IsActive(*input));
  const EventTime watermark = std::max(inputs.watermark(), JoinFlushes(node));
  const bool by_arrival = node.inputs[0]->pipeline->pace == Pace::kArrival;
  if (watermark > node.watermark || by_arrival || node.op->IsEager()) {
    if (watermark > node.watermark) node.moved_at = node.waiting.back().sequenced_at;
    node.watermark = std::max(node.watermark, watermark);
    for (CursorPtr& cursor :
         node.op->Advance(by_arrival ? node.inputs[0]->retired_arrivals : node.watermark)) {
      Enqueue(*node.output, std::move(cursor), nullptr);
    }
  }
  if (node.output == nullptr) return node.waiting.clear();

  const bool is_time = node.watermark >= kEarliestTimestamp && node.watermark != kEndOfTime;
  Progress progress{node.watermark - (is_time ? node.op->OutputLag() : 0),
                    node.output->admitted.flushed_through, node.joint_flushes, inputs.is_idle()};
  for (const Queue* input : node.inputs) {
    // A flush goes on to larger windows downstream only once it has taken effect here.
    const EventTime flushed =
        node.op->ClosingWatermark(input->pipeline->to->port, input->retired.flushed_through);
    if (flushed <= node.watermark) progress.flushed_through = std::max(progress.flushed_through, flushed);
    const Progress& its = input->retired;
    const bool rests = its.resting_at_flush != 0 && its.resting_at_flush == input->joined_flush;
    if (!rests && its.is_active()) progress.resting_at_flush = 0;
  }
  node.passed = std::exchange(node.waiting, {});
  for (Marker& marker : node.passed) marker.progress = progress;
  if (!node.op->MayContinue()) Continue(node);
}

void Dataflow::Continue(Node& node) {
  const bool goes_on = node.op->MayContinue() && !node.output->broken;
  std::vector<CursorPtr> cursors = goes_on ? node.op->Continue() : std::vector<CursorPtr>();
  for (CursorPtr& cursor : cursors) Enqueue(*node.output, std::move(cursor), nullptr);
  if (!cursors.empty()) return;
  for (Marker& marker : std::exchange(node.passed, {})) Enqueue(*node.output, std::move(marker));
}

// An input that last said that it was idle is not, if anything is on its way here.
bool Dataflow::IsActive(const Queue& queue) const {
  return queue.retired.is_active() || (queue.retired.watermark != kEndOfTime && IsBusy(queue));
}

bool Dataflow::IsBusy(const Queue& queue) const {
  if (queue.broken || !queue.entries.empty()) return true;
  if (!queue.pipeline->from_operator) return false;
  const std::vector<Queue*>& upstream = nodes_[*queue.pipeline->from_operator].inputs;
  return std::any_of(upstream.begin(), upstream.end(), [&](const Queue* input) { return IsBusy(*input); });
}

Progress Dataflow::OutputProgress() const {
  std::vector<Progress> branches;
  for (const Queue& queue : queues_) {
    if (queue.pipeline->to) continue;
    branches.push_back(queue.retired);
    branches.back().idle &= !IsActive(queue);
  }
  Progress progress = Together(branches);
  progress.holds_results =
      progress.idle && std::ranges::any_of(nodes_, [](const Node& node) {
        return node.inputs[0]->pipeline->pace != Pace::kArrival && node.op->AwaitedWatermark().has_value();
      });
  if (progress.watermark != kBeforeTime && progress.watermark != kEndOfTime)
    progress.watermark = plan_->result_lag_ms ? progress.watermark - *plan_->result_lag_ms : kBeforeTime;
  return progress;
}

}  // namespace penstock::engine
