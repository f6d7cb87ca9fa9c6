#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ingress/formats/quick_parse.h"

// Where CSV's rows and fields begin and end, whatever they hold.
namespace penstock::ingress {

// The characters are ASCII, distinct, and no line ends.
struct CsvDialect {
  char delimiter = ',';
  std::optional<char> quote = '"';
  std::optional<char> escape;
  bool allow_comments = false;
  bool trim_spaces = false;   // Around a field, outside its quotes.
  bool joins_spaces = false;  // A run of spaces is one delimiter, and none at either end of a line. It trims.
};

// Walks over rows and fields. A line ends with LF, CRLF or CR. A quote opens a field only as its
// first character. Used by one thread; borrows `bytes`.
class CsvScanner {
 public:
  enum class Flaw : uint8_t { kNone, kTextAfterQuote, kUnclosedQuote };

  CsvScanner(const CsvDialect& dialect, std::string_view bytes)
      : dialect_(dialect), at_(bytes.data()), end_(at_ + bytes.size()) {}

  const char* position() const { return at_; }
  const char* end() const { return end_; }
  // Of the position, from 1.
  uint64_t line() const { return line_; }
  void MoveTo(const char* position, uint64_t line) {
    at_ = position;
    line_ = line;
  }

  // At the start of a line: passes comments and a byte order mark. False if no row is left.
  bool StartRow() {
    if (at_ != end_ && (dialect_.allow_comments || *at_ == '\xef')) SkipToRow();
    return at_ != end_;
  }
  // Stops before the delimiter or line end. The text is valid until the next call. A field whose
  // quote is never closed ends with its first line, so that the lines after it are rows again.
  std::string_view ReadField() {
    flaw_ = Flaw::kNone;
    if (dialect_.escape || dialect_.trim_spaces || (at_ != end_ && *at_ == dialect_.quote))
      return ReadIntricateField();
    const char* start = at_;
    at_ = EndOfPlainField(at_);
    return {start, static_cast<size_t>(at_ - start)};
  }
  // Of the field that was read last.
  Flaw flaw() const { return flaw_; }
  // After a field: passes a delimiter, or else the line end and returns false.
  bool NextField() {
    if (at_ != end_ && *at_ == dialect_.delimiter) {
      ++at_;
      if (!dialect_.joins_spaces || SkipSpacesToField()) return true;
    }
    if (end_ - at_ >= 2 && at_[0] == '\r' && at_[1] == '\n') ++at_;
    if (at_ != end_) ++at_;
    ++line_;
    return false;
  }
  // From the start of a row to the start of the next line.
  void SkipRow() {
    do {
      ReadField();
    } while (NextField());
  }

 private:
  const char* EndOfPlainField(const char* at) const {
    const char delimiter = dialect_.delimiter;
    const auto stops = [&](char c) { return c == delimiter || c == '\n' || c == '\r'; };
    while (end_ - at >= 8) {
      const uint64_t word = LoadWord(at);
      const uint64_t found = FirstByteBelow(word ^ EveryByte(delimiter), 1) | FirstByteBelow(word, '\r' + 1);
      if (found == 0) {
        at += 8;
        continue;
      }
      at += std::countr_zero(found) / 8;
      if (stops(*at)) return at;
      ++at;
    }
    while (at != end_ && !stops(*at)) ++at;
    return at;
  }
  void SkipToRow();
  void SkipToLineEnd();
  bool SkipSpacesToField();
  std::string_view ReadIntricateField();
  std::string_view ReadQuoted();
  std::string_view ReadUnquoted();
  std::string_view Unescape(std::string_view raw, bool quoted);

  const CsvDialect dialect_;
  const char* at_;
  const char* const end_;
  uint64_t line_ = 1;
  Flaw flaw_ = Flaw::kNone;
  std::string unescaped_;
};

// Format::WholeRows: it cuts only where a CsvScanner would end a row, whatever follows.
size_t WholeCsvRows(const CsvDialect& dialect, std::string_view bytes);

}  // namespace penstock::ingress
