#include "ingress/formats/csv_syntax.h"

#include <algorithm>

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
    if (!IsLineEnd(scanner.position()[-1])) return whole;  // It ends in spaces, so far.
    whole = static_cast<size_t>(scanner.position() - bytes.data());
  }
  // Comments alone are whole too, or a long run of them would pass for one long row.
  return std::max(whole, bytes.find_last_of("\r\n") + 1);
}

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

bool CsvScanner::SkipSpacesToField() {
  at_ = std::find_if(at_, end_, [](char c) { return c != ' ' && c != '\t'; });
  return at_ != end_ && !IsLineEnd(*at_);
}

std::string_view CsvScanner::ReadIntricateField() {
  if (dialect_.joins_spaces) SkipSpacesToField();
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

}  // namespace penstock::ingress
