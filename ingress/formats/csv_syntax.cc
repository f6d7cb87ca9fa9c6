#include "ingress/formats/csv_syntax.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/value_text.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

std::string_view Between(const char* begin, const char* end) {
  return {begin, static_cast<size_t>(end - begin)};
}

uint64_t CountLineEnds(std::string_view text) {
  uint64_t count = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r'))) ++count;
  }
  return count;
}

// Whether the quote at `position`, which is not within quotes, is the first character of a field.
bool OpensField(const CsvDialect& dialect, std::string_view bytes, size_t position) {
  std::string_view before = bytes.substr(0, position);
  if (before.ends_with(dialect.delimiter)) return true;
  if (before.ends_with(kByteOrderMark)) before.remove_suffix(kByteOrderMark.size());
  return before.empty() || IsLineEnd(before.back());
}

// Goes from quote to quote, and looks for line ends only backwards from each. For plain dialects.
size_t WholeRowsByQuotes(const CsvDialect& dialect, std::string_view bytes) {
  size_t whole = 0;
  for (size_t outside = 0;;) {
    size_t open = dialect.quote ? bytes.find(*dialect.quote, outside) : kNowhere;
    while (open != kNowhere && !OpensField(dialect, bytes, open)) open = bytes.find(*dialect.quote, open + 1);
    size_t cut = std::min(open, bytes.size());
    while (cut > outside && !IsLineEnd(bytes[cut - 1])) --cut;
    if (cut > outside) whole = cut;
    if (open == kNowhere) return whole;
    for (outside = open; outside < bytes.size() && bytes[outside] == *dialect.quote; ++outside) {
      outside = bytes.find(*dialect.quote, outside + 1);
      if (outside == kNowhere) return whole;
    }
  }
}

size_t WholeRowsByFields(const CsvDialect& dialect, std::string_view bytes) {
  CsvScanner scanner(dialect, bytes);
  size_t whole = 0;
  while (scanner.StartRow()) {
    do {
      scanner.ReadField();
      if (scanner.flaw() == CsvScanner::Flaw::kUnclosedQuote || scanner.position() == scanner.end())
        return whole;
    } while (scanner.NextField());
    whole = static_cast<size_t>(scanner.position() - bytes.data());
  }
  // Comments alone are whole too, or a long run of them would pass for one long row.
  return std::max(whole, bytes.find_last_of("\r\n") + 1);
}

// One of the first rows of an input, as a candidate for its header.
class Candidate {
 public:
  Candidate(CsvScanner& scanner, const Schema& columns) : columns_(columns) {
    // No header is wider, and one bad row must not claim memory for millions of names.
    constexpr size_t kMostFields = 1 << 16;
    do {
      const std::string_view name = Trimmed(scanner.ReadField());
      if (names_.size() < kMostFields) names_.emplace_back(name);
    } while (scanner.NextField());
    for (size_t column = 0; column < columns.size(); ++column) Match(column);
  }

  bool IsBlank() const {
    return std::all_of(names_.begin(), names_.end(), [](const std::string& name) { return name.empty(); });
  }
  bool NamesEveryColumn() const { return found_ == columns_.size(); }
  bool MayBeTitle() const { return names_.size() != columns_.size() || names_.back().empty(); }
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

  const Schema& columns_;
  std::vector<std::string> names_;
  std::vector<size_t> column_of_field_;
  size_t found_ = 0;
  const Column* missing_ = nullptr;
  const Column* repeated_ = nullptr;
};

}  // namespace

void CsvScanner::SkipToRow() {
  while (at_ != end_) {
    if (Between(at_, end_).starts_with(kByteOrderMark)) at_ += kByteOrderMark.size();
    const char* first = std::find_if(at_, end_, [&](char c) { return c != ' ' || c == dialect_.delimiter; });
    if (!dialect_.allow_comments || first == end_ || *first != '#') return;
    SkipToLineEnd();
    NextField();
  }
}

void CsvScanner::SkipToLineEnd() { at_ = std::find_if(at_, end_, IsLineEnd); }

std::string_view CsvScanner::ReadIntricateField() {
  if (dialect_.trim_spaces) {
    at_ = std::find_if(at_, end_, [&](char c) { return (c != ' ' && c != '\t') || c == dialect_.delimiter; });
  }
  if (at_ != end_ && *at_ == dialect_.quote) return ReadQuoted();
  return dialect_.trim_spaces ? Trimmed(ReadUnquoted()) : ReadUnquoted();
}

std::string_view CsvScanner::ReadQuoted() {
  const char quote = *dialect_.quote;
  const char escape = dialect_.escape.value_or(quote);
  const char* const start = at_ + 1;
  const char* at = start;
  bool plain = true;
  while (true) {
    while (end_ - at >= 8) {
      const uint64_t word = LoadWord(at);
      const uint64_t found = FirstByteBelow(word ^ EveryByte(quote), 1) |
                             FirstByteBelow(word ^ EveryByte(escape), 1) | FirstByteBelow(word, '\r' + 1);
      at += std::countr_zero(found) / 8;
      if (found != 0) break;
    }
    if (at == end_) {
      flaw_ = Flaw::kUnclosedQuote;
      SkipToLineEnd();
      return Between(start, at_);
    }
    const char c = *at++;
    if (c == quote && (at == end_ || *at != quote)) break;
    const bool pairs = c == quote || c == escape;
    if (pairs && at != end_) ++at;
    if (pairs || IsLineEnd(c)) plain = false;
  }
  const std::string_view raw = Between(start, at - 1);
  at_ = at;
  if (at_ != end_ && *at_ != dialect_.delimiter && !IsLineEnd(*at_) && !Trimmed(ReadUnquoted()).empty()) {
    flaw_ = Flaw::kTextAfterQuote;
  }
  return plain ? raw : Unescape(raw, true);
}

std::string_view CsvScanner::ReadUnquoted() {
  const char* const start = at_;
  bool plain = true;
  for (; at_ != end_ && *at_ != dialect_.delimiter && !IsLineEnd(*at_); ++at_) {
    if (*at_ != dialect_.escape || at_ + 1 == end_) continue;
    plain = false;
    ++at_;
  }
  return plain ? Between(start, at_) : Unescape(Between(start, at_), false);
}

std::string_view CsvScanner::Unescape(std::string_view raw, bool quoted) {
  line_ += CountLineEnds(raw);
  unescaped_.clear();
  for (size_t i = 0; i < raw.size(); ++i) {
    char c = raw[i];
    if (c == dialect_.escape && i + 1 < raw.size()) {
      c = raw[++i];
      c = c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c == '0' ? '\0' : c;
    } else if (quoted && c == dialect_.quote) {
      ++i;
    }
    unescaped_ += c;
  }
  return unescaped_;
}

size_t WholeCsvRows(const CsvDialect& dialect, std::string_view bytes) {
  // A CR at the very end may be half of a CRLF.
  if (bytes.ends_with('\r')) bytes.remove_suffix(1);
  const auto holds = [&](std::optional<char> c) { return c && bytes.find(*c) != kNowhere; };
  const bool quotes_may_mislead = dialect.trim_spaces || (dialect.allow_comments && holds('#'));
  const bool intricate = holds(dialect.escape) || (quotes_may_mislead && holds(dialect.quote));
  return intricate ? WholeRowsByFields(dialect, bytes) : WholeRowsByQuotes(dialect, bytes);
}

CsvHeader FindCsvHeader(const CsvDialect& dialect, CsvHeaderRule rule, const Schema& columns,
                        std::string_view bytes) {
  constexpr size_t kMostTitles = 10;
  CsvHeader header;
  if (const std::string_view cause = WhyNotText(bytes); !cause.empty()) {
    return {.size_bytes = std::min(bytes.size(), kSignatureBytes), .line = 1, .fault = std::string(cause)};
  }
  if (rule == CsvHeaderRule::kNever) return header;

  header.may_follow = true;
  CsvScanner scanner(dialect, bytes);
  for (size_t titles = 0; titles <= kMostTitles && scanner.StartRow();) {
    const uint64_t line = scanner.line();
    const Candidate row(scanner, columns);
    if (row.IsBlank()) continue;
    header.may_follow = false;
    const bool is_header = titles != 0 ? row.NamesEveryColumn() && columns.size() > 1
                                       : rule == CsvHeaderRule::kIgnoreFirstRow || row.NamesEveryColumn() ||
                                             row.NamesSomeColumns() ||
                                             (rule == CsvHeaderRule::kExpect && row.HasOnlyWords());
    if (!is_header) {
      if (!row.MayBeTitle()) break;
      ++titles;
      continue;
    }
    if (titles != 0) {
      header.fault = "title lines above the header are not supported yet; remove them";
    } else if (rule != CsvHeaderRule::kIgnoreFirstRow) {
      row.Describe(header);
    }
    header.size_bytes = static_cast<size_t>(scanner.position() - bytes.data());
    header.line = line;
    header.next_line = scanner.line();
    break;
  }
  return header;
}

}  // namespace penstock::ingress
