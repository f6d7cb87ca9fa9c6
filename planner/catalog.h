#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/error.h"
#include "engine/base/type.h"
#include "engine/data/layout.h"
#include "engine/data/time_zone.h"

namespace penstock::planner {

struct Expression;
struct Relation;

struct TableColumn {
  Column column;
  std::shared_ptr<const Expression> value;  // In terms of the stored columns.
  std::string computed_as;                  // For DESCRIBE. Empty for a stored column.
};

struct Watermark {
  size_t column;  // Among Table::columns.
  std::chrono::milliseconds delay;
  std::string text;  // For DESCRIBE.
  // In which the column is computed, if that matters. Other computed columns take the zone of the query.
  const TimeZone* zone = nullptr;
};

// A stored column that the connector fills in, and the format knows nothing of.
struct MetadataColumn {
  std::string key;
  bool is_virtual = false;  // INSERT leaves it out.
  Position position;
};

// A table as queries see it. Immutable once it is in a catalog.
struct Table {
  std::string name;
  std::vector<TableColumn> columns;
  Schema stored;  // The columns that are not computed: those of the format, and then those of `metadata`.
  std::vector<MetadataColumn> metadata;
  std::vector<size_t> written;  // Among `stored`: what INSERT gives, in the order declared.
  std::optional<Watermark> watermark;
  std::vector<size_t> primary_key;  // Among `columns`.

  // BindTable leaves these to whoever knows the connector.
  engine::LayoutPtr layout;  // Of its bundles: a field for each stored column.
  bool bounded = false;
};
using TablePtr = std::shared_ptr<const Table>;

// A query with a name. It holds on to the tables that it was defined over.
struct View {
  std::string name;
  Schema columns;
  std::vector<TablePtr> tables;
  std::shared_ptr<const Relation> relation;
};
using ViewPtr = std::shared_ptr<const View>;

// The names that a statement can use. Tables and views share one namespace.
class Catalog {
 public:
  virtual ~Catalog() = default;
  // Null if there is none.
  virtual TablePtr FindTable(const std::string& name) const = 0;
  virtual ViewPtr FindView(const std::string& name) const = 0;
  virtual std::vector<std::string> Names() const = 0;
};

}  // namespace penstock::planner
