#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "dsl/ast.h"
#include "engine/operators/window_top_n.h"
#include "engine/primitives/reduction.h"
#include "engine/state/frame_store.h"
#include "planner/catalog.h"
#include "planner/logical/expression.h"

// The logical plan: a tree of relations, immutable so that views can share it.
namespace penstock::planner {

using RelationPtr = std::shared_ptr<const Relation>;

// What a column says about its row's time. Only a column passed on untouched keeps its role.
enum class TimeRole : uint8_t {
  kNone,
  kEventTime,
  kWindowedTime,  // The event time that a window was made from. No other can be.
  kWindowStart,
  kWindowEnd,
  kWindowTime,
};

struct RelationColumn : Column {
  TimeRole role = TimeRole::kNone;
  bool used = true;  // False once pruning has found that nothing reads it.

  bool IsEventTime() const { return role == TimeRole::kEventTime || role == TimeRole::kWindowTime; }
  bool DescribesWindow() const { return role >= TimeRole::kWindowStart; }
};

// The table's stored columns.
struct Scan {
  TablePtr table;
};

// What a SELECT with no FROM reads.
struct OneRow {};

struct Filter {
  ExpressionPtr condition;
};

struct Project {
  Expressions values;
};

// TUMBLE or HOP. Gives the input's columns and the end of a window, for each window that holds the row.
struct Windowing {
  size_t time_column;
};

// As it was written. Rewriting turns each into a WindowJoin or an ExternalJoin.
struct Join {
  dsl::JoinKind kind;
  ExpressionPtr condition;
  Position position;
  // For a versioned table on the right: the time on the left, and the table's key among its columns.
  ExpressionPtr as_of;
  std::vector<size_t> primary_key;
};

// The next three take inputs that start with the window's end and the `key_count` columns of the key.

// Gives the window's end, the key, and the reductions, whose arguments are columns of the input.
struct Aggregate {
  size_t key_count;
  std::vector<engine::Reduction> reductions;
};

// Gives the input's columns and each row's number.
struct TopN {
  size_t key_count;
  std::vector<engine::WindowTopN::Order> order;
  bool by_time_descending = false;
  size_t limit = SIZE_MAX;
};

// Gives the columns of both inputs. NULL keys match each other.
struct WindowJoin {
  size_t key_count;
};

// Gives the columns of the stream and of the static input. Both start with the key, in which NULLs
// match each other, and if it is versioned, go on with their event time.
struct ExternalJoin {
  size_t key_count;
  bool versioned;
  bool keeps_unmatched;
};

// Gives the input's columns and the reductions over each row's frame. The input starts with the key and
// the event time.
struct Over {
  size_t key_count;
  engine::FrameExtent frame;
  std::vector<engine::Reduction> reductions;
};

struct Relation {
  using Node = std::variant<Scan, OneRow, Filter, Project, Windowing, Join, Aggregate, TopN, WindowJoin,
                            ExternalJoin, Over>;

  Node node;
  std::vector<RelationPtr> inputs;
  std::vector<RelationColumn> columns;
  std::optional<Windows> window;  // That the columns with a window's roles describe.
  size_t size = 1;                // In relations, counting shared ones as often as they occur.

  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&node);
  }
  ExpressionPtr ColumnAt(size_t index) const { return MakeColumn(index, columns[index]); }
  Expressions AllColumns() const;
  // Whether it can be read whole before a stream is: its tables are bounded and have no watermark.
  bool IsStatic() const;
};

// Fills in the size, and throws Error if that is unreasonable.
RelationPtr MakeRelation(Relation relation);
RelationPtr WithInputs(const Relation& relation, std::vector<RelationPtr> inputs);
// With no conditions, `input` itself.
RelationPtr MakeFilter(RelationPtr input, Expressions conditions);
// The columns are named by `names`, or else after their values.
RelationPtr MakeProject(RelationPtr input, Expressions values, const std::vector<std::string>& names = {});
// With these very columns, for a rewrite that must leave them as they were.
RelationPtr MakeProjectAs(const Relation& like, RelationPtr input, Expressions values);
// The table with its computed columns.
RelationPtr MakeTableScan(const TablePtr& table);
// Each table that it scans, once.
std::vector<TablePtr> TablesOf(const Relation& relation);

// In the largest unit that divides it: "90 s", "1 day".
std::string DurationText(int64_t milliseconds);

// As EXPLAIN puts it: "10 s every 2 s, offset 1 s".
std::string WindowsText(Windows windows);

// A window's start, end or last millisecond, from its end.
ExpressionPtr WindowBound(ExpressionPtr end, Windows window, TimeRole role, Type type);

// Lays out the input of a stateful relation, and says how to get the original columns back.
class StateLayout {
 public:
  // Starts with the columns that the relation needs in fixed places. If `windowed`, the first is the
  // window's end, and the window's other columns are not kept but computed again.
  StateLayout(RelationPtr input, Expressions leading, bool windowed)
      : input_(std::move(input)), values_(std::move(leading)), windowed_(windowed) {}

  // Where the value is, after adding it unless it is there already.
  size_t Place(const ExpressionPtr& value);
  // Places every column of the input, and gives each in terms of a relation that has this layout's
  // columns from `offset` on.
  Expressions PlaceAllColumns(size_t offset);
  RelationPtr Finish() const { return MakeProject(input_, values_); }

 private:
  RelationPtr input_;
  Expressions values_;
  bool windowed_;
};

}  // namespace penstock::planner
