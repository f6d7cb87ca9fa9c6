#include "ingress/formats/csv_header.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/base/error.h"
#include "engine/base/value_text.h"
#include "ingress/formats/csv_fields.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

constexpr std::string_view kSeparatorKey = "sep=";
constexpr std::string_view kUndecidedKey = "sep=, or ";

// One of the first rows of an input, as a candidate for its header.
class Candidate {
 public:
  Candidate(CsvScanner& scanner, const CsvSettings& settings)
      : settings_(settings), columns_(settings.columns) {
    // No header is wider, and one bad row must not claim memory for millions of names.
    constexpr size_t kMostFields = 1 << 16;
    do {
      const std::string_view name = Trimmed(scanner.ReadField());
      if (names_.size() < kMostFields)
        names_.push_back(settings.is_latin1 ? FromLatin1(name) : std::string(name));
    } while (scanner.NextField());
    for (size_t column = 0; column < columns_.size(); ++column) Match(column);
  }

  bool IsBlank() const {
    return std::all_of(names_.begin(), names_.end(), [](const std::string& name) { return name.empty(); });
  }
  bool NamesEveryColumn() const { return found_ == columns_.size(); }
  size_t found() const { return found_; }
  bool HasRightWidth() const { return names_.size() == columns_.size(); }
  bool FitsAsData() const {
    if (!HasRightWidth()) return false;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (!CanHold(settings_, settings_.layout->fields[i], names_[i])) return false;
    }
    return true;
  }
  // A spreadsheet pads a title with delimiters.
  bool MayBeTitle() const {
    const auto is_empty = [](const std::string& name) { return name.empty(); };
    if (!FitsAsData()) return !IsMostlyData();
    return columns_[0].type.IsText() && names_.size() > 1 &&
           std::all_of(names_.begin() + 1, names_.end(), is_empty);
  }
  bool HasOnlyWords() const {
    return std::none_of(names_.begin(), names_.end(),
                        [](const std::string& name) { return ParseDouble(name) || ParseTimestamp(name); });
  }
  // A value can equal a column's name by chance, so a row that would do as data needs more evidence.
  bool NamesSomeColumns() const {
    if (found_ == 0 || !HasOnlyWords()) return false;
    const bool names_half = 2 * found_ >= columns_.size();
    if (names_.size() != columns_.size()) return names_half;
    bool one_in_place = false;
    for (size_t i = 0; i < names_.size(); ++i) {
      // Only a string can.
      if (!columns_[i].type.IsText() && column_of_field_[i] != CsvHeader::kIgnored) return true;
      if (column_of_field_[i] == i && names_[i].size() > 1) one_in_place = true;
    }
    return names_half && (one_in_place || found_ > 1);
  }

  void Describe(CsvHeader& header) const {
    if (repeated_ != nullptr) {
      header.fault_column = repeated_->name;
      header.fault = "the header has this name more than once";
    } else if (missing_ != nullptr) {
      std::string names;
      for (const std::string& name : names_) names += (names.empty() ? "" : ", ") + name;
      header.fault_column = missing_->name;
      header.fault = "the header has no such column, only " + Quoted(names) +
                     "; rename the column, or read by position with 'csv.ignore-first-line' = 'true'"
                     " (or, if this row is data, 'csv.header' = 'false')";
    } else {
      header.columns = column_of_field_;
    }
  }

 private:
  // Any title would do as a string.
  bool IsMostlyData() const {
    int lead = 0;
    for (size_t i = 0; i < names_.size() && HasRightWidth(); ++i) {
      if (!columns_[i].type.IsText())
        lead += !names_[i].empty() && CanHold(settings_, settings_.layout->fields[i], names_[i]) ? 1 : -1;
    }
    return lead > 0;
  }

  void Match(size_t column) {
    column_of_field_.resize(names_.size(), CsvHeader::kIgnored);
    const std::string_view wanted = Trimmed(columns_[column].name);
    const auto is_declared = [&](const std::string& name) {
      return std::any_of(columns_.begin(), columns_.end(),
                         [&](const Column& other) { return other.name == name; });
    };
    // Two columns may differ only by case, so an exact name goes to the column that has it.
    const bool exact = std::find(names_.begin(), names_.end(), wanted) != names_.end();
    size_t matches = 0;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (!EqualsIgnoringCase(names_[i], wanted) || column_of_field_[i] != CsvHeader::kIgnored) continue;
      if (exact ? names_[i] != wanted : is_declared(names_[i])) continue;
      column_of_field_[i] = column;
      ++matches;
    }
    if (matches != 0) ++found_;
    if (matches == 0 && missing_ == nullptr) missing_ = &columns_[column];
    if (matches > 1 && repeated_ == nullptr) repeated_ = &columns_[column];
  }

  const CsvSettings& settings_;
  const Schema& columns_;
  std::vector<std::string> names_;
  std::vector<size_t> column_of_field_;
  size_t found_ = 0;
  const Column* missing_ = nullptr;
  const Column* repeated_ = nullptr;
};

// The start of an input under one delimiter.
struct Reading {
  // Of the first row, or else the header. The greater is the likelier.
  enum class Sense : uint8_t { kNone, kRightWidth, kSomeNames, kData, kAllNames };

  CsvHeader header;
  Sense sense = Sense::kNone;
  std::string_view first_row;
};

Reading::Sense SenseAsData(const Candidate& row) {
  using enum Reading::Sense;
  return row.FitsAsData() ? kData : row.HasRightWidth() ? kRightWidth : kNone;
}

// A row that is ignored may be anything, so the next says what the delimiter is.
void ReadRowAfterIgnored(CsvScanner& scanner, const CsvSettings& settings, Reading& reading) {
  while (scanner.StartRow()) {
    const char* const start = scanner.position();
    const Candidate row(scanner, settings);
    if (row.IsBlank()) continue;
    reading.first_row = {start, scanner.position()};
    reading.sense = SenseAsData(row);
    return;
  }
  reading.header.may_change = true;
}

// `header` says where to start.
Reading ReadStart(const CsvSettings& settings, std::string_view bytes, CsvHeader header) {
  using enum Reading::Sense;
  constexpr size_t kMostTitles = 20;
  const CsvHeaderRule rule = settings.header_rule;
  CsvScanner scanner(settings.dialect, bytes);
  scanner.MoveTo(bytes.data() + header.size_bytes, header.next_line);
  Reading reading{std::move(header)};
  const auto take_as_header = [&](uint64_t line) {
    reading.header = {.variant = reading.header.variant,
                      .size_bytes = static_cast<size_t>(scanner.position() - bytes.data()),
                      .line = line,
                      .next_line = scanner.line()};
  };
  size_t rows = 0;
  for (; rows <= kMostTitles && scanner.StartRow();) {
    const uint64_t line = scanner.line();
    const char* const start = scanner.position();
    const Candidate row(scanner, settings);
    if (row.IsBlank()) continue;
    const bool is_first = rows++ == 0;
    if (is_first) reading.first_row = {start, scanner.position()};
    if (rule != CsvHeaderRule::kNever && row.NamesEveryColumn()) {
      take_as_header(line);
      if (rule != CsvHeaderRule::kIgnoreFirstRow) row.Describe(reading.header);
      reading.sense = kAllNames;
      return reading;
    }
    const bool may_be_title = row.MayBeTitle();
    if (is_first) reading.sense = SenseAsData(row);
    if (rule == CsvHeaderRule::kIgnoreFirstRow) {
      take_as_header(line);
      ReadRowAfterIgnored(scanner, settings, reading);
    }
    if (rule == CsvHeaderRule::kNever || rule == CsvHeaderRule::kIgnoreFirstRow) return reading;
    if (is_first && (row.NamesSomeColumns() || (rule == CsvHeaderRule::kExpect && row.HasOnlyWords()))) {
      take_as_header(line);
      row.Describe(reading.header);
      if (row.found() != 0) reading.sense = kSomeNames;
    }
    if (!may_be_title) return reading;
  }
  reading.header.may_follow = rows == 0 && reading.header.size_bytes == 0;
  reading.header.may_change = rows <= kMostTitles && !reading.header.may_follow;
  return reading;
}

// `header` says where to start.
CsvHeader Undecided(const CsvSettings& settings, std::string_view bytes, CsvHeader header,
                    char other_delimiter) {
  if (settings.header_rule == CsvHeaderRule::kIgnoreFirstRow)
    header = ReadStart(settings, bytes, header).header;
  header.line = 1;
  header.fault = "the first row could be separated by commas or by " + Quoted({&other_delimiter, 1}) +
                 "; set 'csv.field-delimiter'";
  header.line_that_settles = std::string(kUndecidedKey) + other_delimiter + '\n';
  return header;
}

// The header so far, if the input names its delimiter.
std::optional<CsvHeader> ReadSeparatorLine(const CsvVariants& variants, std::string_view bytes) {
  const size_t start = bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  const size_t end = start + kSeparatorKey.size() + 1;
  if (const size_t other = kUndecidedKey.size();
      bytes.starts_with(kUndecidedKey) && bytes.find('\n') == other + 1)
    return Undecided(variants[0], bytes, {.size_bytes = other + 2, .next_line = 2}, bytes[other]);
  if (!bytes.substr(start).starts_with(kSeparatorKey) || bytes.size() <= end ||
      (bytes[end] != '\r' && bytes[end] != '\n'))
    return std::nullopt;
  CsvHeader header{
      .size_bytes = end + (bytes.substr(end).starts_with("\r\n") ? 2 : 1), .line = 1, .next_line = 2};
  for (header.variant = variants.size(); header.variant-- != 0;) {
    if (variants[header.variant].dialect.delimiter == bytes[end - 1]) return header;
  }
  header.variant = 0;
  header.fault = "the input says that " + Quoted(bytes.substr(end - 1, 1)) +
                 " separates its fields; set 'csv.field-delimiter' to that";
  return header;
}

bool HasOnlyText(const Schema& columns) {
  return std::ranges::all_of(columns, [](const Column& column) { return column.type.IsText(); });
}

CsvHeader GuessDelimiter(const CsvVariants& variants, std::string_view bytes) {
  using enum Reading::Sense;
  Reading best = ReadStart(variants[0], bytes, {});
  const bool is_settled = best.sense == kData && !best.header.may_change;
  if (best.header.may_follow || best.sense == kAllNames ||
      (is_settled && best.first_row.find_first_of(";\t|") == std::string_view::npos))
    return std::move(best.header);
  for (size_t variant = 1; variant < variants.size(); ++variant) {
    const CsvSettings& settings = variants[variant];
    Reading other = ReadStart(settings, bytes, {.variant = variant});
    // Any sentence has spaces, and any row one field. So those need names, or values that parse.
    if (other.sense < kAllNames &&
        (settings.columns.size() == 1 || (is_settled && settings.dialect.joins_spaces)))
      continue;
    if (settings.dialect.joins_spaces && other.sense < kAllNames &&
        (other.sense != kData || HasOnlyText(settings.columns)) &&
        (other.sense != kRightWidth || settings.header_rule != CsvHeaderRule::kIgnoreFirstRow ||
         best.sense != kNone))
      continue;
    // Rows that are data as they stand are no titles.
    if (is_settled && other.sense == kAllNames &&
        other.first_row.data() + other.first_row.size() != bytes.data() + other.header.size_bytes &&
        !HasOnlyText(settings.columns))
      continue;
    if (is_settled && best.sense == kData && other.sense == kData && !HasOnlyText(settings.columns))
      return Undecided(variants[0], bytes, {}, settings.dialect.delimiter);
    if (other.sense > best.sense) best = std::move(other);
  }
  return std::move(best.header);
}

}  // namespace

CsvHeader FindCsvHeader(const CsvVariants& variants, std::string_view bytes) {
  if (const std::string_view cause = WhyNotText(bytes); !cause.empty())
    return {.size_bytes = std::min(bytes.size(), kSignatureBytes), .line = 1, .fault = std::string(cause)};
  if (variants[0].is_latin1 && bytes.starts_with(kByteOrderMark))
    return {.size_bytes = kByteOrderMark.size(),
            .line = 1,
            .fault = "the input says that it is Unicode; remove 'csv.charset'"};
  if (const std::optional<CsvHeader> named = ReadSeparatorLine(variants, bytes))
    return named->fault.empty() ? ReadStart(variants[named->variant], bytes, *named).header : *named;

  CsvHeader header = GuessDelimiter(variants, bytes);
  const bool ignores_first_row = variants[0].header_rule == CsvHeaderRule::kIgnoreFirstRow;
  if (header.fault.empty() &&
      (ignores_first_row ? variants.size() > 1 : header.size_bytes == 0 && header.variant != 0))
    header.line_that_settles = std::string(kSeparatorKey) + variants[header.variant].dialect.delimiter + '\n';
  return header;
}

}  // namespace penstock::ingress
