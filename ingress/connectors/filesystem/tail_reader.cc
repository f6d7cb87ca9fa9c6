#include "ingress/connectors/filesystem/tail_reader.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "engine/runtime/engine.h"

namespace penstock::ingress {
namespace {

// Both are part of the stored format. The head counts from the end of the header, which many files share.
constexpr size_t kMarkedHeadBytes = 1024;
constexpr size_t kMarkedTailBytes = 256;

// Reads start small, since most are for a header or a few new rows.
constexpr size_t kFirstReadBytes = size_t{4} << 10;
constexpr size_t kLargestReadBytes = size_t{1} << 20;

void KeepLastBytes(std::string& kept, std::string_view more) {
  kept += more.substr(more.size() - std::min(more.size(), kMarkedTailBytes));
  kept.erase(0, kept.size() - std::min(kept.size(), kMarkedTailBytes));
}

void ReadExactly(int descriptor, char* out, size_t bytes, uint64_t offset) {
  const ssize_t count = ::pread(descriptor, out, bytes, static_cast<off_t>(offset));
  if (const int code = errno; count < 0) throw ReadInterrupted(SystemError("cannot read it", code).what());
  if (std::cmp_less(count, bytes)) throw ReadInterrupted("it keeps shrinking while it is read");
}

}  // namespace

TailReader::TailReader(FormatPtr format, const ReadMark& from, Pump& pump)
    : format_(std::move(format)),
      pump_(pump),
      mark_(from),
      read_bytes_(kFirstReadBytes),
      unwrapper_(format_->wrapping()) {}

void TailReader::ReadUpTo(int descriptor, uint64_t size) {
  descriptor_ = descriptor;
  size_ = size;
}

std::optional<TailReader::Piece> TailReader::Next() {
  if (state_ == State::kUnchecked) FindMark();
  if (state_ == State::kSpent) return std::nullopt;
  do {
    if (mark_.within_line) {
      if (std::optional<Piece> end = EndTakenLine()) return end;
    } else if (const size_t whole = text_.empty() ? 0 : format_->WholeRows(text_, header()); whole != 0) {
      return Cut(whole);
    } else if (const std::string why = format_->WhyNeverWhole(text_); !why.empty()) {
      throw Error("at byte " + std::to_string(mark_.offset) + ", " + why);
    }
    if (text_.size() >= kMostRowBytes) {
      throw Error("the row at byte " + std::to_string(mark_.offset) + " is longer than " +
                  std::to_string(kMostRowBytes >> 20) + " MiB: " + Quoted(text_));
    }
  } while (Fill());
  return std::nullopt;
}

bool TailReader::has_rest() const {
  // The unwrapper keeps a very short file to itself, until it can tell what that is.
  return state_ == State::kReading && format_->row_bounds() == RowBounds::kLineEnd && !mark_.within_line &&
         (!text_.empty() || (mark_.offset == 0 && size_ != 0));
}

std::optional<TailReader::Piece> TailReader::TakeRest() {
  if (!has_rest()) return std::nullopt;
  state_ = State::kSpent;
  // Whole lines wait only while they may be titles above a header.
  const size_t whole_lines = format_->WholeRows(text_, "");
  unwrapper_->End();
  try {
    while (Fill()) {
    }
  } catch (const Error&) {
    return std::nullopt;  // Its wrapping shows that the file is not complete.
  }
  const engine::Decoded trial = format_->Decode({text_, nullptr}, header(), pump_.engine().pool());
  const bool has_rows = trial.bundle != nullptr && trial.bundle->size() != 0;
  if (trial.rejected != 0 ? whole_lines != text_.size() : !has_rows) return std::nullopt;
  mark_.within_line = !text_.ends_with('\n') && !text_.ends_with('\r');
  return Cut(text_.size());
}

void TailReader::FindMark() {
  state_ = State::kReading;
  if (mark_.offset == 0) return;
  if (!HeadMatches()) {
    // An empty file may be about to get the same text again, as when a longer copy is written over it.
    if (!text_.empty()) return StartAfresh();
    state_ = State::kSpent;
    return;
  }
  const uint64_t tail_offset = mark_.offset - std::min<uint64_t>(mark_.offset, kMarkedTailBytes);
  uint64_t text_offset = 0;
  while (text_offset + text_.size() < mark_.offset) {
    const size_t passed = std::min<uint64_t>(text_.size(), tail_offset - text_offset);
    text_.erase(0, passed);
    text_offset += passed;
    if (text_offset < tail_offset && unwrapper_->is_plain()) {
      raw_offset_ = text_offset = tail_offset;
      last_raw_.clear();
    }
    if (Fill()) continue;
    state_ = State::kSpent;
    return;
  }
  tail_ = text_.substr(tail_offset - text_offset, mark_.offset - tail_offset);
  if (ShortChecksum(tail_) != mark_.tail_checksum) return StartAfresh();
  text_.erase(0, mark_.offset - text_offset);
}

// It also finds the header again.
bool TailReader::HeadMatches() {
  while (text_.size() < mark_.head_bytes && Fill()) {
  }
  head_ = text_.substr(0, mark_.head_bytes);
  if (ShortChecksum(head_) != mark_.head_checksum) return false;
  do {
    std::string_view start = std::string_view(text_).substr(0, mark_.offset);
    if (start.size() < mark_.offset) start = start.substr(0, format_->WholeRows(start, std::nullopt));
    if (std::optional<FileHeader> found = start.empty() ? std::nullopt : format_->Header(start))
      header_ = std::make_shared<const std::string>(std::move(found->text));
  } while (header_ == nullptr && text_.size() < std::min<uint64_t>(mark_.offset, kMostRowBytes) && Fill());
  return true;
}

void TailReader::StartAfresh() {
  mark_ = {};
  raw_offset_ = 0;
  unwrapper_.emplace(format_->wrapping());
  header_ = nullptr;
  for (std::string* text : {&last_raw_, &text_, &head_, &tail_}) text->clear();
}

// Adds to the text. False if there is no more for now.
bool TailReader::Fill() {
  while (true) {
    if (const std::string_view more = unwrapper_->Next(); !more.empty()) {
      text_ += more;
      return true;
    }
    if (raw_offset_ >= size_) return false;
    if (unwrapper_->is_plain()) {
      ReadRaw(text_);
      return true;
    }
    raw_.clear();
    ReadRaw(raw_);
    unwrapper_->Put(raw_);
  }
}

void TailReader::ReadRaw(std::string& out) {
  const size_t bytes = std::min<uint64_t>(read_bytes_, size_ - raw_offset_);
  out.resize(out.size() + bytes);
  char* const added = out.data() + out.size() - bytes;
  ReadExactly(descriptor_, added, bytes, raw_offset_);
  // Back-pressure can put any time between two reads, in which the file may have been written anew.
  std::string before(last_raw_.size(), '\0');
  if (!before.empty()) ReadExactly(descriptor_, before.data(), before.size(), raw_offset_ - before.size());
  if (before != last_raw_) throw ReadInterrupted("it keeps changing while it is read");
  KeepLastBytes(last_raw_, {added, bytes});
  raw_offset_ += bytes;
  const size_t most = std::clamp(pump_.engine().in_flight_bytes() / 8, kFirstReadBytes, kLargestReadBytes);
  read_bytes_ = std::min(4 * read_bytes_, most);
}

// What follows a row that was taken early is no row, and unless it is only the line end, that row was wrong.
std::optional<TailReader::Piece> TailReader::EndTakenLine() {
  const size_t end = text_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  engine::Decoded decoded{.line_count = 1};
  if (text_.find_first_not_of(" \t\r") != end) {
    decoded.Reject({.line = 1,
                    .cause = "the line was taken as a row when the file had stopped growing, but it goes on; "
                             "set a longer 'scan.watermark.idle-timeout'",
                    .text = engine::ShownText(std::string_view(text_).substr(0, end))});
  }
  const uint64_t lines_before = mark_.lines;
  mark_.within_line = false;
  Pass(end + 1);
  return Piece{[decoded = std::move(decoded)]() mutable { return std::move(decoded); }, 0, lines_before};
}

TailReader::Piece TailReader::Cut(size_t bytes) {
  auto block = std::make_shared<memory::Block>(pump_.Allocate(bytes));
  char* const data = reinterpret_cast<char*>(block->data());
  const std::string_view rows(data, text_.copy(data, bytes));
  Piece piece{[format = format_, header = header_, payload = Payload{rows, block},
               pool = &pump_.engine().pool()] { return format->Decode(payload, HeaderView(header), *pool); },
              bytes, mark_.lines, rows};
  if (std::optional<FileHeader> found = header_ == nullptr ? format_->Header(rows) : std::nullopt)
    header_ = std::make_shared<const std::string>(std::move(found->text));
  Pass(bytes);
  return piece;
}

// Moves the mark.
void TailReader::Pass(size_t bytes) {
  const std::string_view passed = std::string_view(text_).substr(0, bytes);
  const size_t head_bytes = kMarkedHeadBytes + header().value_or("").size();
  if (head_.size() == mark_.offset && head_.size() < head_bytes) {
    head_ += passed.substr(0, head_bytes - head_.size());
    mark_.head_bytes = head_.size();
    mark_.head_checksum = ShortChecksum(head_);
  }
  KeepLastBytes(tail_, passed);
  mark_.tail_checksum = ShortChecksum(tail_);
  mark_.offset += bytes;
  mark_.lines += format_->CountLines(passed);
  text_.erase(0, bytes);
}

}  // namespace penstock::ingress
