#include "server/infer/script.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "dsl/parser.h"
#include "engine/base/value_text.h"
#include "server/results/quantities.h"

namespace penstock::server::infer {
namespace {

struct Line {
  std::string sql;
  std::string note;
};
using Lines = std::vector<Line>;

struct TimeUnit {
  int64_t ms;
  std::string_view keyword;
  std::string_view symbol;
};
constexpr std::array<TimeUnit, 4> kTimeUnits = {{{kMillisPerDay, "DAY", "d"},
                                                 {3'600'000, "HOUR", "h"},
                                                 {60'000, "MINUTE", "min"},
                                                 {1000, "SECOND", "s"}}};

std::string Enclosed(std::string_view text, char quote) {
  std::string enclosed(1, quote);
  for (const char c : text) enclosed.append(c == quote ? 2 : 1, c);
  return enclosed + quote;
}

// Exactly, as in "1 h 37 min 16 s".
std::string DurationText(int64_t ms) {
  std::string text;
  for (const TimeUnit& unit : kTimeUnits) {
    if (ms >= unit.ms) text += fmt::format(" {} {}", ms / unit.ms, unit.symbol);
    ms %= unit.ms;
  }
  if (ms != 0) text += fmt::format(" {} ms", ms);
  return std::string(Trimmed(text));
}

std::string WatermarkClause(const std::string& column, int64_t delay_ms) {
  std::string clause = fmt::format("WATERMARK FOR {0} AS {0}", column);
  if (delay_ms == 0) return clause;
  for (const TimeUnit& unit : kTimeUnits) {
    if (delay_ms % unit.ms == 0)
      return fmt::format("{} - INTERVAL '{}' {}", clause, delay_ms / unit.ms, unit.keyword);
  }
  return fmt::format("{} - INTERVAL '{}' SECOND", clause, static_cast<double>(delay_ms) / 1000);
}

std::string ShortTimestamp(EventTime time) {
  std::string text;
  AppendTimestamp(time, time % 1000 == 0 ? 0 : 3, text);
  return text;
}

std::string OrderText(const Disorder& disorder) {
  if (disorder.behind == 0) return "in order";
  return fmt::format("{} behind an earlier one, by up to {}", Counted(disorder.behind, "row", "rows"),
                     DurationText(disorder.largest_lag_ms));
}

// Goes on with the last line. A ROW has a line for each field.
void AppendType(const Shape& shape, const std::string& indent, Lines& lines) {
  if (!shape.note.empty()) lines.back().note = shape.note;
  if (shape.type.id == TypeId::kArray) {
    lines.back().sql += "ARRAY<";
    AppendType(shape.members[0], indent, lines);
  } else if (shape.type.id == TypeId::kRow) {
    lines.back().sql += "ROW<";
    for (const Shape& field : shape.members) {
      lines.push_back({indent + "  " + SqlName(field.name) + " "});
      AppendType(field, indent + "  ", lines);
      if (&field != &shape.members.back()) lines.back().sql += ',';
    }
  } else {
    lines.back().sql += shape.type.id == TypeId::kMap ? "MAP<STRING, STRING>" : shape.type.ToString();
    return;
  }
  lines.back().sql += '>';
}

// `more` follow the survey's columns.
std::string CreateStatement(const Survey& survey, const Lines& more, const Destination& destination) {
  Lines lines = {{"CREATE TABLE " + SqlName(destination.table) + " ("}};
  const auto add_item = [&](const std::string& sql, const std::string& note) {
    if (!lines.back().sql.ends_with('(')) lines.back().sql += ',';
    lines.push_back({"  " + sql, note});
  };
  const auto add_option = [&](const TableOption& option) {
    add_item(SqlString(option.key) + " = " + SqlString(option.value), option.note);
  };
  for (const Shape& column : survey.columns) {
    add_item(SqlName(column.name) + " ", "");
    AppendType(column, "  ", lines);
  }
  for (const Line& line : more) add_item(line.sql, line.note);
  lines.push_back({") WITH ("});
  if (destination.path) {
    add_option({"connector", "filesystem"});
    add_option({"path", *destination.path});
  }
  add_option({"format", survey.format});
  for (const TableOption& option : survey.options) add_option(option);
  lines.push_back({");"});

  std::string statement;
  for (const Line& line : lines)
    statement += line.sql + (line.note.empty() ? "" : "  -- " + line.note) + '\n';
  return statement;
}

// What the choice of an event time adds to a script.
struct Timing {
  std::vector<std::string> notes;
  Lines elements;
  std::string column;  // In SQL. Empty if there is no watermark.
  bool is_batch = false;
};

Timing TimingBy(const TimeCandidate& time, const Survey& survey, bool for_producers) {
  const Disorder& disorder = time.disorder;
  Timing timing;
  std::vector<std::string>& notes = timing.notes;
  notes.push_back(fmt::format("{} runs from {} to {}: {}.", time.column, ShortTimestamp(disorder.earliest),
                              ShortTimestamp(disorder.latest), OrderText(disorder)));
  const bool is_stored = time.is_stored && (disorder.missing == 0 || for_producers);
  const std::string column = is_stored ? time.expression : UnusedName("event_time", survey.columns);
  std::string expression = time.expression;
  if (disorder.missing != 0) {
    const std::string lack = "It is NULL in " + Counted(disorder.missing, "row", "rows");
    if (for_producers) {
      notes.push_back(lack + ", so the table has no event time. To have one, and such rows rejected, add:");
      notes.push_back("  " + (is_stored ? "" : column + " AS " + expression + ", ") +
                      WatermarkClause(column, disorder.DelayMs()));
      return timing;
    }
    notes.push_back(lack + ", which an event time cannot be. " + column +
                    " puts those in 1970, and in batch mode none is late.");
    expression =
        fmt::format("COALESCE({}, {})", expression,
                    time.is_instant ? "TO_TIMESTAMP_LTZ(0, 3)" : "TIMESTAMP '1970-01-01 00:00:00.000'");
  } else if (disorder.IsInNoOrder()) {
    notes.emplace_back(for_producers ? "That is too far out of order for a stream: the delay covers it, so "
                                       "expect results only after send --flush."
                                     : "That is too far out of order for a watermark. In batch mode no row "
                                       "is late, and results come at the end.");
  }
  timing.is_batch = !for_producers && (disorder.missing != 0 || disorder.IsInNoOrder());
  if (timing.is_batch)
    notes.emplace_back("Aggregates still need a window in batch mode, as in the query below.");
  timing.column = column;
  const int64_t delay_ms = timing.is_batch ? 0 : disorder.DelayMs();
  if (!is_stored) timing.elements.push_back({column + " AS " + expression, time.note});
  timing.elements.push_back(
      {WatermarkClause(column, delay_ms), delay_ms == 1 ? "for rows that share a time" : ""});
  return timing;
}

// As a comment. Its windows are of the largest unit that the file spans twice.
std::string ExampleQuery(const std::string& table, const std::string& column, const Disorder& disorder) {
  const TimeUnit& unit = *std::find_if(kTimeUnits.begin(), kTimeUnits.end() - 1, [&](const TimeUnit& each) {
    return disorder.latest - disorder.earliest >= 2 * each.ms;
  });
  return fmt::format(
      "-- A query to start from:\n"
      "--   SELECT window_start, COUNT(*) AS row_count\n"
      "--   FROM TUMBLE(TABLE {}, DESCRIPTOR({}), INTERVAL '1' {})\n"
      "--   GROUP BY window_start, window_end;\n",
      SqlName(table), column, unit.keyword);
}

// The one row of a document such as GeoJSON, whose real rows are in an array.
const Shape* ArrayOfRows(const Survey& survey) {
  const auto found = std::ranges::find_if(survey.columns, [](const Shape& column) {
    return column.type.id == TypeId::kArray && column.members[0].type.id == TypeId::kRow;
  });
  return survey.rows == 1 && found != survey.columns.end() ? &*found : nullptr;
}

}  // namespace

std::string SqlName(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const auto starts_with = [&](std::string_view word) {
    return EqualsIgnoringCase(name.substr(0, word.size()), word);
  };
  // The last two parse, but as functions.
  if (!std::ranges::all_of(name, is_plain) || starts_with("current_") || starts_with("localtime"))
    return Enclosed(name, '`');
  try {
    dsl::ParseScript(fmt::format("SELECT {0} - 1 {0}", name));
    return name;
  } catch (const dsl::SyntaxError&) {
    return Enclosed(name, '`');
  }
}

std::string SqlString(std::string_view text) { return Enclosed(text, '\''); }

std::string TrialStatement(const Survey& survey, const std::vector<TimeCandidate>& times) {
  Lines computed;
  for (const TimeCandidate& time : times)
    computed.push_back(
        {UnusedName(fmt::format("time{}", computed.size()), survey.columns) + " AS " + time.expression});
  return CreateStatement(survey, computed, {"trial"});
}

std::string WriteScript(const Survey& survey, const std::vector<TimeCandidate>& times,
                        const Destination& destination) {
  std::vector<std::string> notes = survey.notes;
  Timing timing;
  if (!times.empty()) {
    timing = TimingBy(times[0], survey, !destination.path);
  } else if (const Shape* array = ArrayOfRows(survey)) {
    timing.notes = {
        fmt::format(
            "It is one document. For a row for each element: SELECT e.* FROM {} CROSS JOIN UNNEST({}) AS e",
            SqlName(destination.table), SqlName(array->name)),
        "Windows need those elements one a line, as jq -c '.KEY[]' writes them."};
  } else {
    timing.notes = {"No column is clearly a time, so there is no watermark. Windows need one: see --time."};
  }
  notes.insert(notes.end(), timing.notes.begin(), timing.notes.end());
  for (size_t i = 1; i < times.size(); ++i) {
    const Disorder& disorder = times[i].disorder;
    notes.push_back(
        fmt::format("--time could also name {}: {}{}.", times[i].column, OrderText(disorder),
                    disorder.missing == 0 ? "" : "; NULL in " + Counted(disorder.missing, "row", "rows")));
  }

  std::string script = "-- Read " + Counted(survey.rows, "row", "rows") + ".\n";
  for (const std::string& note : notes) script += "-- " + note + '\n';
  if (timing.is_batch) script += "SET 'execution.runtime-mode' = 'batch';\n";
  script += CreateStatement(survey, timing.elements, destination);
  if (!timing.column.empty()) script += ExampleQuery(destination.table, timing.column, times[0].disorder);
  return script;
}

}  // namespace penstock::server::infer
