#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "engine/pipeline/state_step.h"
#include "planner/lowering/stream.h"
#include "planner/planner.h"

namespace penstock::planner {

// Builds one plan, from the tables up. The files of this folder each lower some kinds of relation.
class Lowerer {
 public:
  explicit Lowerer(const PlanSettings& settings);

  // Once. Turns a rewritten relation into the pipelines and operators that compute it, and fills in the plan
  // and inputs of the result. Throws Error if it is too large.
  QueryPlan Run(const Relation& relation);

 private:
  using Timing = engine::StateStep::Timing;

  engine::Plan& plan() const { return *result_.plan; }
  Streams Lower(const Relation& relation);
  // `in_order` is for an operator that breaks ties by input order, which those below it then pass on.
  Streams LowerInput(const Relation& relation, size_t input, bool in_order);
  size_t AddOperator(std::unique_ptr<engine::Operator> added) const;
  // Ends each stream in the port. `time` fills in the step's timing, for the stream and the intake's slots.
  using Time = std::function<void(engine::StateStep&, Stream&)>;
  void EndIn(engine::Port port, Streams& streams, const Intake& intake, const Time& time) const;
  // The intake's column after the key is the time. No row is late at another pace than that of event time.
  void EndInOrder(engine::Port port, Streams& streams, const Intake& intake, const Relation& input,
                  engine::Pace pace, bool withholds) const;
  static void NeverLate(engine::StateStep& step, Stream& /*stream*/) { step.timing = Timing::kNeverLate; }

  // lower_rows.cc
  static Streams Lower(const Relation& relation, const OneRow& row);
  static Streams Lower(const Relation& relation, const Join& join);
  static Streams Lower(const Relation& relation, const KeepLast& last);
  Streams Lower(const Relation& relation, const Scan& scan);
  Streams Lower(const Relation& relation, const Filter& filter);
  Streams Lower(const Relation& relation, const Project& project);
  Streams Lower(const Relation& relation, const Expand& expand);
  Streams Lower(const Relation& relation, const Union& all);

  // lower_windows.cc
  Streams Lower(const Relation& relation, const Windowing& windowing);
  Streams Lower(const Relation& relation, const Aggregate& aggregate);
  Streams Lower(const Relation& relation, const TopN& top);
  Windows WindowsOf(const Relation& relation) const;
  // Each stream's first column is the end of its window.
  static Intake WindowIntake(const Streams& streams, const Relation& input, engine::KeyCodec codec);
  void EndInWindows(engine::Port port, Streams& streams, const Intake& intake, Windows windows) const;
  static Stream WindowResults(size_t state, const Relation& relation, const std::vector<size_t>& results);

  // lower_ordered.cc
  Streams Lower(const Relation& relation, const Over& over);
  Streams Lower(const Relation& relation, const Sessions& sessions);

  // lower_joins.cc
  Streams Lower(const Relation& relation, const WindowJoin& join);
  Streams Lower(const Relation& relation, const IntervalJoin& join);
  Streams Lower(const Relation& relation, const VersionedJoin& join);
  Streams Lower(const Relation& relation, const ExternalJoin& join);
  std::pair<size_t, Intake> LowerLookupTable(const Relation& relation, const ExternalJoin& join);
  // Of an operator that gives engine::JoinResults, once the stream has its columns.
  void KeepMatches(Stream& stream, const Relation& relation, const ResolvedJoin& join) const;

  const engine::Grouping grouping_;
  const TimeZone& zone_;
  QueryPlan result_;
  std::map<TablePtr, size_t> stream_inputs_;
  int lookup_depth_ = 0;
  bool order_wanted_ = false;  // By an operator above the one being lowered.
};

}  // namespace penstock::planner
