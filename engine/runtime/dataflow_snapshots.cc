// Saving and restoring a Dataflow.

#include <algorithm>

#include "engine/runtime/dataflow_parts.h"
#include "engine/state/run.h"

namespace penstock::engine {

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

}  // namespace penstock::engine
