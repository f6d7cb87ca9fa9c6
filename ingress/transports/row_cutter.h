#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/options.h"
#include "ingress/formats/format.h"

namespace penstock::ingress {

// Turns a file that arrives cut anywhere into pieces of whole rows, and keeps track of its header
// and its lines. Used by one thread at a time.
class RowCutter {
 public:
  // Its views last until the next Append.
  struct Piece {
    std::string_view bytes;
    // What Format::Decode takes: nothing at the start of the file, then its header, perhaps empty.
    std::optional<std::string_view> header;
    uint64_t header_lines = 0;
    // In a format without lines, rows stand in for them.
    uint64_t lines_before = 0;
    uint64_t lines = 0;
  };

  // `options` are those that `format` was made from.
  RowCutter(FormatPtr format, const std::vector<Option>& options);

  // Call it once all whole rows have been cut. Throws Error, naming the line, if the row that is
  // left has already outgrown the largest message, or can never be whole.
  void Append(std::string_view bytes);
  // Up to `most_rows` whole rows; no bytes if there is none.
  Piece Cut(size_t most_rows = std::numeric_limits<size_t>::max());
  // A very long row is looked at only now and then, so Cut may leave whole rows. The next will not.
  void Rescan() { whole_bytes_.reset(); }
  // At the end of the file: all that is left, whole or not.
  Piece CutRest();

  const Format& format() const { return *format_; }
  size_t pending_bytes() const { return buffer_.size() - start_; }
  size_t header_bytes() const { return header_ ? header_->size() : 0; }

 private:
  enum class Framing : uint8_t { kCsv, kJson, kPacked, kProtobuf };  // In CSV alone, a lone CR ends a line.

  std::string_view pending() const { return std::string_view(buffer_).substr(start_); }
  // The offset just after the first line end at or after `from`, or npos.
  size_t NextLine(std::string_view text, size_t from) const;
  size_t LengthOfRows(std::string_view whole, size_t rows) const;
  Piece Take(size_t whole_bytes, size_t most_rows);

  const FormatPtr format_;
  const Framing framing_;
  std::string buffer_;
  size_t start_ = 0;
  std::optional<size_t> whole_bytes_;  // Of pending(), once it has been scanned.
  size_t rescan_at_bytes_ = 0;
  std::optional<std::string> header_;
  uint64_t header_lines_ = 0;
  uint64_t lines_ = 0;
};

}  // namespace penstock::ingress
