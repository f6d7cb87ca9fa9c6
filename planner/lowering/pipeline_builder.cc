#include "planner/lowering/pipeline_builder.h"

#include <algorithm>

#include "engine/base/utf8.h"
#include "engine/expression/arithmetic.h"
#include "engine/expression/logic.h"
#include "planner/logical/time.h"

namespace penstock::planner {
namespace {

// Each takes 2 to 17 KiB on each worker.
constexpr size_t kMostSlots = 20'000;
constexpr size_t kLongestQuotedExpression = 200;

}  // namespace

Slot PipelineBuilder::NewSlot(Lane lane) {
  if (pipeline_.slots.size() == kMostSlots) {
    throw Error("the query is too large: it computes over " + std::to_string(kMostSlots) +
                " values for a row");
  }
  pipeline_.slots.push_back({lane});
  valid_through_.push_back(reshaping_.size());
  return static_cast<Slot>(pipeline_.slots.size() - 1);
}

Slot PipelineBuilder::Use(Slot slot) {
  if (pipeline_.slots[slot].constant) return slot;
  for (size_t& step = valid_through_[slot]; step < reshaping_.size(); ++step)
    reshaping_[step]->live.push_back(slot);
  return slot;
}

Slot PipelineBuilder::Constant(Type type, const engine::Value& value) {
  const std::string identity = "constant " + type.ToString() + std::to_string(value.index()) +
                               engine::ValueText(value, type.IsTimestamp() ? Type::kBigInt : type);
  if (const auto known = known_values_.find(identity); known != known_values_.end()) return known->second;
  const Slot slot = NewSlot(type.lane());
  pipeline_.slots[slot].constant = value;
  return known_values_[identity] = slot;
}

engine::ComputeStep& PipelineBuilder::Computation() {
  if (computation_ == nullptr) computation_ = &Add(std::make_unique<engine::ComputeStep>());
  return *computation_;
}

Slot PipelineBuilder::Emit(std::string identity, Lane lane, engine::Instruction instruction) {
  for (const Slot argument : instruction.arguments) identity += " " + std::to_string(argument);
  if (instruction.guard) identity += " if " + std::to_string(*instruction.guard);
  if (const auto known = known_values_.find(identity); known != known_values_.end())
    return Use(known->second);
  const Slot out = instruction.out = NewSlot(lane);
  Computation().program.push_back(std::move(instruction));
  return known_values_[identity] = out;
}

Slot PipelineBuilder::Read(const Location& location) {
  if (const auto* slot = std::get_if<Slot>(&location)) return Use(*slot);
  if (const auto* deferred = std::get_if<std::shared_ptr<Deferred>>(&location)) {
    std::optional<Slot>& slot = (*deferred)->slot;
    if (!slot) slot = (*deferred)->compute(*this);
    return Use(*slot);
  }
  const auto& field = std::get<engine::Field>(location);
  return Emit("field " + std::to_string(field.offset), field.type.lane(), {field});
}

Slot PipelineBuilder::Compute(const Expression& expression, const std::vector<Location>& columns) {
  return Compute(expression, columns, std::nullopt);
}

Slot PipelineBuilder::Compute(const Expression& expression, const std::vector<Location>& columns,
                              Guard guard) {
  if (expression.IsColumn()) return Read(columns[expression.column]);
  if (expression.IsLiteral()) return Constant(expression.type, expression.value);
  if (IsStamp(expression)) return StampSlot();
  const Operation& operation = *expression.operation;
  std::vector<Slot> arguments = ComputeArguments(expression, columns, guard);
  if (!operation.kernel) return arguments[0];

  // A slot can stand for values of several types, since a cast that changes nothing has no slot of its own.
  std::string identity = operation.name + " " + operation.type.ToString();
  for (const ExpressionPtr& argument : expression.arguments) identity += " " + argument->type.ToString();
  for (const std::string& part : operation.spelling) identity += "|" + part;
  engine::Instruction instruction{.action = operation.kernel, .arguments = std::move(arguments)};
  if (operation.fallible) {
    instruction.guard = guard;
    const std::string text = ToString(expression);
    instruction.text = CodePointPrefix(text, kLongestQuotedExpression);
  }
  return Emit(std::move(identity), operation.type.lane(), std::move(instruction));
}

// Every argument is computed for all rows, which keeps the kernels free of branches. Only errors
// need to know which rows really get to an argument, so guards are made only for those that can fail.
std::vector<Slot> PipelineBuilder::ComputeArguments(const Expression& call,
                                                    const std::vector<Location>& columns, Guard guard) {
  using engine::Test;
  using Laziness = Operation::Laziness;
  const Expressions& arguments = call.arguments;
  const Laziness laziness = call.operation->laziness;
  const auto narrowed = [&](Test test, Slot value) {
    return Emit("guard " + std::to_string(static_cast<int>(test)), Lane::kBool,
                {.action = engine::TestKernel(test), .arguments = {value}, .guard = guard});
  };
  size_t guarded_count = laziness == Laziness::kEager ? 0 : arguments.size();
  while (guarded_count > 0 && !arguments[guarded_count - 1]->fallible) --guarded_count;

  std::vector<Slot> slots;
  for (size_t i = 0; i < arguments.size(); ++i) {
    Guard own = guard;
    if (i > 0 && i < guarded_count) {
      if (laziness != Laziness::kCase) {
        const Test goes_on = laziness == Laziness::kAnd  ? Test::kNotFalse
                             : laziness == Laziness::kOr ? Test::kNotTrue
                                                         : Test::kNull;
        own = guard = narrowed(goes_on, slots[i - 1]);
      } else if (i % 2 == 1) {
        own = narrowed(Test::kTrue, slots[i - 1]);
      } else {
        own = guard = narrowed(Test::kNotTrue, slots[i - 2]);
      }
    }
    slots.push_back(Compute(*arguments[i], columns, own));
  }
  return slots;
}

Slot PipelineBuilder::ReadOnDemand(const Location& location, engine::Program& program) {
  engine::ComputeStep apart;
  computation_ = &apart;
  const Slot slot = Read(location);
  computation_ = nullptr;
  program = std::move(apart.program);
  return slot;
}

Slot PipelineBuilder::WindowEnd(Slot time, Windows windows, const std::string& time_name) {
  const std::string call = "(" + time_name + ", " + WindowsText(windows) + ")";
  if (windows.tumbling()) {
    Note("window_end = TUMBLE_END" + call);
    return Emit("TUMBLE_END " + WindowsText(windows), Lane::kInt,
                {.action = engine::WindowEndKernel(windows), .arguments = {time}});
  }
  auto step = std::make_unique<engine::RepeatStep>();
  step->windows = windows;
  step->time = time;
  step->text = "a row for each window_end of " + std::string(windows.cumulative ? "CUMULATE" : "HOP") + call;
  engine::RepeatStep& repeat = Add(std::move(step));
  // This may come in the middle of an expression, whose other operands have been read already.
  for (Slot slot = 0; slot < pipeline_.slots.size(); ++slot) {
    if (valid_through_[slot] + 1 == reshaping_.size()) Use(slot);
  }
  return repeat.window_end = NewSlot(Lane::kInt);
}

Slot PipelineBuilder::Ordinal() {
  if (ordinal_) return Use(*ordinal_);
  if (!pipeline_.from_input) return Constant(Type::kBigInt, int64_t{0});
  ordinal_ = Add(std::make_unique<engine::OrdinalStep>()).ordinal = NewSlot(Lane::kInt);
  return *ordinal_;
}

void PipelineBuilder::RefineOrdinal(Slot number, int64_t range) {
  const auto refine = [range](int64_t ordinal, int64_t minor) {
    return static_cast<int64_t>(static_cast<uint64_t>(ordinal) * range + std::min(minor, range - 1));
  };
  const Slot ordinal = Ordinal();
  SetOrdinal(Emit(
      "ordinal by " + std::to_string(range), Lane::kInt,
      {.action = engine::MapKernel<int64_t, int64_t, int64_t>(refine), .arguments = {ordinal, Use(number)}}));
}

Slot PipelineBuilder::ReleaseTime(std::optional<Slot> time, int64_t past_ms) {
  auto step = std::make_unique<engine::ReleaseTimeStep>();
  step->past_ms = past_ms;
  step->time = time;
  step->released = Released();
  return Add(std::move(step)).release_time = NewSlot(Lane::kInt);
}

Slot PipelineBuilder::StampSlot() {
  if (!stamp_) stamp_ = Add(std::make_unique<engine::StampStep>()).stamp = NewSlot(Lane::kInt);
  return Use(*stamp_);
}

Slot PipelineBuilder::Key(const std::vector<Slot>& columns, const engine::KeyCodec& codec,
                          const std::string& name) {
  if (columns.empty()) return Constant(Type::kBigInt, int64_t{0});
  if (resident_key_ && resident_key_->columns == columns && resident_key_->codec == codec)
    return Use(resident_key_->slot);
  engine::KeyStep& step = Add(std::make_unique<engine::KeyStep>());
  step.codec = codec;
  step.columns = columns;
  step.key = NewSlot(Lane::kInt);
  step.name = name;
  if (resident_key_) step.replaced_name = resident_key_->name;
  resident_key_ = {columns, codec, step.key, name};
  return step.key;
}

}  // namespace penstock::planner
