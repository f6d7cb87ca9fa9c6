#pragma once

// The syntax tree: what a script says, before any name is looked up or any type is known.
//
// Nodes are plain values that own their text, so a tree outlives its script and any number of
// threads may read it. Parts behind a shared_ptr are immutable and shared by copies. The parser
// bounds a tree's depth (see parser.h), so plain recursion over it is safe.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "dsl/position.h"

namespace penstock::dsl {

struct Query;
struct WindowSpecification;

// An identifier or a string, in its own case, with its quotes and escapes removed.
struct Name {
  std::string text;
  Position position;
};

// A type as written. Any name parses, and synonyms (INT and INTEGER, DECIMAL and NUMERIC) stay
// apart. Only spellings of several words are rewritten:
//
//   DOUBLE PRECISION                       DOUBLE
//   CHAR VARYING, CHARACTER VARYING        VARCHAR
//   TIMESTAMP(p) WITHOUT TIME ZONE         TIMESTAMP       (TIME likewise)
//   TIMESTAMP(p) WITH LOCAL TIME ZONE      TIMESTAMP_LTZ   (TIME likewise)
//   TIMESTAMP(p) WITH TIME ZONE            TIMESTAMP_TZ    (TIME likewise)
//   INT ARRAY, ROW(a INT)                  ARRAY<INT>, ROW<a INT>
//   INTERVAL DAY(2) TO SECOND              "INTERVAL DAY TO SECOND", without its precisions
struct TypeName {
  std::string name;  // In upper case.
  Position position;
  std::vector<int> parameters;     // DECIMAL(10, 2) has 10 and 2.
  std::vector<TypeName> elements;  // What stands between < and >.
  std::vector<Name> field_names;   // For ROW, one for each element.
  bool not_null = false;
};

enum class ExpressionKind : uint8_t {
  kColumn,  // `text` is a lone name.
  kField,   // arguments[0].text, so `t.a` is the field "a" of the column "t" until it is bound.
  kStar,    // `*` in a select list or in f(*). `t.*` parses anywhere; arguments[0] is its qualifier.

  // Literals. A number has no sign: -1 is the call "-" of 1.
  kInteger,      // "42", of any length.
  kDecimal,      // "1.50", ".5", "5."
  kApproximate,  // "1e-3"
  kString,       // Without quotes or escapes.
  kBinary,       // X'0aff' has the text "0aff".
  kBoolean,      // "TRUE" or "FALSE"
  kNull,         // NULL or UNKNOWN.
  kDate,         // DATE '2024-01-31' has the text "2024-01-31", unchecked.
  kTime,
  kTimestamp,
  // INTERVAL '1 2' DAY TO HOUR has the unchecked text "1 2" and its one or two units as kKeyword
  // arguments. INTERVAL -'5' SECOND is the call "-" of an interval.
  kInterval,

  kCall,     // A function, operator or special form named `text`: see the table below.
  kCast,     // CAST(arguments[0] AS type)
  kTryCast,  // TRY_CAST(arguments[0] AS type)

  kKeyword,        // An upper-case word among a call's arguments. Time units are singular: "DAY".
  kSubquery,       // `query`, in parentheses.
  kNamedArgument,  // text => arguments[0], with `text` in upper case.
  // The input of a table function: `TABLE text`, or a subquery in `query`. The arguments are the
  // keys after PARTITION BY.
  kTable,
};

// A call's name is in upper case however it was written. Operators and special forms are calls too:
//
//   written                                name                 arguments
//   a + b, - * / % ||                      the operator         a, b
//   -a, +a                                 the operator         a
//   a = b, <> < <= > >=                    the operator         a, b          (!= is "<>")
//   a AND b AND c, likewise OR             "AND", "OR"          a, b, c       (two or more)
//   NOT a                                  "NOT"                a
//   a IS NULL, a IS UNKNOWN                "IS NULL"            a
//   a IS TRUE, a IS FALSE                  "IS TRUE", ...       a
//   a IS JSON [VALUE|ARRAY|OBJECT|SCALAR]  "IS JSON"            a, keyword
//   a IS DISTINCT FROM b                   "IS DISTINCT FROM"   a, b
//   a IN (b, c), a IN (SELECT ...)         "IN"                 a, b, c; or a and a kSubquery
//   a BETWEEN [SYMMETRIC] b AND c          "BETWEEN", "BETWEEN SYMMETRIC"     a, b, c
//   a LIKE b [ESCAPE c]                    "LIKE"               a, b[, c]
//   a SIMILAR TO b [ESCAPE c]              "SIMILAR TO"         a, b[, c]
//   a OVERLAPS b                           "OVERLAPS"           a, b
//   EXISTS (SELECT ...)                    "EXISTS"             a kSubquery
//   CASE WHEN a THEN b ... ELSE z END      "CASE"               a, b, ..., z
//   CASE x WHEN a THEN b ... ELSE z END    "SIMPLE CASE"        x, a, b, ..., z
//   a[i]                                   "ITEM"               a, i
//   (a, b), ROW(a, b)                      "ROW"                a, b
//   ARRAY[a, b], MAP[k, v]                 "ARRAY", "MAP"       a, b
//   EXTRACT(unit FROM t)                   "EXTRACT"            keyword, t
//   FLOOR(t TO unit), CEIL, CEILING        as written           t, keyword
//   TIMESTAMPADD(unit, n, t)               "TIMESTAMPADD"       keyword, n, t
//   TIMESTAMPDIFF(unit, a, b)              "TIMESTAMPDIFF"      keyword, a, b
//   TRIM([BOTH|LEADING|TRAILING] [c] FROM s), TRIM(s)   "TRIM"  keyword, c, s (BOTH and ' ' if absent)
//   SUBSTRING(s FROM i [FOR n])            "SUBSTRING"          s, i[, n]
//   POSITION(a IN s [FROM i])              "POSITION"           a, s[, i]
//   OVERLAY(s PLACING r FROM i [FOR n])    "OVERLAY"            s, r, i[, n]
//   CURRENT_TIMESTAMP, CURRENT_DATE, CURRENT_TIME, LOCALTIME, LOCALTIMESTAMP   as written, none
//   DESCRIPTOR(c)                          "DESCRIPTOR"         c
//   GROUPING SETS (a, (b, c), ())          "GROUPING SETS"      a, ROW(b, c), ROW()
//   ROLLUP (a, b), CUBE (a, b)             "ROLLUP", "CUBE"     a, b
//   JSON_VALUE(s, p RETURNING t)           "JSON_VALUE"         s, p; and t is in `type`
//   f(... x ON EMPTY y ON ERROR)           as written           ..., "ON EMPTY"(x), "ON ERROR"(y)
//   JSON_OBJECT(KEY k VALUE v x ON NULL)   "JSON_OBJECT"        k, v, "ON NULL"(NULL or the keyword "ABSENT")
//
// Every negated form (IS NOT NULL, NOT IN, NOT LIKE, ...) is "NOT" of the plain one. A CASE without
// ELSE gets a NULL, and WHEN a, b is WHEN ROW(a, b). In ON EMPTY and ON ERROR, the argument is the DEFAULT
// value, a literal, or the keyword "ERROR". Parentheses around one expression leave no node.
struct Expression {
  ExpressionKind kind = ExpressionKind::kNull;
  bool distinct = false;  // f(DISTINCT ...)
  // The whole expression. The name of a call written f(...) is at its start.
  Position position;
  std::string text;
  std::vector<Expression> arguments;

  // Each is null unless it was written.
  std::shared_ptr<const TypeName> type;
  std::shared_ptr<const Expression> filter;         // f(...) FILTER (WHERE filter)
  std::shared_ptr<const WindowSpecification> over;  // f(...) OVER over
  std::shared_ptr<const Query> query;

  bool IsCall(std::string_view name) const { return kind == ExpressionKind::kCall && text == name; }
};

enum class NullOrder : uint8_t { kUnspecified, kFirst, kLast };

struct SortKey {
  Expression expression;
  bool descending = false;
  NullOrder nulls = NullOrder::kUnspecified;
};

struct FrameBound {
  enum class Kind : uint8_t { kUnboundedPreceding, kPreceding, kCurrentRow, kFollowing, kUnboundedFollowing };

  Kind kind = Kind::kCurrentRow;
  Position position;
  std::optional<Expression> offset;  // For kPreceding and kFollowing.
};

struct Frame {
  enum class Unit : uint8_t { kRows, kRange };

  Unit unit = Unit::kRows;
  Position position;
  FrameBound start;
  FrameBound end;  // The current row, when there is no BETWEEN.
};

struct WindowSpecification {
  Position position;
  std::optional<Name> base;  // The w of `OVER w` and of `OVER (w ORDER BY ...)`.
  std::vector<Expression> partition_by;
  std::vector<SortKey> order_by;
  std::optional<Frame> frame;
};

// A comma is a cross join that binds more loosely than JOIN.
enum class JoinKind : uint8_t { kCross, kInner, kLeft, kRight, kFull };

// One item of a FROM clause.
struct Relation {
  enum class Kind : uint8_t {
    kTable,     // `name`, which may also be a view or a WITH query, and perhaps `as_of`.
    kSubquery,  // `query`
    kFunction,  // `call`, with or without TABLE(...) around it: TUMBLE, UNNEST and so on.
    kJoin,      // The two `inputs`.
  };

  Kind kind = Kind::kTable;
  Position position;  // For a join, its keywords or its comma.
  std::optional<Name> alias;
  std::vector<Name> column_aliases;

  Name name;
  std::optional<Expression> as_of;  // FOR SYSTEM_TIME AS OF
  std::shared_ptr<const Query> query;
  std::optional<Expression> call;
  bool with_ordinality = false;

  std::vector<Relation> inputs;
  JoinKind join = JoinKind::kCross;
  // A join that is not kCross has exactly one of these three.
  bool natural = false;
  std::optional<Expression> condition;
  std::vector<Name> using_columns;
};

struct SelectItem {
  Expression expression;
  std::optional<Name> alias;
};

struct NamedWindow {
  Name name;
  WindowSpecification specification;
};

struct Select {
  bool distinct = false;
  std::vector<SelectItem> items;
  std::optional<Relation> from;
  std::optional<Expression> where;
  std::vector<Expression> group_by;  // GROUP BY () is one ROW().
  std::optional<Expression> having;
  std::vector<NamedWindow> windows;
  std::optional<Expression> qualify;
};

struct Values {
  std::vector<std::vector<Expression>> rows;  // Their lengths may differ.
};

struct SetOperation {
  enum class Kind : uint8_t { kUnion, kIntersect, kExcept };

  Kind kind = Kind::kUnion;
  bool all = false;
  Position position;          // The first operator.
  std::vector<Query> inputs;  // Two or more: a run of one operator is one node, applied left to right.
};

struct CommonTable {
  Name name;
  std::vector<Name> columns;
  std::shared_ptr<const Query> query;
};

// `TABLE t` is SELECT * FROM t. Parentheses leave no node, unless there is a WITH, ORDER BY or limit
// outside them and one inside too: then the outer query is SELECT * FROM (the inner one).
struct Query {
  Position position;
  std::vector<CommonTable> with;
  std::variant<Select, Values, SetOperation> body;
  std::vector<SortKey> order_by;
  std::optional<Expression> limit;   // A kInteger, from LIMIT or FETCH.
  std::optional<Expression> offset;  // A kInteger.
};

struct Option {
  Name key;
  Name value;
};

struct ColumnDefinition {
  enum class Kind : uint8_t { kPhysical, kComputed, kMetadata };

  Kind kind = Kind::kPhysical;
  Name name;
  TypeName type;                         // Unless computed. NOT NULL is part of the type.
  std::optional<Expression> expression;  // If computed.
  std::optional<Name> metadata_key;      // METADATA FROM 'key'
  bool is_virtual = false;
  std::string comment;
};

struct PrimaryKey {
  Position position;
  std::vector<Name> columns;
};

struct Watermark {
  Position position;
  Name column;
  Expression expression;
};

struct CreateTable {
  Name name;
  bool temporary = false;
  bool if_not_exists = false;
  std::vector<ColumnDefinition> columns;
  std::optional<PrimaryKey> primary_key;  // Written with its column or on its own.
  std::optional<Watermark> watermark;
  std::string comment;
  std::vector<Option> options;  // In order, repeated keys included.
  std::string definition;       // The statement on one line, without comments or IF NOT EXISTS.
};

struct CreateView {
  Name name;
  bool temporary = false;
  bool if_not_exists = false;
  std::vector<Name> columns;
  std::string comment;
  Query query;
  std::string definition;  // As for a table.
};

struct Drop {
  enum class Kind : uint8_t { kTable, kView };

  Kind kind = Kind::kTable;
  Name name;
  bool temporary = false;
  bool if_exists = false;
};

// /*+ OPTIONS('key' = 'value', ...) */, after a name.
struct Hint {
  Position position;
  std::string table;
  std::vector<std::pair<std::string, std::string>> options;
};

struct Insert {
  Position position;
  Name table;
  bool overwrite = false;
  std::vector<Name> columns;
  Query query;
  std::vector<Hint> hints;
};

// EXECUTE STATEMENT SET BEGIN ... END, or BEGIN STATEMENT SET; ... END.
struct StatementSet {
  std::vector<Insert> inserts;  // One or more.
};

struct Explain {
  std::variant<Query, Insert, StatementSet> subject;
};

// The one qualifier that stays in a table's name, as in "sys.late_rows".
inline constexpr std::string_view kSystemSchema = "sys";
inline bool IsSystemName(std::string_view name) {
  return name.starts_with(kSystemSchema) && name.substr(kSystemSchema.size()).starts_with('.');
}

// EXPLAIN ANALYZE, of a job or of a query that is run for the purpose.
struct Analyze {
  std::variant<Name, Query> subject;
};

struct Set {
  std::optional<Option> option;  // A bare SET lists the settings.
};

struct Reset {
  std::optional<Name> key;  // A bare RESET clears them all.
};

struct Show {
  enum class Kind : uint8_t { kTables, kViews, kJobs };

  Kind kind = Kind::kTables;
};

struct ShowCreate {
  Name name;
  bool view = false;
};

struct Describe {
  Name name;
};

struct DescribeJob {
  Name job;
};

struct StopJob {
  Name job;
  bool drain = false;
};

struct Statement {
  using Body = std::variant<CreateTable, CreateView, Drop, Insert, StatementSet, Query, Explain, Set, Reset,
                            Show, ShowCreate, Describe, DescribeJob, StopJob, Analyze>;

  Position position;
  std::string text;  // From its first token to its last, without the semicolon. It parses on its own.
  Body body;
  std::vector<Hint> hints;  // But for those of an INSERT, which has its own.
};

}  // namespace penstock::dsl
