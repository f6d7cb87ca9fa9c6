#include "engine/runtime/dataflow.h"

#include <algorithm>

#include "engine/runtime/dataflow_parts.h"
#include "engine/runtime/engine.h"

namespace penstock::engine {
namespace {

class BundleCursor final : public Cursor {
 public:
  explicit BundleCursor(BundleRef bundle) : bundle_(std::move(bundle)) {}

  bool Next(Frame& frame, Task& task) override {
    const size_t count = std::min(task.batch_rows, bundle_->size() - next_row_);
    if (count == 0) return false;
    frame.Reset(bundle_.get(), std::exchange(next_row_, next_row_ + count), count);
    const size_t bytes = count * bundle_->layout().stride;
    task.workspace.allocator.Touched(memory::Tier::kDram, bytes);
    // Its stage counted the rows as it decoded them.
    if (task.workspace.reads != nullptr) task.workspace.reads->Add(task.arrival->node, 0, bytes);
    return true;
  }

 private:
  BundleRef bundle_;
  size_t next_row_ = 0;
};

class OneRowCursor final : public Cursor {
 public:
  bool Next(Frame& frame, Task& /*task*/) override {
    frame.Reset(nullptr, 0, 1);
    return !std::exchange(done_, true);
  }

 private:
  bool done_ = false;
};

}  // namespace

Dataflow::Dataflow(Environment environment, std::shared_ptr<Plan> plan,
                   const std::vector<const FeedConfig*>& inputs)
    : environment_(std::move(environment)),
      plan_(std::move(plan)),
      queues_(plan_->pipelines.size()),
      nodes_(plan_->operators.size()) {
  const size_t workers = environment_.engine.worker_count();
  for (size_t n = 0; n < nodes_.size(); ++n) {
    nodes_[n].op = plan_->operators[n].get();
    nodes_[n].op->Open(workers);
    nodes_[n].shortages.resize(workers);
    nodes_[n].moved_at = environment_.engine.clock().Now();
  }
  for (size_t p = 0; p < queues_.size(); ++p) {
    Queue& queue = queues_[p];
    queue.pipeline = &plan_->pipelines[p];
    if (queue.pipeline->from_input) {
      queue.inputs = {*queue.pipeline->from_input};
      plan_->pipelines[p].stage = inputs[queue.inputs.front()]->stage;
    } else if (queue.pipeline->from_operator) {
      Node& from = nodes_[*queue.pipeline->from_operator];
      from.output = &queue;
      std::vector<StagePtr> producers;
      for (const Queue* upstream : from.inputs) {
        queue.inputs.insert(queue.inputs.end(), upstream->inputs.begin(), upstream->inputs.end());
        producers.push_back(upstream->pipeline->stage);
      }
      plan_->pipelines[p].stage = environment_.engine.stages().Create(std::move(producers));
    }
    if (Node* target = TargetOf(queue)) target->inputs.push_back(&queue);
    const auto skips = [&](size_t input) { return inputs[input]->errors == ErrorPolicy::kSkip; };
    if (!queue.inputs.empty()) queue.table = inputs[queue.inputs.front()];
    queue.skips_rows = !queue.inputs.empty() && std::ranges::all_of(queue.inputs, skips);
    const std::optional<size_t> source = queue.pipeline->from_operator;
    queue.frames.reserve(workers);
    for (size_t w = 0; w < workers; ++w) {
      queue.frames.emplace_back(*queue.pipeline, source ? nodes_[*source].op : nullptr,
                                memory::Allocator{&environment_.engine.pool(), &environment_.account});
    }
    if (!queue.pipeline->from_input && !queue.pipeline->from_operator) {
      Enqueue(queue, std::make_unique<OneRowCursor>(), nullptr);
      Enqueue(queue, {{.watermark = kEndOfTime}, nullptr, environment_.engine.clock().Now()});
    }
  }
}

Dataflow::~Dataflow() {
  for (Node& node : nodes_) node.op->Close();
}

Dataflow::Node* Dataflow::TargetOf(const Queue& queue) {
  return queue.pipeline->to ? &nodes_[queue.pipeline->to->operator_index] : nullptr;
}

Dataflow::Missing Dataflow::Withhold(size_t input, EventTime time) {
  Missing missing;
  for (const Queue& queue : queues_) {
    if (queue.pipeline->from_input != input) continue;
    // What an operator withholds is missing from the windows of the next one.
    EventTime missed = time;
    for (const Queue* from = &queue; TargetOf(*from) != nullptr && TargetOf(*from)->output != nullptr &&
                                     from->pipeline->pace != Pace::kClock;
         from = TargetOf(*from)->output) {
      Node& node = *TargetOf(*from);
      missing.looks_back |= node.op->LooksBack();
      if (from->pipeline->pace == Pace::kArrival || node.op->IsEager()) continue;
      missed = node.withheld_through =
          std::max(node.withheld_through, node.op->ClosingWatermark(from->pipeline->to->port, missed));
      missing.has_windows |= !node.op->LooksBack();
    }
  }
  return missing;
}

void Dataflow::Admit(size_t input, const std::shared_ptr<const Arrival>& rows, const Marker& marker) {
  for (Queue& queue : queues_) {
    if (queue.pipeline->from_input != input) continue;
    // A static table that was restored is whole already.
    const Node* target = TargetOf(queue);
    if (rows != nullptr &&
        (target == nullptr || target->output != nullptr || target->watermark != kEndOfTime))
      Enqueue(queue, std::make_unique<BundleCursor>(rows->bundle), rows);
    Enqueue(queue, marker);
  }
}

void Dataflow::Enqueue(Queue& queue, CursorPtr cursor, std::shared_ptr<const Arrival> rows) {
  auto entry = std::make_unique<Entry>(Entry{.cursor = std::move(cursor), .rows = std::move(rows)});
  if (queue.pipeline->pace == Pace::kClock) {
    entry->stamp = ReadClock();
    entry->closed_through = entry->stamp - 1;
  } else if (const Node* target = TargetOf(queue)) {
    entry->stamp = ++queue.arrivals;
    // The operator may be ahead of this input, if the input has been idle. It gets no further ahead
    // while the entry is queued, so no window that takes these rows can close under them.
    entry->closed_through = std::max(target->watermark, target->WatermarkAt(queue, queue.admitted));
    entry->withheld_through = target->withheld_through;
  }
  queue.entries.push_back(std::move(entry));
}

void Dataflow::Enqueue(Queue& queue, Marker marker) {
  if (queue.pipeline->pace == Pace::kClock && marker.progress.watermark != kEndOfTime)
    marker.progress = {.watermark = ReadClock() - 1};
  queue.admitted = marker.progress;
  queue.entries.push_back(std::make_unique<Entry>(
      Entry{.state = Entry::State::kFinished, .marker = std::move(marker), .stamp = queue.arrivals}));
}

EventTime Dataflow::ReadClock() {
  return clock_time_ = std::max(clock_time_, environment_.engine.clock().WallTime().count());
}

void Dataflow::Tick() {
  for (Queue& queue : queues_) {
    if (queue.pipeline->pace == Pace::kClock && queue.pipeline->to && queue.entries.empty() &&
        queue.admitted.watermark != kEndOfTime)
      Enqueue(queue, {{}, nullptr, environment_.engine.clock().Now()});
  }
}

// Pipelines are in the order of their dependencies, so one pass carries a marker as far as it can go.
void Dataflow::Pump() {
  for (Queue& queue : queues_) {
    Retire(queue);
    while (queue.pipeline->from_operator && queue.entries.empty()) {
      Node& node = nodes_[*queue.pipeline->from_operator];
      if (node.passed.empty() && node.waiting.empty()) break;
      node.passed.empty() ? Advance(node) : Continue(node);
      Retire(queue);
    }
    if (!queue.broken && !IsWaiting(queue)) Start(queue);
  }
}

void Dataflow::Retire(Queue& queue) {
  while (!queue.entries.empty()) {
    Entry& head = *queue.entries.front();
    for (Outbox::Chunk& chunk : std::exchange(head.output, {})) {
      queued_output_bytes_ -= chunk.bytes.size();
      if (!queue.broken) environment_.outbox.Write(std::move(chunk));
    }
    if (!head.samples.empty()) PassOnSamples(queue, head);
    if (head.state == Entry::State::kRunning || (head.state != Entry::State::kFinished && !queue.broken))
      return;

    const std::unique_ptr<Entry> entry = std::move(queue.entries.front());
    queue.entries.pop_front();
    if (queue.next_to_start > 0) --queue.next_to_start;
    if (queue.broken) continue;
    if (entry->error) {
      queue.broken = true;
      environment_.owner.OnTaskFailed(*entry->error);
    } else if (entry->marker) {
      queue.retired = entry->marker->progress;
      queue.retired_arrivals = entry->stamp;
      if (Node* target = TargetOf(queue)) {
        target->waiting.push_back(std::move(*entry->marker));
        if (!target->op->CarriesOver()) Advance(*target);
      } else {
        if (environment_.outbox.sink().follows_progress()) environment_.outbox.Advance(OutputProgress());
        environment_.outbox.ReleaseWhenWritten(std::move(*entry->marker));
      }
    }
  }
}

bool Dataflow::IsWaiting(const Queue& queue) const {
  const std::vector<size_t>& needed = queue.pipeline->waits_for;
  return std::any_of(needed.begin(), needed.end(),
                     [&](size_t node) { return nodes_[node].watermark != kEndOfTime; });
}

void Dataflow::DropWorkThatWaits() {
  for (Queue& queue : queues_) queue.broken |= IsWaiting(queue);
}

void Dataflow::Abandon() {
  abandoned_ = true;
  for (Queue& queue : queues_) queue.broken = true;
}

bool Dataflow::IsEmpty() const {
  return std::all_of(queues_.begin(), queues_.end(),
                     [](const Queue& queue) { return queue.entries.empty(); });
}

bool Dataflow::WaitsForWatermark(size_t input) const {
  const auto waits = [&](const Queue& first) {
    for (const Queue* queue = &first; queue->pipeline->to && queue->pipeline->pace != Pace::kClock;) {
      const Node& node = nodes_[queue->pipeline->to->operator_index];
      if (node.output == nullptr || node.op->IsEager()) return false;
      if (queue->pipeline->pace == Pace::kEventTime) return true;
      queue = node.output;
    }
    return false;
  };
  return std::any_of(queues_.begin(), queues_.end(),
                     [&](const Queue& queue) { return queue.pipeline->from_input == input && waits(queue); });
}

bool Dataflow::FillsLookupTable(size_t input) const {
  return std::any_of(queues_.begin(), queues_.end(), [&](const Queue& queue) {
    const Pipeline& pipeline = *queue.pipeline;
    return pipeline.from_input == input && pipeline.to &&
           nodes_[pipeline.to->operator_index].output == nullptr;
  });
}

}  // namespace penstock::engine
