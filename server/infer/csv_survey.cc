#include <fmt/core.h>

#include <algorithm>

#include "engine/base/value_text.h"
#include "ingress/formats/format.h"
#include "ingress/formats/text_fields.h"
#include "server/infer/csv_layout.h"
#include "server/infer/sample_file.h"
#include "server/infer/survey.h"
#include "server/results/quantities.h"

namespace penstock::server::infer {
namespace {

// All the rows of a file under one dialect.
struct CsvTally {
  struct Rows {
    void Add(uint64_t line) {
      if (count++ == 0) first_line = line;
    }

    uint64_t count = 0;
    uint64_t first_line = 0;
  };

  // Those with from `least` to `most` fields.
  Rows OfWidths(size_t least, size_t most) const {
    Rows sum;
    for (size_t width = least; width <= std::min(most, by_width.size() - 1); ++width) {
      const Rows& some = by_width[width];
      if (some.count != 0 && (sum.count == 0 || some.first_line < sum.first_line))
        sum.first_line = some.first_line;
      sum.count += some.count;
    }
    return sum;
  }

  ingress::CsvDialect dialect;
  std::vector<ValueProfile> fields;
  std::vector<Rows> by_width = std::vector<Rows>(kMostColumns + 1);
  uint64_t rows = 0;
  uint64_t blank_rows = 0;
  LastLines last;
  Rows comments;
  Rows comments_like_rows;     // Of those below the first row.
  uint64_t quoted_fields = 0;  // Properly.
  bool has_bad_quote = false;
  bool has_utf8 = false;  // Beyond ASCII.
  bool has_other_bytes = false;
};

bool HasValues(const ValueProfile& values) { return values.count != 0 || values.null_word; }

void TallyEncoding(std::string_view piece, CsvTally& tally) {
  unsigned char bits = 0;
  for (const char c : piece) bits |= static_cast<unsigned char>(c);
  if (bits < 0x80) return;
  if (ingress::IsUtf8(piece)) {
    tally.has_utf8 = true;
    return;
  }
  tally.has_other_bytes = true;
  while (!piece.empty() && !tally.has_utf8) {
    const std::string_view line = piece.substr(0, piece.find('\n'));
    tally.has_utf8 =
        ingress::IsUtf8(line) && std::ranges::any_of(line, [](char c) { return (c & 0x80) != 0; });
    piece.remove_prefix(std::min(line.size() + 1, piece.size()));
  }
}

void TallyRow(ingress::CsvScanner& scanner, uint64_t first_data_line, CsvTally& tally) {
  const uint64_t line = scanner.line();
  size_t width = 0;
  bool is_blank = true;
  do {
    const bool is_quoted = scanner.position() != scanner.end() && *scanner.position() == '"';
    const std::string_view text = scanner.ReadField();
    if (line < first_data_line) continue;
    if (width == kMostColumns)
      throw Error(fmt::format("line {} has more fields than the {} that a table may have", line,
                              Counted(kMostColumns, "column", "columns")));
    if (width == tally.fields.size()) tally.fields.emplace_back();
    tally.fields[width++].Add(text, ValueProfile::Source::kCsv, line);
    const bool is_flawed = scanner.flaw() != ingress::CsvScanner::Flaw::kNone;
    tally.has_bad_quote |= is_flawed;
    tally.quoted_fields += is_quoted && !is_flawed ? 1 : 0;
    is_blank = is_blank && Trimmed(text).empty();
  } while (scanner.NextField());
  if (width == 0) return;
  ++(is_blank ? tally.blank_rows : tally.rows);
  if (!is_blank) tally.last.Add(line);
  if (!is_blank || width > 1) tally.by_width[width].Add(line);
}

// As CsvScanner::StartRow, but it counts the comments that it passes.
bool StartRowPastComments(ingress::CsvScanner& scanner, const CsvLayout& layout, CsvTally& tally) {
  const char* const start = scanner.position();
  uint64_t line = scanner.line();
  const bool has_row = scanner.StartRow();
  for (std::string_view passed(start, scanner.position()); passed.find('#') != std::string_view::npos;
       ++line) {
    const std::string_view comment = passed.substr(0, passed.find_first_of("\r\n"));
    tally.comments.Add(line);
    if (tally.rows != 0 && IsLikeARow(layout, comment)) tally.comments_like_rows.Add(line);
    passed.remove_prefix(comment.size());
    passed.remove_prefix(std::min<size_t>(passed.starts_with("\r\n") ? 2 : 1, passed.size()));
  }
  return has_row;
}

CsvTally TallyRows(const SampleFile& file, const ingress::CsvDialect& dialect, const CsvLayout& layout) {
  CsvTally tally{dialect};
  uint64_t line = 1;
  const auto whole_rows = [&](std::string_view text) {
    const size_t whole = ingress::WholeCsvRows(dialect, text);
    // A quote that is never closed must be seen as that, and not as an endless row.
    return whole == 0 && text.size() == ingress::kMostRowBytes ? text.rfind('\n') + 1 : whole;
  };
  file.ReadPieces(ingress::Wrapping::kText, whole_rows, [&](std::string_view piece) {
    TallyEncoding(piece, tally);
    ingress::CsvScanner scanner(dialect, piece);
    for (scanner.MoveTo(scanner.position(), line); StartRowPastComments(scanner, layout, tally);)
      TallyRow(scanner, layout.first_data_line, tally);
    line = scanner.line();
    return true;
  });
  return tally;
}

// Quotes that break RFC 4180 may be escaped with backslashes, or be ordinary characters.
CsvTally TallyWithFittingQuotes(const SampleFile& file, const CsvLayout& layout) {
  CsvTally usual = TallyRows(file, layout.dialect, layout);
  if (!usual.has_bad_quote) return usual;
  ingress::CsvDialect escaped = layout.dialect, unquoted = layout.dialect;
  escaped.escape = '\\';
  unquoted.quote.reset();
  for (const ingress::CsvDialect& dialect : {escaped, unquoted}) {
    // Where fields are often quoted, a stray quote is damage.
    if (!dialect.quote && 2 * usual.quoted_fields >= usual.rows) break;
    CsvTally other = TallyRows(file, dialect, layout);
    const size_t width = layout.names.empty() ? layout.width : layout.names.size();
    if (!other.has_bad_quote && other.by_width[std::min(width, kMostColumns)].count >= other.rows)
      return other;
  }
  return usual;
}

std::string CommentsNote(const CsvTally& tally) {
  std::string note = fmt::format("skips {} with # first, from line {}",
                                 Counted(tally.comments.count, "line", "lines"), tally.comments.first_line);
  if (const CsvTally::Rows& rows = tally.comments_like_rows; rows.count != 0)
    note += fmt::format(
        "; {} of them may be data, from line {}: to read those, remove the others and this option",
        rows.count, rows.first_line);
  return note;
}

void AddDialect(const CsvTally& tally, bool has_header, Survey& survey) {
  const ingress::CsvDialect& dialect = tally.dialect;
  const char delimiter = survey.delimiter = dialect.delimiter;
  std::vector<TableOption>& options = survey.options;
  if (dialect.joins_spaces) {
    // Under ' ', a first row with single spaces would rule out runs of them.
    survey.notes.emplace_back("Runs of spaces separate the fields, which takes no option.");
  } else if (delimiter != ',' || !has_header || survey.columns.size() == 1) {
    options.push_back({"csv.field-delimiter", delimiter == '\t' ? "\\t"
                                              : delimiter < ' '
                                                  ? fmt::format("\\u{:04x}", static_cast<int>(delimiter))
                                                  : std::string(1, delimiter)});
  }
  if (dialect.trim_spaces && !dialect.joins_spaces) options.push_back({"csv.trim-spaces", "true"});
  if (dialect.allow_comments) options.push_back({"csv.allow-comments", "true", CommentsNote(tally)});
  if (dialect.escape) options.push_back({"csv.escape-character", "\\"});
  if (!dialect.quote)
    options.push_back({"csv.disable-quote-character", "true", "its quotes do not enclose fields"});
}

std::string UsableName(std::string name, size_t field) {
  std::ranges::replace_if(name, [](char c) { return !IsUsableName({&c, 1}); }, ' ');
  return name.empty() ? "column" + std::to_string(field + 1) : name;
}

// The reader finds a column by its name, unless that is blank, repeated or not one that SQL can spell.
void AddColumns(const CsvLayout& layout, std::vector<ValueProfile> fields, Survey& survey) {
  std::vector<std::string> names = layout.names;
  names.resize(fields.size());
  const auto is_found = [&](size_t i) {
    return IsUsableName(names[i]) && std::ranges::count(names, names[i]) == 1;
  };
  const auto is_padding = [&](size_t i) { return names[i].empty() && !HasValues(fields[i]); };
  bool by_name = survey.has_names;
  // Only one line can be ignored, so under a title it has to be by name.
  for (size_t i = 0; i < fields.size() && layout.titles == 0; ++i) by_name &= is_found(i) || is_padding(i);

  // A name of the header's own is not given to another column.
  survey.columns.resize(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (is_found(i)) survey.columns[i].name = names[i];
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    if (by_name && !is_found(i) && !is_padding(i)) {
      survey.notes.push_back(
          fmt::format("Field {}, {}, is left out: under a title, a column needs a name of its own.", i + 1,
                      Quoted(names[i])));
    }
    Shape& column = survey.columns[i];
    if (!by_name && !is_found(i)) column.name = UnusedName(UsableName(names[i], i), survey.columns);
    if (survey.has_names && column.name != names[i])
      column.note = names[i].empty() ? "the header does not name it" : Quoted(names[i]) + " in the header";
    column.values = std::move(fields[i]);
    column.values.misfit_stands_out |= i < layout.is_typed.size() && layout.is_typed[i];
  }
  std::erase_if(survey.columns, [](const Shape& column) { return column.name.empty(); });
  if (survey.columns.empty()) throw Error("its header has no name that a column could have");

  if (by_name) return;
  if (survey.has_names || layout.titles != 0) {
    survey.options.push_back({"csv.ignore-first-line", "true", survey.has_names ? "the header" : "a title"});
  } else {
    survey.options.push_back({"csv.header", "false"});
  }
}

void AllowOtherWidths(const CsvTally& tally, size_t usual_width, size_t width, Survey& survey) {
  const auto describe = [](CsvTally::Rows rows) {
    return fmt::format("{}, from line {}", Counted(rows.count, "row", "rows"), rows.first_line);
  };
  if (width > usual_width) {
    survey.notes.push_back(
        fmt::format("There are more than {} fields in {}: look for a delimiter in a value without quotes.",
                    usual_width, describe(tally.OfWidths(usual_width + 1, kMostColumns))));
  }
  if (const CsvTally::Rows rows = tally.OfWidths(1, width - 1); rows.count != 0)
    survey.options.push_back(
        {"csv.fail-on-missing-columns", "false", "fields are missing in " + describe(rows)});
  if (tally.fields.size() == width + 1) survey.options.push_back({"csv.allow-trailing-comma", "true"});
  if (tally.fields.size() > width + 1)
    survey.options.push_back({"csv.ignore-trailing-unmappable", "true", "all are empty"});
}

}  // namespace

Survey SurveyCsv(const SampleFile& file, std::string_view start) {
  const bool is_whole = start.size() < SampleFile::kStartBytes;
  CsvLayout layout = FindCsvLayout(start, is_whole, true);
  CsvTally tally = TallyWithFittingQuotes(file, layout);
  if (tally.comments_like_rows.count != 0) {
    // They are data, if all the true comments can pass for titles instead.
    CsvLayout plain = FindCsvLayout(start, is_whole, false);
    if (plain.names == layout.names && plain.dialect.delimiter == layout.dialect.delimiter &&
        plain.titles >= tally.comments.count - tally.comments_like_rows.count) {
      layout = std::move(plain);
      tally = TallyWithFittingQuotes(file, layout);
    }
  }
  Survey survey{.format = "csv",
                .has_names = !layout.names.empty(),
                .rows = tally.rows,
                .blank_rows = tally.blank_rows,
                .last = tally.last};
  if (tally.rows == 0)
    throw Error(survey.has_names ? "it has a header, but no rows to take types from" : "it has no rows");

  // Beside UTF-8, other bytes are damage, which the trial reports.
  if (tally.has_other_bytes && !tally.has_utf8) {
    survey.options.push_back({"csv.charset", "ISO-8859-1", "a guess: it is not UTF-8"});
    for (std::string& name : layout.names) name = ingress::FromLatin1(name);
  }
  if (!std::ranges::all_of(layout.names, ingress::IsUtf8))
    throw Error("its header is not in UTF-8, though other lines are");
  if (survey.has_names && layout.titles != 0)
    survey.notes.push_back("Skipped above the header: " + Counted(layout.titles, "line", "lines") + ".");
  if (layout.header_is_a_guess)
    survey.notes.emplace_back("All is text, so that the first row is a header is a guess.");

  const size_t usual_width = survey.has_names ? layout.names.size() : layout.width;
  std::vector<ValueProfile> fields = tally.fields;
  while (fields.size() > usual_width && !HasValues(fields.back())) fields.pop_back();
  const size_t width = std::max(fields.size(), usual_width);
  fields.resize(width);
  AddColumns(layout, std::move(fields), survey);
  AddDialect(tally, survey.has_names, survey);
  AllowOtherWidths(tally, usual_width, width, survey);
  return survey;
}

}  // namespace penstock::server::infer
