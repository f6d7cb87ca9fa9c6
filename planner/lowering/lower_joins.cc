// The four kinds of ResolvedJoin.

#include <algorithm>

#include "engine/operators/external_join.h"
#include "engine/operators/interval_join.h"
#include "engine/operators/versioned_join.h"
#include "engine/operators/window_join.h"
#include "planner/functions/functions.h"
#include "planner/lowering/lowerer.h"

namespace penstock::planner {
namespace {

engine::JoinForm FormOf(const ResolvedJoin& join) { return {join.kind, join.condition != nullptr}; }

// The left intake's columns and then the right's from `first_right` on, as columns of the join.
std::vector<size_t> ResultsOfBoth(const Relation& join, const Intake& left, const Intake& right,
                                  size_t first_right) {
  std::vector<size_t> results = left.columns;
  for (const size_t column : std::span(right.columns).subspan(first_right))
    results.push_back(column >= kOrdinal ? kSpare : join.inputs[0]->columns.size() + column);
  return results;
}

std::string KeysText(const Intake& left, const Intake& right) {
  return left.key_count() == 0 ? "every row" : left.schema.key_name + " = " + right.schema.key_name;
}

// A table's rows are read from after their key, and may be missing.
void KeepForProbing(Intake& table, const Relation& join, bool may_be_missing) {
  for (size_t key = 0; key < table.key_count(); ++key) {
    if (join.columns[join.inputs[0]->columns.size() + key].used) table.AppendKeyColumn(key);
  }
  for (Column& column : std::span(table.schema.columns).subspan(table.key_count()))
    column.nullable |= may_be_missing;
}

}  // namespace

void Lowerer::KeepMatches(Stream& stream, const Relation& relation, const ResolvedJoin& join) const {
  auto step = std::make_unique<engine::MatchStep>();
  for (size_t i = 0; i < step->extras.size(); ++i)
    step->extras[i] = stream.builder.NewSlot(engine::JoinResults::kExtraColumns[i]);
  const size_t has_left = relation.columns.size() - 2;
  stream.columns[has_left] = step->extras[0];
  stream.columns[has_left + 1] = step->extras[1];
  if (join.condition == nullptr) return;
  const ExpressionPtr matches =
      MakeAnd({relation.ColumnAt(has_left), relation.ColumnAt(has_left + 1), join.condition});
  step->matches = stream.builder.Compute(*InZone(matches, zone_), stream.columns);
  step->gives_pairs = FormOf(join).GivesPairs();
  step->text = "the pairs that match: " + ToString(*join.condition);
  stream.builder.Add(std::move(step));
}

Streams Lowerer::Lower(const Relation& relation, const WindowJoin& join) {
  const engine::KeyCodec codec = CodecFor(relation.inputs, 1, join.key_count);
  Streams inputs[] = {LowerInput(relation, 0, false), LowerInput(relation, 1, false)};
  const Intake left = WindowIntake(inputs[0], *relation.inputs[0], codec);
  const Intake right = WindowIntake(inputs[1], *relation.inputs[1], codec);
  const Windows windows = WindowsOf(relation);
  const size_t state = AddOperator(
      std::make_unique<engine::WindowJoin>(windows, left.schema, right.schema, FormOf(join), grouping_));
  EndInWindows({state, 0}, inputs[0], left, windows);
  EndInWindows({state, 1}, inputs[1], right, windows);

  const bool is_inner = join.kind == JoinKind::kInner;
  Stream joined = WindowResults(
      state, relation,
      ResultsOfBoth(relation, left, right, is_inner && codec.reversible() ? join.key_count : 0));
  const size_t right_start = relation.inputs[0]->columns.size();
  joined.columns[right_start] = joined.columns[0];
  if (!FormOf(join).GivesLone(1)) joined.KeepResidentKey(left.schema);
  if (!is_inner) KeepMatches(joined, relation, join);
  // Both sides' keys are one and the same, which lets either count as resident.
  for (size_t key = 1; is_inner && key <= join.key_count; ++key) {
    if (!relation.columns[key].type.IsReal()) joined.columns[right_start + key] = joined.columns[key];
  }
  return Only(std::move(joined));
}

Streams Lowerer::Lower(const Relation& relation, const IntervalJoin& join) {
  const engine::KeyCodec codec = CodecFor(relation.inputs, 0, join.key_count);
  Streams inputs[] = {LowerInput(relation, 0, false), LowerInput(relation, 1, false)};
  const Intake intakes[] = {{*relation.inputs[0], 0, codec}, {*relation.inputs[1], 0, codec}};
  std::string text = KeysText(intakes[0], intakes[1]);
  if (join.offsets) {
    text += ", with " + intakes[1].schema.columns[join.key_count].name + " from " +
            DurationText(join.offsets->least) + " to " + DurationText(join.offsets->greatest) + " after " +
            intakes[0].schema.columns[join.key_count].name;
  }
  const size_t state = AddOperator(std::make_unique<engine::IntervalJoin>(
      intakes[0].schema, intakes[1].schema, FormOf(join), join.offsets, text));
  for (size_t side = 0; side < 2; ++side) {
    if (join.offsets) {
      EndInOrder({state, side}, inputs[side], intakes[side], *relation.inputs[side], join.pace, false);
    } else {
      EndIn({state, side}, inputs[side], intakes[side], NeverLate);
    }
  }
  Stream joined = Stream::FromOperator(state, relation, ResultsOfBoth(relation, intakes[0], intakes[1], 0));
  if (!FormOf(join).GivesLone(1)) {
    joined.KeepResidentKey(intakes[0].schema);
    joined.builder.SetOrdinal(Stream::SlotOfResult(join.key_count), false);
  }
  KeepMatches(joined, relation, join);
  return Only(std::move(joined));
}

Streams Lowerer::Lower(const Relation& relation, const VersionedJoin& join) {
  const engine::KeyCodec codec = CodecFor(relation.inputs, 0, join.key_count);
  Streams rows = LowerInput(relation, 0, order_wanted_);
  Streams versions = LowerInput(relation, 1, true);
  Intake left(*relation.inputs[0], 0, codec);
  Intake right(*relation.inputs[1], 0, codec);
  const std::string text = KeysText(left, right) + ", as of " + left.schema.columns[join.key_count].name;
  left.Insert(join.key_count, kReleaseTime);
  if (order_wanted_ && HaveOrder(rows)) left.Append(kOrdinal);
  right.Insert(join.key_count, kReleaseTime);
  right.Insert(join.key_count + 2, kOrdinal);
  const bool keeps_unmatched = join.kind == JoinKind::kLeft;
  KeepForProbing(right, relation, keeps_unmatched);
  const size_t state =
      AddOperator(std::make_unique<engine::VersionedJoin>(left.schema, right.schema, keeps_unmatched, text));
  EndIn({state, 0}, rows, left, NeverLate);
  EndIn({state, 1}, versions, right, NeverLate);
  Stream joined = Stream::FromOperator(state, relation, ResultsOfBoth(relation, left, right, join.key_count));
  joined.KeepResidentKey(left.schema);
  return Only(std::move(joined));
}

std::pair<size_t, Intake> Lowerer::LowerLookupTable(const Relation& relation, const ExternalJoin& join) {
  ++lookup_depth_;
  Streams streams = LowerInput(relation, 1, join.versioned);
  --lookup_depth_;
  Intake intake(*relation.inputs[1], 0, CodecFor(relation.inputs, 0, join.key_count));
  if (join.kind == JoinKind::kAnti) intake.Append(kPresent);
  KeepForProbing(intake, relation, join.kind == JoinKind::kLeft || join.kind == JoinKind::kAnti);
  if (join.versioned) intake.Append(kOrdinal);
  const size_t state = AddOperator(std::make_unique<engine::LookupTable>(intake.schema, join.versioned));
  EndIn({state, 0}, streams, intake, [](engine::StateStep&, Stream&) {});
  return {state, std::move(intake)};
}

Streams Lowerer::Lower(const Relation& relation, const ExternalJoin& join) {
  const auto [state, table] = LowerLookupTable(relation, join);
  Intake key(*relation.inputs[0], 0, table.schema.codec);
  key.columns.resize(join.key_count);
  const size_t table_start = relation.inputs[0]->columns.size();
  const std::string kind = join.kind == JoinKind::kInner  ? ""
                           : join.kind == JoinKind::kLeft ? ", outer"
                           : join.kind == JoinKind::kSemi ? ", semi"
                                                          : ", anti";
  Streams streams = Lower(*relation.inputs[0]);
  for (Stream& stream : streams) {
    PipelineBuilder& builder = stream.builder;
    auto probe = std::make_unique<engine::ExternalJoinStep>();
    probe->table = static_cast<engine::LookupTable*>(plan().operators[state].get());
    probe->key_columns = stream.Read(key);
    probe->key = builder.Key(probe->key_columns, key.schema.codec, key.schema.key_name);
    if (join.versioned) probe->as_of = builder.Read(stream.columns[join.key_count]);
    probe->keeps_unmatched = join.kind == JoinKind::kLeft || join.kind == JoinKind::kAnti;
    probe->first_only = !FormOf(join).GivesPairs();
    probe->text = "external" + kind + ": " + KeysText(key, table) + " of state " + std::to_string(state + 1) +
                  (join.versioned ? ", as of " + relation.columns[join.key_count].name : "");
    engine::ExternalJoinStep& step = builder.Add(std::move(probe));
    builder.pipeline().waits_for.push_back(state);

    stream.columns.resize(relation.columns.size());
    for (size_t field = join.key_count; field < table.columns.size(); ++field) {
      const size_t column =
          table.columns[field] == kPresent ? relation.columns.size() - 1 : table_start + table.columns[field];
      if (table.columns[field] == kOrdinal ||
          (table.columns[field] != kPresent && !relation.columns[column].used))
        continue;
      step.outputs.push_back({field, builder.NewSlot(relation.columns[column].type.lane())});
      stream.columns[column] = step.outputs.back().slot;
    }
    if (join.kind != JoinKind::kAnti) continue;
    stream.Select(*CallFunction("IS NULL", {MakeColumn(relation.columns.size() - 1, {"", Type::kBoolean})}),
                  "the rows with no match");
  }
  return streams;
}

}  // namespace penstock::planner
