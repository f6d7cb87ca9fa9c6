#include "engine/expression/program.h"

#include <algorithm>

#include "engine/data/fields.h"

namespace penstock::engine {

void RowErrors::Blame(const std::string& expression) {
  for (; blamed_ < entries_.size(); ++blamed_) entries_[blamed_].expression = expression;
}

std::vector<RowErrors::Entry> RowErrors::Take() {
  blamed_ = 0;
  for (const Entry& entry : entries_) failed_[entry.row] = 0;
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) { return a.row < b.row; });
  return std::exchange(entries_, {});
}

void Call::PropagateNulls() const {
  out.ClearNulls();
  for (const Vector* argument : arguments) InheritNulls(*argument);
}

void Call::InheritNulls(const Vector& argument) const {
  if (!argument.may_have_nulls()) return;
  const uint8_t* so_far = out.nulls();
  const uint8_t* more = argument.nulls();
  uint8_t* nulls = out.OverwriteNulls();
  for (size_t i = 0, count = rows; i < count; ++i) nulls[i] = so_far[i] | more[i];
}

Frame::Frame(std::span<const SlotSpec> specs, memory::Allocator allocator) : texts_(allocator) {
  slots_.reserve(specs.size());
  for (const SlotSpec& spec : specs) {
    slots_.emplace_back(spec.lane);
    if (spec.constant) Fill(slots_.back(), *spec.constant);
  }
}

void Frame::Reset(const Bundle* bundle, size_t first_row, size_t count) {
  bundle_ = bundle;
  consecutive_ = true;
  first_row_ = first_row;
  size_ = count;
  texts_.Clear();
}

void Frame::Keep(std::span<const uint32_t> rows, std::span<const Slot> live) {
  if (rows.size() != size_) Gather(*this, rows, live);
}

void Frame::Gather(const Frame& from, std::span<const uint32_t> rows, std::span<const Slot> live) {
  for (const Slot slot : live) slots_[slot].Gather(from[slot], rows);
  bundle_ = from.bundle_;
  size_ = rows.size();
  if (bundle_ == nullptr) return;
  if (from.consecutive_) {
    const auto first = static_cast<uint32_t>(from.first_row_);
    Vectorised([=, records = records_] {
      for (size_t i = 0; i < rows.size(); ++i) records[i] = first + rows[i];
    });
  } else {
    for (size_t i = 0; i < rows.size(); ++i) records_[i] = from.records_[rows[i]];
  }
  consecutive_ = false;
}

void Frame::Load(const Field& field, Vector& out) const {
  const size_t stride = bundle_->layout().stride;
  if (consecutive_) {
    LoadField(field, bundle_->record(first_row_), stride, size_, out);
  } else {
    LoadField(field, bundle_->record(0), stride, {records_, size_}, out);
  }
}

Columns Frame::ColumnsOf(std::span<const Slot> slots) {
  columns_.clear();
  for (const Slot slot : slots) columns_.push_back(&slots_[slot]);
  return columns_;
}

void RunProgram(std::span<const Instruction> program, Frame& frame) {
  for (const Instruction& instruction : program) {
    Vector& out = frame[instruction.out];
    if (const auto* field = std::get_if<Field>(&instruction.action)) {
      frame.Load(*field, out);
      continue;
    }
    const uint8_t* active = instruction.guard ? frame[*instruction.guard].values<uint8_t>() : nullptr;
    std::get<Kernel>(instruction.action)(
        {frame.size(), frame.ColumnsOf(instruction.arguments), out, active, frame.texts(), frame.errors()});
    frame.errors().Blame(instruction.text);
  }
}

}  // namespace penstock::engine
