// What a Dataflow has to tell about its rows and its waiting.

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/base/value_text.h"
#include "engine/runtime/dataflow_parts.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/loss_stream.h"

namespace penstock::engine {

namespace {

// Keeps some rows' delivery from being acknowledged, and their job from being saved past them.
class LossLease {
 public:
  LossLease(std::shared_ptr<const void> of_delivery, std::shared_ptr<size_t> count, Dataflow::Owner& owner)
      : of_delivery_(std::move(of_delivery)), count_(std::move(count)), owner_(owner.Retain()) {
    ++*count_;
  }
  LossLease(const LossLease&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a job that never heard of it could not be saved again.
  ~LossLease() {
    owner_->Post([count = count_] { --*count; });
  }

 private:
  const std::shared_ptr<const void> of_delivery_;
  const std::shared_ptr<size_t> count_;
  const std::shared_ptr<Dataflow::Owner> owner_;
};

}  // namespace

// The entry is the first of its queue, so this is in the order of the input.
void Dataflow::PassOnSamples(const Queue& queue, Entry& entry) {
  const auto marked =
      std::ranges::find_if(queue.entries, [](const auto& each) { return each->marker.has_value(); });
  const std::shared_ptr<const void> lease =
      marked != queue.entries.end() ? (*marked)->marker->lease : nullptr;
  const auto add = [&](uint64_t count, std::vector<Rejection> rows, RejectionLog& log, LossStream& stream) {
    for (Rejection& row : rows) {
      if (row.table.empty() && queue.table != nullptr) row.table = queue.table->table;
      row.job = environment_.job_name;
    }
    log.Add(count, rows);
    if (environment_.reports_losses)
      stream.Add(count, std::move(rows),
                 stream.is_read() ? std::make_shared<LossLease>(lease, unwritten_losses_, environment_.owner)
                                  : nullptr);
  };
  for (auto& [results, late_count, late, skipped_count, skipped] : std::exchange(entry.samples, {})) {
    if (queue.broken) break;
    if (results) environment_.samples.AddResults(std::move(*results));
    if (late_count != 0)
      add(late_count, std::move(late), environment_.samples.late, environment_.engine.late_rows());
    if (skipped_count != 0)
      add(skipped_count, std::move(skipped), queue.table->counters->rejected,
          environment_.engine.rejected_rows());
    environment_.counters.late_rows.Add(late_count);
    environment_.counters.skipped_rows.Add(skipped_count);
  }
}

std::optional<JobReport::Wait> Dataflow::WaitOf(const Node& node, const std::vector<Progress>& inputs) const {
  const Pace pace = node.inputs[0]->pipeline->pace;
  if (node.output == nullptr || pace == Pace::kArrival) return std::nullopt;
  const std::optional<Operator::Awaited> next = node.op->NextOutput(node.output->entries.empty());
  if (!next) return std::nullopt;
  JobReport::Wait wait{node.watermark, next->watermark, next->window_end};
  wait.moved_at = node.moved_at;
  wait.doubtful_rows = next->doubtful_rows;
  for (const Queue* from = node.inputs[0]; !wait.by_clock;) {
    wait.by_clock = from->pipeline->pace == Pace::kClock;
    if (!from->pipeline->from_operator) break;
    from = nodes_[*from->pipeline->from_operator].inputs[0];
  }
  // As Advance has it: the least of those that are active, or else the greatest of those that are idle. One
  // that has been flushed waits for the others' flushes.
  const auto rank = [&](size_t input) {
    const Progress& its = inputs[input];
    return std::tuple(its.idle, its.resting_at_flush != 0, its.idle ? ~its.watermark : its.watermark);
  };
  for (const size_t input : node.output->inputs) {
    if (inputs[input].watermark != kEndOfTime && (!wait.input || rank(input) < rank(*wait.input)))
      wait.input = input;
  }
  return wait;
}

JobReport Dataflow::Report(const std::vector<Progress>& inputs) {
  JobReport report{.has_work = !IsEmpty(),
                   .waits_for_sink = environment_.outbox.unwritten_bytes() >= OutputLimitBytes()};
  // For each pipeline, the earliest wait before it that no later operator's stands in the way of.
  std::vector<std::optional<JobReport::Wait>> waits(queues_.size());
  const auto include = [](std::optional<JobReport::Wait>& least,
                          const std::optional<JobReport::Wait>& other) {
    if (other && (!least || other->awaited < least->awaited)) least = other;
  };
  for (size_t p = 0; p < queues_.size(); ++p) {
    const Queue& queue = queues_[p];
    if (const std::optional<size_t> source = queue.pipeline->from_operator) {
      waits[p] = WaitOf(nodes_[*source], inputs);
      if (!waits[p]) {
        for (const Queue* input : nodes_[*source].inputs) include(waits[p], waits[input - queues_.data()]);
      }
    }
    const Node* target = TargetOf(queue);
    if (target == nullptr) include(report.wait, waits[p]);
    if (target != nullptr && target->output == nullptr && target->watermark != kEndOfTime)
      report.loading_inputs.insert(report.loading_inputs.end(), queue.inputs.begin(), queue.inputs.end());
  }
  return report;
}

Error Dataflow::StateTooLarge(const memory::OutOfMemory& shortage, size_t state_bytes) {
  const std::string size = std::string(shortage.what()) + "; this job's state takes " +
                           std::to_string((state_bytes + (1 << 19)) >> 20) + " MiB";
  std::string waits;
  for (const Node& node : nodes_) {
    const std::optional<EventTime> awaited = node.op->AwaitedWatermark();
    if (!awaited || node.inputs[0]->pipeline->pace == Pace::kArrival) continue;
    waits += waits.empty() ? " and waits for the watermark to reach " : ", and in another step ";
    waits += TimestampText(*awaited);
    waits +=
        node.watermark == kBeforeTime ? " (there is none yet" : " (it is at " + TimestampText(node.watermark);
    waits += ")";
  }
  if (waits.empty()) return Error(size + " and waits for no watermark", "raise memory.limit").AsPassing();
  return Error(size + waits,
               "raise memory.limit, shorten the windows or the watermark's delay, or look for a producer "
               "that is behind")
      .AsPassing();
}

}  // namespace penstock::engine
