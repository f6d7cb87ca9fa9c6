#include "ingress/transports/row_cutter.h"

#include <algorithm>

#include "ingress/formats/protobuf_wire.h"
#include "ingress/protocol/wire.h"

namespace penstock::ingress {
namespace {

// An unfinished row is scanned from its start each time. Past this size that waits until it has
// grown by a quarter, or a stray quote would take quadratic time.
constexpr size_t kLongRowBytes = size_t{4} << 20;

}  // namespace

RowCutter::RowCutter(FormatPtr format, const std::vector<Option>& options)
    : format_(std::move(format)),
      framing_(static_cast<Framing>(
          Options(options).Choice("format", {"csv", "json", "packed", "protobuf"}).value_or(0))) {}

void RowCutter::Append(std::string_view bytes) {
  if (pending_bytes() > protocol::kMaxPayloadBytes) {
    throw Error("the row that starts on line " + std::to_string(lines_ + 1) + " is longer than " +
                    std::to_string(protocol::kMaxPayloadBytes >> 20) + " MiB",
                "is a quote left open, or is the data in another format than the table's?");
  }
  if (const std::string why = format_->WhyNeverWhole(pending()); !why.empty()) {
    throw Error("row " + std::to_string(lines_ + 1) + ": " + why,
                "the data is damaged there or in the row before, or is not in the table's format");
  }
  buffer_.erase(0, start_);
  start_ = 0;
  buffer_ += bytes;
  if (buffer_.size() >= rescan_at_bytes_) whole_bytes_.reset();
}

RowCutter::Piece RowCutter::Cut(size_t most_rows) {
  if (!whole_bytes_) {
    whole_bytes_ = format_->WholeRows(pending(), header_);
    const size_t unfinished = pending_bytes() - *whole_bytes_;
    rescan_at_bytes_ =
        unfinished < kLongRowBytes ? 0 : std::min(unfinished + unfinished / 4, protocol::kMaxPayloadBytes);
  }
  const Piece piece = Take(*whole_bytes_, most_rows);
  *whole_bytes_ -= piece.bytes.size();
  return piece;
}

RowCutter::Piece RowCutter::CutRest() {
  whole_bytes_ = 0;
  return Take(pending_bytes(), SIZE_MAX);
}

size_t RowCutter::NextLine(std::string_view text, size_t from) const {
  const auto* end = std::find_if(text.begin() + from, text.end(), [&](char c) {
    return c == '\n' || (c == '\r' && framing_ == Framing::kCsv);
  });
  if (end == text.end()) return std::string_view::npos;
  return (end - text.begin()) + (std::string_view(end, text.end()).starts_with("\r\n") ? 2 : 1);
}

size_t RowCutter::LengthOfRows(std::string_view whole, size_t rows) const {
  if (rows >= whole.size()) return whole.size();
  if (framing_ == Framing::kPacked) return std::min(whole.size(), rows * format_->layout()->stride);
  if (framing_ == Framing::kProtobuf) return LengthOfDelimited(whole, rows);
  size_t length = 0;
  for (size_t next_line = 0; rows > 0;) {
    next_line = NextLine(whole, next_line);
    if (next_line == std::string_view::npos) return whole.size();
    // The line may end inside a quoted field. A CR counts only once the byte after it is known.
    const size_t probe_end = next_line + (whole[next_line - 1] == '\r' ? 1 : 0);
    if (format_->WholeRows(whole.substr(length, probe_end - length), header_.value_or("")) != 0) {
      length = next_line;
      --rows;
    }
  }
  return length;
}

RowCutter::Piece RowCutter::Take(size_t whole_bytes, size_t most_rows) {
  const std::string_view whole = pending().substr(0, whole_bytes);
  Piece piece{.header_lines = header_lines_, .lines_before = lines_};
  size_t bytes = 0;
  if (header_) {
    piece.header = *header_;
  } else if (const auto header = whole.empty() ? std::nullopt : format_->Header(whole)) {
    // It is looked for in all that has come, and never cut, so that `most_rows` cannot change it.
    header_ = header->text;
    header_lines_ = format_->CountLines(header->text);
    bytes = header->size_bytes;
  }
  bytes += LengthOfRows(whole.substr(bytes), most_rows);
  piece.bytes = whole.substr(0, bytes);
  piece.lines = format_->CountLines(piece.bytes);
  start_ += bytes;
  lines_ += piece.lines;
  return piece;
}

}  // namespace penstock::ingress
