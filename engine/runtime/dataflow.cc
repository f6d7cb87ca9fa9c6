#include "engine/runtime/dataflow.h"

#include <algorithm>

#include "engine/runtime/dataflow_parts.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/loss_stream.h"
#include "engine/runtime/scheduler.h"
#include "engine/state/run.h"

namespace penstock::engine {
namespace {

constexpr size_t kOutputBytesPerWorker = size_t{2} << 20;
// Tasks of one pipeline that may be under way at once. Each may hold a sorted partition.
constexpr size_t kTasksPerWorker = 4;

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

// The watermark by which `target` closes windows, given its input's progress.
EventTime EffectiveWatermark(const Progress& progress, const Operator& target, const Pipeline& input) {
  return std::max(progress.watermark, target.ClosingWatermark(input.to->port, progress.flushed_through));
}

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
    entry->closed_through =
        std::max(target->watermark, EffectiveWatermark(queue.admitted, *target->op, *queue.pipeline));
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

size_t Dataflow::OutputLimitBytes() const {
  constexpr size_t kShareOfLimit = 32;
  const memory::Pool& pool = environment_.engine.pool();
  if (pool.IsCongested()) return 1;
  return std::min(environment_.engine.worker_count() * kOutputBytesPerWorker,
                  pool.limit_bytes() / kShareOfLimit);
}

void Dataflow::Start(Queue& queue) {
  const size_t workers = queue.frames.size();
  const size_t output_limit = OutputLimitBytes();
  const size_t unwritten = environment_.outbox.unwritten_bytes();
  if (!waits_for_sink_ && unwritten >= output_limit) {
    Abandon();
    return environment_.owner.Post([] {});
  }
  // The first task never waits for room that later ones have taken, since they wait for it.
  const auto has_room = [&](const Entry* entry) {
    if (queue.pipeline->to) return true;
    return unwritten + (entry == queue.entries.front().get() ? 0 : queued_output_bytes_) < output_limit;
  };
  std::erase_if(queue.paused, [&](Entry* entry) {
    if (!has_room(entry)) return false;
    Launch(queue, *entry);
    return true;
  });
  for (; queue.next_to_start < queue.entries.size(); ++queue.next_to_start) {
    Entry& entry = *queue.entries[queue.next_to_start];
    if (entry.state != Entry::State::kWaiting) continue;
    if (queue.under_way >= workers * kTasksPerWorker || !has_room(&entry)) return;
    ++queue.under_way;
    Launch(queue, entry);
  }
}

// By the watermarks that have come in, which may be ahead of the work that has been done.
Horizon Dataflow::HorizonOf(const Node& node) {
  std::optional<EventTime> least;
  for (const Queue* input : node.inputs) {
    if (input->admitted.idle) continue;
    least =
        std::min(least.value_or(kEndOfTime), EffectiveWatermark(input->admitted, *node.op, *input->pipeline));
  }
  const EventTime due = std::max(node.watermark, least.value_or(kBeforeTime));
  // With no watermark yet, nothing says when any window will close.
  Horizon horizon{due, due};
  for (int i = 0; i < 2 && horizon.near_through != kBeforeTime && horizon.near_through != kEndOfTime; ++i)
    horizon.near_through = node.op->NextOutputFrom(horizon.near_through + 1);
  return horizon;
}

void Dataflow::Launch(Queue& queue, Entry& entry) {
  entry.state = Entry::State::kRunning;
  const Node* target = TargetOf(queue);
  if (target != nullptr) entry.horizon = HorizonOf(*target);
  if (entry.rows == nullptr) {
    entry.impact = memory::Impact::kUrgent;
  } else if (target != nullptr && target->output != nullptr && entry.rows->least_time != kEndOfTime) {
    entry.impact = entry.horizon.ImpactOf(target->op->NextOutputFrom(entry.rows->least_time));
  }
  Scheduler::Work work = [this, &queue, &entry, owner = environment_.owner.Retain()](size_t worker) {
    RunTask(queue, entry, worker);
  };
  Scheduler::Where where{queue.pipeline->stage.get()};
  if (entry.rows != nullptr) where.worker = entry.rows->worker;
  environment_.engine.scheduler().Submit(entry.impact, std::move(work), where);
}

void Dataflow::RunTask(Queue& queue, Entry& entry, size_t worker) {
  Outbox::Chunk chunk;
  std::optional<Error> error;
  std::optional<std::pair<memory::OutOfMemory, size_t>> shortage;  // With the state's size then.
  Entry::Samples samples;
  bool finished = true;
  try {
    const Engine& engine = environment_.engine;
    const FullDetail detail(environment_.reports_losses &&
                            (engine.late_rows().is_read() || engine.rejected_rows().is_read()));
    StageTask stage_task(queue.pipeline->stage.get());
    const Metering metering;
    Task task{.worker = worker,
              .workspace = MakeWorkspace(entry.impact),
              .counters = environment_.counters,
              .sink = environment_.outbox.sink(),
              .skips_rows = queue.skips_rows,
              .arrival = entry.rows.get(),
              .follows_table = entry.rows != nullptr && entry.rows->event_time != nullptr &&
                               queue.pipeline->pace != Pace::kClock,
              .closed_through = entry.closed_through,
              .withheld_through = entry.withheld_through,
              .stamp = entry.stamp,
              .horizon = entry.horizon};
    if (queue.pipeline->stage != nullptr) task.workspace.reads = &stage_task.reads;
    if (!queue.pipeline->to && environment_.samples.keeps_results())
      task.latest_output = std::make_unique<LatestRows>();
    while (finished && !abandoned_ && queue.frames[worker].RunBatch(*entry.cursor, task)) {
      finished = task.output.size() < kOutputChunkBytes;
    }
    samples = {std::move(task.latest_output), task.late_rows.count(),
               std::move(task.late_rows).Describe(task.arrival), task.skipped_count, std::move(task.skipped)};
    chunk = {std::move(task.output), task.output_rows};
    if (!chunk.bytes.empty()) chunk.counted = environment_.engine.pool().CountInTransit(chunk.bytes.size());
  } catch (const memory::OutOfMemory& failure) {
    shortage.emplace(failure, environment_.account.bytes());
  } catch (const std::exception&) {
    error = CurrentError();
  }
  if (finished) {
    entry.cursor.reset();
    entry.rows.reset();
  }
  environment_.owner.Post([this, &queue, &entry, finished, chunk = std::move(chunk),
                           samples = std::move(samples), error, shortage]() mutable {
    if ((samples.results && chunk.rows != 0) || samples.late_count != 0 || samples.skipped_count != 0)
      entry.samples.push_back(std::move(samples));
    queued_output_bytes_ += chunk.bytes.size();
    if (chunk.rows != 0) entry.output.push_back(std::move(chunk));
    entry.error = shortage ? StateTooLarge(shortage->first, shortage->second) : error;
    entry.state = finished ? Entry::State::kFinished : Entry::State::kPaused;
    if (finished) {
      --queue.under_way;
    } else {
      queue.paused.push_back(&entry);
    }
  });
}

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
    watermark = std::max(watermark, EffectiveWatermark(input->retired, *node.op, *input->pipeline));
  }
  return watermark;
}

// The watermark is the least of the inputs that are neither idle nor ended. If all that have not
// ended are idle it is the greatest of those: an input that has ended must not close their windows.
void Dataflow::Advance(Node& node) {
  if (node.waiting.empty()) return;
  std::optional<EventTime> least_active;
  std::optional<EventTime> greatest_idle;
  for (const Queue* input : node.inputs) {
    const EventTime watermark = EffectiveWatermark(input->retired, *node.op, *input->pipeline);
    if (watermark == kEndOfTime) continue;
    if (IsActive(*input)) {
      least_active = std::min(least_active.value_or(kEndOfTime), watermark);
    } else {
      greatest_idle = std::max(greatest_idle.value_or(kBeforeTime), watermark);
    }
  }
  const EventTime watermark =
      std::max(least_active.value_or(greatest_idle.value_or(kEndOfTime)), JoinFlushes(node));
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
                    node.output->admitted.flushed_through, node.joint_flushes,
                    !least_active && greatest_idle};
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

Workspace Dataflow::MakeWorkspace(memory::Impact impact) const {
  return {{&environment_.engine.pool(), &environment_.account, impact}, &environment_.engine.kernels()};
}

JobSnapshot Dataflow::Snapshot() const {
  JobSnapshot snapshot;
  for (const Node& node : nodes_)
    snapshot.operators.push_back({node.watermark, node.withheld_through, node.joint_flushes});
  for (const Queue& queue : queues_) snapshot.pipelines.push_back({queue.retired, queue.joined_flush});
  return snapshot;
}

void Dataflow::SaveState(const StateVisitor& save) {
  Workspace workspace = MakeWorkspace(memory::Impact::kLow);
  for (size_t n = 0; n < nodes_.size(); ++n) {
    // A share at a time, so that a bundle's keys are neighbours.
    const size_t shares = SharesFor(environment_.account.bytes() / sizeof(Pair));
    for (size_t index = 0; index < shares; ++index)
      nodes_[n].op->Snapshot({index, shares}, workspace, [&](const std::string& bundle) { save(n, bundle); });
  }
}

void Dataflow::Restore(const JobSnapshot& snapshot,
                       const std::function<void(const StateVisitor&)>& read_state) {
  const Error misfit("saved state has other operators than this query");
  if (snapshot.operators.size() != nodes_.size() || snapshot.pipelines.size() != queues_.size() ||
      snapshot.inputs.size() != plan_->inputs.size())
    throw Error(misfit);
  for (size_t n = 0; n < nodes_.size(); ++n) {
    const JobSnapshot::Operator& saved = snapshot.operators[n];
    nodes_[n].watermark = saved.watermark;
    // The clock may have been set back since.
    for (const Queue* input : nodes_[n].inputs) {
      if (input->pipeline->pace == Pace::kClock && saved.watermark != kEndOfTime)
        clock_time_ = std::max(clock_time_, saved.watermark + 1);
    }
    nodes_[n].withheld_through = saved.withheld_through;
    nodes_[n].joint_flushes = saved.joint_flushes;
  }
  for (size_t p = 0; p < queues_.size(); ++p) {
    Queue& queue = queues_[p];
    queue.entries.clear();  // A pipeline with no input has given its one row.
    queue.arrivals = 0;
    queue.admitted = queue.retired = snapshot.pipelines[p].progress;
    queue.joined_flush = snapshot.pipelines[p].joined_flush;
  }
  Workspace workspace = MakeWorkspace(memory::Impact::kLow);
  read_state([&](size_t n, std::string_view bundle) {
    if (n >= nodes_.size()) throw Error(misfit);
    nodes_[n].op->Restore(bundle, workspace);
  });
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
