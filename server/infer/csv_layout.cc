#include "server/infer/csv_layout.h"

#include <algorithm>
#include <optional>
#include <span>

#include "engine/base/value_text.h"
#include "server/infer/survey.h"

namespace penstock::server::infer {
namespace {

using ingress::CsvDialect;
using ingress::CsvScanner;

constexpr size_t kSampleRows = 200;
constexpr size_t kMostTitles = 20;  // As for the reader.

struct Cell {
  enum class Kind : uint8_t { kBlank, kWord, kValue };

  std::string text;  // Trimmed.
  Kind kind;
  bool is_time;  // A date or a timestamp.
};

struct SampleRow {
  size_t width() const { return cells.size(); }
  size_t Count(Cell::Kind kind) const { return std::ranges::count(cells, kind, &Cell::kind); }
  size_t Filled() const { return width() - Count(Cell::Kind::kBlank); }

  std::vector<Cell> cells;
  uint64_t next_line = 0;
  bool follows_blank = false;
  bool starts_with_hash = false;
  bool is_padded = true;  // With a space after each delimiter.
};
using SampleRows = std::vector<SampleRow>;

Cell CellOf(std::string_view text) {
  ValueProfile values;
  values.Add(text, ValueProfile::Source::kCsv, 1);
  return {std::string(Trimmed(text)),
          values.count == 0 ? Cell::Kind::kBlank
          : values.IsText() ? Cell::Kind::kWord
                            : Cell::Kind::kValue,
          values.count != 0 && values.times.fits()};
}

// Those that are not blank.
SampleRows ReadSample(const CsvDialect& dialect, std::string_view text, uint64_t first_line, bool is_whole) {
  SampleRows rows;
  CsvScanner scanner(dialect, text);
  scanner.MoveTo(scanner.position(), first_line);
  bool follows_blank = false;
  for (size_t counted = 0; counted < kSampleRows && scanner.StartRow();) {
    SampleRow row{.follows_blank = follows_blank, .starts_with_hash = *scanner.position() == '#'};
    follows_blank = true;
    do {
      const std::string_view field = scanner.ReadField();
      row.is_padded &= row.cells.empty() || field.empty() || field[0] == ' ';
      follows_blank &= Trimmed(field).empty();
      if (row.width() <= kMostColumns) row.cells.push_back(CellOf(field));
    } while (scanner.NextField());
    row.next_line = scanner.line();
    if (follows_blank || (!is_whole && scanner.position() == scanner.end() && !rows.empty())) continue;
    counted += row.starts_with_hash ? 0 : 1;
    rows.push_back(std::move(row));
  }
  return rows;
}

// Of the rows that are surely no comments, if there are any.
size_t UsualWidth(const SampleRows& rows) {
  std::vector<size_t> votes(kMostColumns + 2);
  for (const SampleRow& row : rows) votes[row.width()] += row.starts_with_hash ? 1 : rows.size();
  return votes.rend() - std::max_element(votes.rbegin(), votes.rend()) - 1;
}

// A value may start with # too, but then its row is like the others.
bool HasComments(const SampleRows& rows) {
  const size_t width = UsualWidth(rows);
  bool has_other_rows = false, has_odd_one = false;
  for (const SampleRow& row : rows) {
    if (row.starts_with_hash && row.width() == width && has_other_rows) return false;
    has_odd_one |= row.starts_with_hash && row.width() != width;
    has_other_rows |= !row.starts_with_hash;
  }
  return has_other_rows && has_odd_one;
}

// As an address, an identifier or a line of a log is.
bool IsUnlikeAName(std::string_view text) {
  constexpr int kMostDigits = 6;
  return text.find('@', 1) != std::string_view::npos || text.find("://") != std::string_view::npos ||
         std::ranges::count_if(text, [](char c) { return c >= '0' && c <= '9'; }) > kMostDigits;
}

// Which of the rows under one delimiter is their header. Borrows them.
class HeaderFinder {
 public:
  HeaderFinder(const SampleRows& rows, size_t width)
      : rows_(rows), width_(width), is_typed_(width), is_time_(width) {
    for (size_t column = 0; column < width; ++column) {
      size_t values = 0, words = 0, times = 0;
      for (size_t i = std::min(kMostTitles + 1, rows.size() / 2); i < rows.size(); ++i) {
        if (column >= rows[i].width() || IsLoneCell(rows[i], Cell::Kind::kWord)) continue;
        values += rows[i].cells[column].kind == Cell::Kind::kValue ? 1 : 0;
        words += rows[i].cells[column].kind == Cell::Kind::kWord ? 1 : 0;
        times += rows[i].cells[column].is_time ? 1 : 0;
      }
      is_typed_[column] = values > 0 && values >= words;
      is_time_[column] = is_typed_[column] && 2 * times > values;
    }
  }

  const std::vector<bool>& is_typed() const { return is_typed_; }
  bool HasTypes() const { return std::find(is_typed_.begin(), is_typed_.end(), true) != is_typed_.end(); }
  std::optional<size_t> Find() const { return HasTypes() ? FindAboveValues() : FindAboveWords(); }
  bool StartsWithTitle() const {
    return rows_.size() > 1 && is_typed_[0] && IsLoneCell(rows_[0], Cell::Kind::kWord);
  }

 private:
  bool IsLoneCell(const SampleRow& row, Cell::Kind kind) const {
    return width_ > 1 && row.Filled() == 1 && row.cells[0].kind == kind;
  }

  size_t CountInTypedColumns(const SampleRow& row, Cell::Kind kind) const {
    size_t count = 0;
    for (size_t i = 0; i < std::min(row.width(), width_); ++i)
      count += is_typed_[i] && row.cells[i].kind == kind ? 1 : 0;
    return count;
  }

  // As in country,2019,2020.
  static bool NamesYears(const SampleRow& row) {
    constexpr IntRange kYears = {1800, 2100};
    int64_t last = 0;
    for (const Cell& cell : row.cells) {
      if (cell.kind != Cell::Kind::kValue) continue;
      const int64_t year = ParseInteger(cell.text).value_or(0);
      if (!kYears.Contains(year) || (last != 0 && year != last + 1)) return false;
      last = year;
    }
    return row.Count(Cell::Kind::kValue) > 1 && row.cells[0].kind == Cell::Kind::kWord;
  }

  bool IsData(const SampleRow& row) const {
    return row.width() >= width_ && 2 * row.Filled() > width_ &&
           !(is_typed_[0] && row.cells[0].kind == Cell::Kind::kWord) &&
           CountInTypedColumns(row, Cell::Kind::kValue) > CountInTypedColumns(row, Cell::Kind::kWord);
  }

  // No column of times is named by one. A title may have a date there too, but then a header follows.
  bool IsDatedData(size_t index) const {
    const SampleRow& row = rows_[index];
    const auto below = std::span(rows_).first(std::min(rows_.size(), kMostTitles + 1)).subspan(index + 1);
    for (size_t column = 0; column < std::min(row.width(), width_); ++column) {
      if (!is_time_[column] || !row.cells[column].is_time) continue;
      return std::ranges::none_of(below, [&](const SampleRow& other) {
        return other.width() >= width_ && other.cells[column].kind == Cell::Kind::kWord &&
               !IsLoneCell(other, Cell::Kind::kWord) && other.Count(Cell::Kind::kValue) == 0;
      });
    }
    return false;
  }

  // Rows above the header are skipped, so a row of data must not pass for a better one.
  bool IsTitleOf(const SampleRow& above, const SampleRow& row) const {
    return (above.width() != width_ && row.width() == width_ && row.Count(Cell::Kind::kValue) == 0) ||
           2 * above.Filled() <= row.Count(Cell::Kind::kWord) ||
           (row.follows_blank && row.Count(Cell::Kind::kWord) == width_ &&
            row.cells[0].text != above.cells[0].text);
  }

  std::optional<size_t> FindAboveValues() const {
    std::optional<size_t> header;
    for (size_t i = 0; i < std::min(rows_.size(), kMostTitles + 1); ++i) {
      const SampleRow& row = rows_[i];
      const bool names_years = NamesYears(row) && !NamesYears(rows_.back());
      if (!names_years && (IsData(row) || IsDatedData(i))) break;
      if (IsLoneCell(row, Cell::Kind::kWord) ||
          (!names_years && CountInTypedColumns(row, Cell::Kind::kWord) == 0))
        continue;
      if (!header || IsTitleOf(rows_[*header], row)) header = i;
    }
    return header;
  }

  std::optional<size_t> FindAboveWords() const {
    const auto is_title = [&](const SampleRow& row) {
      return IsLoneCell(row, Cell::Kind::kWord) || 2 * row.width() <= width_;
    };
    size_t first = 0;
    while (first + 2 < rows_.size() && first < kMostTitles && is_title(rows_[first])) ++first;
    for (size_t column = 0; column < rows_[first].width(); ++column) {
      const Cell& cell = rows_[first].cells[column];
      const auto repeats_it = [&](const SampleRow& row) {
        return column < row.width() && row.cells[column].text == cell.text;
      };
      if (cell.kind == Cell::Kind::kValue || IsUnlikeAName(cell.text) ||
          (cell.kind == Cell::Kind::kWord && std::ranges::count_if(rows_, repeats_it) > 1))
        return std::nullopt;
    }
    return first;
  }

  const SampleRows& rows_;
  const size_t width_;
  std::vector<bool> is_typed_;
  std::vector<bool> is_time_;
};

// The first rows under one delimiter.
struct Reading {
  CsvLayout layout;
  double regular_share = 0;  // Of the rows.
  double split_share = 0;
  double value_share = 0;  // Of the cells under the header.
  bool header_fits = false;

  double Score() const {
    // Any sentence has spaces, and a header is better evidence than values that happen to parse.
    return regular_share + value_share / 2 + (header_fits ? 0.6 : 0) -
           (layout.dialect.joins_spaces ? 0.25 : 0);
  }
  bool IsTable() const {
    if (layout.dialect.joins_spaces) return layout.width > 1 && regular_share > 0.9 && value_share > 0.2;
    return layout.width > 1 && split_share >= 0.5;
  }
};

Reading ReadWith(char delimiter, std::string_view text, uint64_t first_line, bool is_whole,
                 bool may_have_comments) {
  Reading reading{
      {.dialect = {.delimiter = delimiter, .trim_spaces = delimiter == ' ', .joins_spaces = delimiter == ' '},
       .first_data_line = first_line}};
  CsvLayout& layout = reading.layout;
  CsvDialect& dialect = layout.dialect;
  SampleRows rows = ReadSample(dialect, text, first_line, is_whole);
  if (rows.empty()) return reading;
  dialect.allow_comments = may_have_comments && HasComments(rows);
  if (dialect.allow_comments) rows = ReadSample(dialect, text, first_line, is_whole);
  if (rows.empty()) return reading;
  if (!dialect.trim_spaces && rows.back().Filled() > 1 && std::ranges::all_of(rows, &SampleRow::is_padded)) {
    dialect.trim_spaces = true;
    rows = ReadSample(dialect, text, first_line, is_whole);
    if (rows.empty()) return reading;
  }

  layout.width = UsualWidth(rows);
  const HeaderFinder finder(rows, layout.width);
  layout.is_typed = finder.is_typed();
  const std::optional<size_t> header = finder.Find();
  layout.titles = header ? *header : finder.StartsWithTitle() ? 1 : 0;
  const size_t first_data = layout.titles + (header ? 1 : 0);
  if (first_data != 0) layout.first_data_line = rows[first_data - 1].next_line;
  if (header) {
    for (const Cell& cell : rows[*header].cells) layout.names.push_back(cell.text);
    layout.header_is_a_guess = !finder.HasTypes();
    reading.header_fits = rows[*header].width() == layout.width &&
                          rows[std::min(first_data, rows.size() - 1)].width() == layout.width;
  }

  const auto share = [&](size_t first, const auto& part_of) {
    double sum = 0;
    for (size_t i = first; i < rows.size(); ++i) sum += static_cast<double>(part_of(rows[i]));
    return sum / static_cast<double>(std::max<size_t>(rows.size() - first, 1));
  };
  reading.regular_share =
      share(layout.titles, [&](const SampleRow& row) { return row.width() == layout.width; });
  reading.split_share = share(layout.titles, [&](const SampleRow& row) { return row.width() > 1; });
  reading.value_share =
      share(first_data, [](const SampleRow& row) { return row.Count(Cell::Kind::kValue); }) /
      static_cast<double>(layout.width);
  return reading;
}

}  // namespace

CsvLayout FindCsvLayout(std::string_view start, bool is_whole, bool may_have_comments) {
  constexpr std::string_view kSeparatorKey = "sep=";
  CsvScanner scanner({}, start);
  scanner.StartRow();
  const std::string_view text(scanner.position(), scanner.end());
  if (const size_t end = kSeparatorKey.size() + 1;
      text.starts_with(kSeparatorKey) && text.find_first_of("\r\n") == end)
    return ReadWith(text[end - 1], text.substr(end + (text.substr(end).starts_with("\r\n") ? 2 : 1)), 2,
                    is_whole, may_have_comments)
        .layout;

  std::optional<Reading> best, unsplit;
  // The rarer in ordinary text wins a tie. The last is for one column that holds all the others.
  for (const char delimiter : {'\t', '|', ';', ',', ' ', '\x01'}) {
    Reading reading = ReadWith(delimiter, start, 1, is_whole, may_have_comments);
    if (reading.IsTable()) {
      if (!best || reading.Score() > best->Score()) best = std::move(reading);
    } else if (delimiter != ' ' && reading.split_share == 0 && (!unsplit || delimiter != '\x01')) {
      unsplit = std::move(reading);
    }
  }
  // A first row of data, such as 2024-01-31 09:00:00,ERR, is no header for having been left whole.
  const bool only_unsplit_has_header =
      best && unsplit && unsplit->header_fits && !best->header_fits &&
      (!best->layout.names.empty() ||
       unsplit->layout.names[0].find(best->layout.dialect.delimiter) == std::string::npos);
  // A timestamp has a space in it, and a number may have a comma.
  const bool is_one_value = unsplit && unsplit->value_share > 0.9 &&
                            (!best || best->layout.dialect.joins_spaces || only_unsplit_has_header);
  if (best && !is_one_value) return best->layout;
  return unsplit ? unsplit->layout : ReadWith(',', start, 1, is_whole, may_have_comments).layout;
}

bool IsLikeARow(const CsvLayout& layout, std::string_view line) {
  CsvDialect dialect = layout.dialect;
  dialect.allow_comments = false;
  const SampleRows rows = ReadSample(dialect, line, 1, true);
  if (rows.empty() || rows[0].width() != layout.width) return false;
  for (size_t i = 0; i < layout.is_typed.size(); ++i) {
    if (layout.is_typed[i] && rows[0].cells[i].kind == Cell::Kind::kWord) return false;
  }
  return true;
}

}  // namespace penstock::server::infer
