#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/state/record_shape.h"
#include "planner/logical/relation.h"
#include "planner/lowering/pipeline_builder.h"

// Rows in the pipelines that are being built, and how they go into an operator and come out.
namespace penstock::planner {

// Among an operator's columns, these stand for what is no column of a relation.
enum Extra : size_t {
  kOrdinal = SIZE_MAX - 5,  // The rows' input order.
  kWatermarkMet,            // A release time that takes no account of the row's own.
  kReleaseTime,             // One that does, of the column after it.
  kWatermarkPassed,         // The watermark that a row met, for the next operator to go by.
  kPresent,                 // TRUE.
  kSpare,                   // An integer among the results that nothing reads.
};

// What an operator takes from one input.
struct Intake {
  // The used columns from `first` on, which start with the key.
  Intake(const Relation& input, size_t first, engine::KeyCodec codec);

  size_t key_count() const { return schema.codec.column_count(); }
  size_t PlaceOf(size_t column) const;
  // Both return its place.
  size_t Insert(size_t place, Extra extra);
  size_t Append(Extra extra) { return Insert(columns.size(), extra); }
  // Keeps one of the key's columns again after the key.
  void AppendKeyColumn(size_t key);
  // Of the reductions that are the last columns of `relation`: those that are used, with their arguments
  // among these columns. Adds their own columns to `results`, and their names to `text`.
  std::vector<engine::Reduction> UsedReductions(const Relation& relation,
                                                const std::vector<engine::Reduction>& all,
                                                std::vector<size_t>& results, std::string& text) const;

  engine::KeyedSchema schema;
  std::vector<size_t> columns;  // Of the input, for each of the schema's.
};

// The latest Windowing of a pipeline. Unless something reads a row's window first, the operator
// takes rows by their time, and so keeps each once however many windows it is in.
struct PendingWindows {
  Windows windows;
  Location time;
  std::string time_name;
  bool is_table_time;
  std::shared_ptr<Deferred> end;
};

// A relation's rows in one pipeline.
struct Stream {
  // Starts the pipeline that an operator's cursors feed. They give the end of a window, their resident key
  // and then `results`, which are columns of `relation`.
  static Stream FromOperator(size_t state, const Relation& relation, const std::vector<size_t>& results);
  // For one of those whose results start with that key: the next operator needs no Extract if it has the
  // same.
  void KeepResidentKey(const engine::KeyedSchema& keyed);
  static Slot SlotOfResult(size_t index) {
    return static_cast<Slot>(engine::Operator::kFirstColumnSlot + index);
  }

  // For whatever is to get a row for each window.
  void RepeatForWindows() {
    if (pending && !pending->windows.tumbling() && !pending->end->slot) builder.Read(pending->end);
  }
  // Whether the first column is the end of a window that was assigned in this pipeline.
  bool StartsWithOwnWindow() const;
  bool IsTableTime(const RelationColumn& column);
  std::vector<Slot> Read(const Intake& intake);
  // Keeps the rows for which `condition` is true. `text` is for EXPLAIN.
  void Select(const Expression& condition, std::string text);

  PipelineBuilder builder;
  std::vector<Location> columns;
  std::optional<PendingWindows> pending;
};

// One for each branch of a union.
using Streams = std::vector<Stream>;
Streams Only(Stream stream);
bool HaveOrder(const Streams& streams);

// For the key at columns [first, first + count) of each input.
engine::KeyCodec CodecFor(const std::vector<RelationPtr>& inputs, size_t first, size_t count);
std::vector<Slot> KeySlots(const std::vector<Slot>& slots, const engine::KeyCodec& codec);
// With commas.
void AddToList(std::string& list, const std::string& item);

}  // namespace penstock::planner
