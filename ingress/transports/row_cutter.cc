#include "ingress/transports/row_cutter.h"

#include <algorithm>

#include "ingress/protocol/wire.h"

namespace penstock::ingress {
namespace {

// An unfinished row is scanned from its start each time. Past this size that waits until it has
// grown by a quarter, or a stray quote would take quadratic time.
constexpr size_t kLongRowBytes = size_t{4} << 20;

bool IsPacked(const std::vector<Option>& options) {
  return Options(options).Choice("format", {"packed", "csv", "json"}) == 0;
}

// Blank lines and a byte order mark may come before a header.
bool IsBlank(std::string_view bytes) {
  return bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF") == std::string_view::npos;
}

}  // namespace

RowCutter::RowCutter(FormatPtr format, const std::vector<Option>& options)
    : format_(std::move(format)), packed_row_bytes_(IsPacked(options) ? format_->layout()->stride : 0) {}

void RowCutter::Append(std::string_view bytes) {
  if (pending_bytes() > protocol::kMaxPayloadBytes) {
    throw Error("the row that starts on line " + std::to_string(lines_ + 1) + " is longer than " +
                    std::to_string(protocol::kMaxPayloadBytes >> 20) + " MiB",
                "is a quote left open, or is the data in another format than the table's?");
  }
  buffer_.erase(0, start_);
  start_ = 0;
  buffer_ += bytes;
  if (buffer_.size() >= rescan_at_bytes_) whole_bytes_.reset();
}

RowCutter::Piece RowCutter::Cut(size_t most_rows) {
  if (!whole_bytes_) {
    whole_bytes_ = format_->WholeRows(pending());
    const size_t unfinished = pending_bytes() - *whole_bytes_;
    rescan_at_bytes_ =
        unfinished < kLongRowBytes ? 0 : std::min(unfinished + unfinished / 4, protocol::kMaxPayloadBytes);
  }
  const size_t bytes = LengthOfRows(pending().substr(0, *whole_bytes_), most_rows);
  *whole_bytes_ -= bytes;
  return Take(bytes);
}

RowCutter::Piece RowCutter::CutRest() {
  whole_bytes_ = 0;
  return Take(pending_bytes());
}

size_t RowCutter::LengthOfRows(std::string_view whole, size_t rows) const {
  if (rows >= whole.size()) return whole.size();
  if (packed_row_bytes_ != 0) return std::min(whole.size(), rows * packed_row_bytes_);
  size_t length = 0;
  for (size_t line_end = 0; rows > 0;) {
    line_end = whole.find('\n', line_end);
    if (line_end == std::string_view::npos) return whole.size();
    // The line break may be inside a quoted field.
    if (const size_t row = format_->WholeRows(whole.substr(length, ++line_end - length)); row != 0) {
      length += row;
      --rows;
    }
  }
  return length;
}

RowCutter::Piece RowCutter::Take(size_t bytes) {
  Piece piece{.bytes = pending().substr(0, bytes), .lines_before = lines_};
  piece.lines = packed_row_bytes_ != 0 ? bytes / packed_row_bytes_
                                       : std::count(piece.bytes.begin(), piece.bytes.end(), '\n');
  if (header_) {
    piece.header = *header_;
  } else if (!IsBlank(piece.bytes)) {
    header_ = format_->Header(piece.bytes);
  }
  start_ += bytes;
  lines_ += piece.lines;
  return piece;
}

}  // namespace penstock::ingress
