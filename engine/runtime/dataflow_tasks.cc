// Which of a Dataflow's tasks may start, how pressing each is, and running one.

#include <algorithm>

#include "engine/runtime/dataflow_parts.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/loss_stream.h"
#include "engine/runtime/scheduler.h"

namespace penstock::engine {

namespace {

constexpr size_t kOutputBytesPerWorker = size_t{2} << 20;
// Tasks of one pipeline that may be under way at once. Each may hold a sorted partition.
constexpr size_t kTasksPerWorker = 4;

}  // namespace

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
    least = std::min(least.value_or(kEndOfTime), node.WatermarkAt(*input, input->admitted));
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
  Node* const target = TargetOf(queue);
  try {
    if (target != nullptr && target->shortages[worker]) std::rethrow_exception(target->shortages[worker]);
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
    if (target != nullptr) target->shortages[worker] = std::current_exception();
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

Workspace Dataflow::MakeWorkspace(memory::Impact impact) const {
  return {{&environment_.engine.pool(), &environment_.account, impact}, &environment_.engine.kernels()};
}

}  // namespace penstock::engine
