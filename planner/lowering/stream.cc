#include "planner/lowering/stream.h"

#include <algorithm>

namespace penstock::planner {

using engine::KeyCodec;

Intake::Intake(const Relation& input, size_t first, KeyCodec codec) : schema{.codec = std::move(codec)} {
  for (size_t i = first; i < input.columns.size(); ++i) {
    if (!input.columns[i].used) continue;
    if (columns.size() < key_count()) AddToList(schema.key_name, input.columns[i].name);
    schema.columns.push_back(input.columns[i]);
    columns.push_back(i);
  }
  if (key_count() > 1) schema.key_name = "(" + schema.key_name + ")";
}

size_t Intake::PlaceOf(size_t column) const {
  return static_cast<size_t>(std::ranges::find(columns, column) - columns.begin());
}

size_t Intake::Insert(size_t place, Extra extra) {
  const char* name = extra == kOrdinal ? "input order" : extra == kPresent ? "a mark" : "release time";
  const auto at = static_cast<ptrdiff_t>(place);
  schema.columns.insert(schema.columns.begin() + at,
                        {name, extra == kPresent ? Type::kBoolean : Type::kBigInt, false});
  columns.insert(columns.begin() + at, extra);
  return place;
}

void Intake::AppendKeyColumn(size_t key) {
  schema.columns.push_back(Column(schema.columns[key]));
  columns.push_back(size_t{columns[key]});
}

std::vector<engine::Reduction> Intake::UsedReductions(const Relation& relation,
                                                      const std::vector<engine::Reduction>& all,
                                                      std::vector<size_t>& results, std::string& text) const {
  std::vector<engine::Reduction> used;
  const size_t first = relation.columns.size() - all.size();
  for (size_t column = first; column < relation.columns.size(); ++column) {
    if (!relation.columns[column].used) continue;
    engine::Reduction& reduction = used.emplace_back(all[column - first]);
    if (reduction.argument) reduction.argument = PlaceOf(*reduction.argument);
    AddToList(text, relation.columns[column].name);
    results.push_back(column);
  }
  return used;
}

Stream Stream::FromOperator(size_t state, const Relation& relation, const std::vector<size_t>& results) {
  Stream stream{.columns = std::vector<Location>(relation.columns.size())};
  PipelineBuilder& builder = stream.builder;
  builder.pipeline().from_operator = state;
  while (builder.pipeline().slots.size() < engine::Operator::kFirstColumnSlot) builder.NewSlot(Lane::kInt);
  for (const size_t column : results) {
    const Slot slot = builder.NewSlot(column >= kOrdinal ? Lane::kInt : relation.columns[column].type.lane());
    if (column == kOrdinal) builder.SetOrdinal(slot);
    if (column == kReleaseTime || column == kWatermarkPassed) builder.SetReleased(slot);
    if (column < kOrdinal) stream.columns[column] = slot;
  }
  return stream;
}

void Stream::KeepResidentKey(const engine::KeyedSchema& keyed) {
  std::vector<Slot> slots(keyed.codec.column_count());
  for (size_t i = 0; i < slots.size(); ++i) slots[i] = SlotOfResult(i);
  if (!slots.empty())
    builder.SetResidentKey({slots, keyed.codec, engine::Operator::kKeySlot, keyed.key_name});
}

bool Stream::StartsWithOwnWindow() const {
  const auto* first = std::get_if<std::shared_ptr<Deferred>>(columns.data());
  return pending && first != nullptr && *first == pending->end;
}

bool Stream::IsTableTime(const RelationColumn& column) {
  return column.role == TimeRole::kEventTime && builder.pipeline().from_input && !pending;
}

std::vector<Slot> Stream::Read(const Intake& intake) {
  std::vector<Slot> slots;
  for (size_t i = 0; i < intake.columns.size(); ++i) {
    const size_t column = intake.columns[i];
    slots.push_back(
        column == kOrdinal           ? builder.Ordinal()
        : column == kWatermarkMet    ? builder.ReleaseTime(std::nullopt)
        : column == kWatermarkPassed ? builder.ReleaseTime(std::nullopt, engine::Task::kReleaseLeadMs)
        : column == kReleaseTime     ? builder.ReleaseTime(builder.Read(columns[intake.columns[i + 1]]))
        : column == kPresent         ? builder.Constant(Type::kBoolean, uint8_t{1})
                                     : builder.Read(columns[column]));
  }
  return slots;
}

void Stream::Select(const Expression& condition, std::string text) {
  auto step = std::make_unique<engine::SelectStep>();
  step->condition = builder.Compute(condition, columns);
  step->text = std::move(text);
  builder.Add(std::move(step));
}

Streams Only(Stream stream) {
  Streams streams;
  streams.push_back(std::move(stream));
  return streams;
}

bool HaveOrder(const Streams& streams) {
  return std::ranges::any_of(streams, [](const Stream& stream) { return stream.builder.RowsHaveOrder(); });
}

KeyCodec CodecFor(const std::vector<RelationPtr>& inputs, size_t first, size_t count) {
  std::vector<KeyCodec::Part> parts;
  for (size_t i = first; i < first + count; ++i) {
    const auto is_nullable = [&](const RelationPtr& input) { return input->columns[i].nullable; };
    parts.push_back({inputs[0]->columns[i].type, std::any_of(inputs.begin(), inputs.end(), is_nullable)});
  }
  return KeyCodec(std::move(parts));
}

std::vector<Slot> KeySlots(const std::vector<Slot>& slots, const KeyCodec& codec) {
  return {slots.begin(), slots.begin() + static_cast<ptrdiff_t>(codec.column_count())};
}

void AddToList(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

}  // namespace penstock::planner
