#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/options.h"
#include "engine/data/decoded.h"
#include "engine/data/vector.h"
#include "ingress/formats/unwrapper.h"
#include "memory/pool.h"

namespace penstock::ingress {

// Bytes, and whatever keeps them alive. Nothing may be read beyond them.
struct Payload {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

struct FileOutline {
  std::string_view start;  // Its first few kilobytes.
  char last_byte;
  uint64_t size_bytes;
};

// How an input starts.
struct FileHeader {
  size_t size_bytes = 0;  // Up to the first row.
  // What each later piece must be decoded after: those bytes, perhaps behind a line that says what the first
  // row showed of the others.
  std::string text;
};

// No row of a file or line of JSON is longer, so that one unclosed quote cannot take all memory.
inline constexpr size_t kMostRowBytes = size_t{16} << 20;

// What tells one row from the next.
enum class RowBounds : uint8_t {
  kLineEnd,
  kFixedSize,
  kLength,  // A varint before each. No row's start can be found but from the one before.
  // A transport's message is one row, so no file can hold them. WholeRows finds none. Encode writes kLength,
  // for the sink to cut at.
  kMessage,
};

// How a table's rows are written as bytes. Immutable: any number of threads may use one.
class Format {
 public:
  virtual ~Format() = default;

  // Of the bundles that Decode makes.
  virtual const engine::LayoutPtr& layout() const = 0;

  // The length of the longest prefix of `bytes` that holds whole rows, where `bytes` starts at a row
  // and more may follow. 0 if the first row is not complete. From anywhere else it is a guess. With no
  // `header` it is the start of an input, whose rows are not whole while they may yet be titles above one.
  virtual size_t WholeRows(std::string_view bytes, std::optional<std::string_view> header) const = 0;
  // The length of the first of `rows`, which are as Encode wrote them, and not empty.
  size_t FirstRowBytes(std::string_view rows) const;
  // The cause, if the row that `bytes` start with shows that neither it nor any after it can be found.
  virtual std::string WhyNeverWhole(std::string_view /*bytes*/) const { return {}; }
  virtual Wrapping wrapping() const = 0;
  virtual RowBounds row_bounds() const {
    return FixedRowBytes() ? RowBounds::kFixedSize : RowBounds::kLineEnd;
  }
  // The length of every row, in a format where they are all alike.
  virtual std::optional<size_t> FixedRowBytes() const { return std::nullopt; }
  // Of an input that starts with the whole rows in `bytes`. Nothing if they are only blank lines and
  // comments, so that a header may still follow.
  virtual std::optional<FileHeader> Header(std::string_view bytes) const = 0;
  // False for a message that is rejected whole, for a fault that its pieces would not show.
  virtual bool MayCut(std::string_view /*message*/) const { return true; }
  // The line ends in whole rows. In a format without lines, rows stand in for them.
  virtual uint64_t CountLines(std::string_view bytes) const = 0;
  // The rows that Decode would take or reject. It needs no pooled memory.
  virtual uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> header) const = 0;

  // Decodes whole rows. With no `header` the payload is a message or the start of a file, and may
  // begin with a header itself. Otherwise it is a later piece of a file whose Header was `header`,
  // perhaps empty. Bad rows are rejected one by one; only memory::OutOfMemory is thrown. The bundle
  // may share the payload rather than copy it.
  virtual engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                                 memory::Pool& pool) const = 0;

  // False if Decode may take a string that Encode wrote for a NULL, or the reverse. See json_rows.h.
  virtual bool tells_nulls_apart() const { return true; }

  // Appends `rows` rows. Throws Error for a value that the format cannot hold.
  virtual void Encode(engine::Columns columns, size_t rows, std::string& out) const = 0;
  // What a new file starts with: a header if one was asked for, else nothing.
  virtual std::string Preamble() const = 0;
  // What must come before rows that are appended to a file that is not empty: the end of its last
  // line, if that is missing. Throws Error if the new rows would be misread there.
  virtual std::string Continuation(const FileOutline& file) const {
    return file.last_byte == '\n' ? "" : "\n";
  }
};
using FormatPtr = std::shared_ptr<const Format>;

// A header that pieces share, as Format's calls take it. Null is none.
inline std::optional<std::string_view> HeaderView(const std::shared_ptr<const std::string>& header) {
  return header ? std::optional<std::string_view>(*header) : std::nullopt;
}

// Whether the format's options ask, in Flink's words, for bad rows to be skipped.
std::optional<bool> IgnoresParseErrors(Options& options);

// 'format' and its own options: enough for MakeFormat.
std::vector<Option> FormatOptions(Options& options);

// New values of some options. A key with none is removed.
using SettledOptions = std::map<std::string, std::optional<std::string>>;
// Of a path as the user wrote it. Throws Error.
using ReadWholeFile = std::function<std::string(const std::string& path)>;

// Reads the files that the format's options name, and says the same in options that need no file. A table
// keeps those, so that it outlasts the files, and a client can make its format too. Throws Error.
SettledOptions SettleFormatOptions(Options& options, const ReadWholeFile& read);
Options WithSettled(const Options& options, const SettledOptions& settled);

// Reads 'format' and that format's own options, once they are settled. Throws Error if they, or the columns,
// do not suit it.
// `has_event_time` matters to Decode alone: it makes a row of nothing but separators blank.
FormatPtr MakeFormat(const Schema& columns, Options& options, bool has_event_time = false);

// How the results of a SELECT are written, whatever the tables' formats: see the client's --format.
enum class ResultStyle : uint8_t { kCsv, kJson };
// With kCsv, the Preamble is the header.
FormatPtr MakeResultFormat(const Schema& columns, ResultStyle style);

}  // namespace penstock::ingress
