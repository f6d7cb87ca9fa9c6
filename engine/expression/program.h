#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "engine/data/bundle.h"
#include "engine/expression/kernel.h"
#include "engine/expression/value.h"

// Expressions, compiled to a list of instructions over numbered vectors.
namespace penstock::engine {

using Slot = uint32_t;

struct SlotSpec {
  Lane lane;
  std::optional<Value> constant;
};

// Up to kBatchRows rows on their way through a program: a vector for each slot and, if they come
// from a bundle, which of its records they are. Fields are loaded when first needed, so a row that
// is filtered out early is hardly touched. Belongs to one worker, and borrows the specs' strings.
class Frame {
 public:
  Frame(std::span<const SlotSpec> specs, memory::Allocator allocator);

  // Starts on `count` rows: records of `bundle` from `first_row` on, or none if it is null.
  void Reset(const Bundle* bundle, size_t first_row, size_t count);
  // Keeps the given rows, which ascend strictly, of the `live` slots. Other slots lose their meaning.
  void Keep(std::span<const uint32_t> rows, std::span<const Slot> live);
  // Becomes the given rows of `from`, in any order and perhaps repeated, in the `live` slots.
  void Gather(const Frame& from, std::span<const uint32_t> rows, std::span<const Slot> live);
  void Load(const Field& field, Vector& out) const;

  size_t size() const { return size_; }
  // Which record of the bundle a row is.
  size_t RecordOf(size_t row) const { return consecutive_ ? first_row_ + row : records_[row]; }
  Vector& operator[](Slot slot) { return slots_[slot]; }
  const Vector& operator[](Slot slot) const { return slots_[slot]; }
  std::span<Vector> slots() { return slots_; }
  // Lasts until the next call.
  Columns ColumnsOf(std::span<const Slot> slots);
  TextArena& texts() { return texts_; }
  RowErrors& errors() { return errors_; }

 private:
  std::vector<Vector> slots_;
  std::vector<const Vector*> columns_;
  TextArena texts_;
  RowErrors errors_;
  size_t size_ = 0;
  const Bundle* bundle_ = nullptr;
  bool consecutive_ = true;
  size_t first_row_ = 0;
  uint32_t records_[kBatchRows] = {};
};

struct Instruction {
  std::variant<Field, Kernel> action;  // A field to load, or a kernel to call.
  Slot out;
  std::vector<Slot> arguments;
  std::optional<Slot> guard;  // See Call::active.
  std::string text;           // In SQL, for errors.
};
using Program = std::vector<Instruction>;

// Rows that fail are listed in frame.errors(), and are NULL from there on.
void RunProgram(std::span<const Instruction> program, Frame& frame);

}  // namespace penstock::engine
