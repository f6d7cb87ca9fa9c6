#include "ingress/connectors/filesystem/file_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/pipeline/event_time.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/loss_stream.h"
#include "ingress/storage/frames.h"

namespace penstock::ingress {
namespace {

constexpr size_t kHeadBytes = 4096;

}  // namespace

EventTime FirstEventTime(const engine::Decoded& decoded, const engine::EventTimeReader& reader,
                         memory::Pool& pool) {
  EventTime first = kBeforeTime;
  if (decoded.bundle == nullptr) return first;
  reader.Read(*decoded.bundle, pool, [&](size_t, size_t count, const engine::Vector& times, const auto&) {
    for (size_t row = 0; row < count && first == kBeforeTime; ++row) {
      if (!times.IsNull(row)) first = times.values<EventTime>()[row];
    }
  });
  return first;
}

FileReader::FileReader(OpenedFile file, FormatPtr format, PieceLimits limits, Pump& pump)
    : file_(std::move(file)),
      format_(std::move(format)),
      limits_(limits),
      pump_(pump),
      unwrapper_(format_->wrapping()) {}

void FileReader::PushFrom(FilePlace from) {
  place_ = {from.first_time, from.name};
  from_ = std::move(from);
  StartBlock({});
  for (bool more = true; more;) {
    more = Fill();
    const std::string_view filled(data(), filled_bytes_);
    const size_t whole = format_->WholeRows(filled, header());
    if (whole != 0) Push(filled.substr(0, whole));
    if (const std::string why = format_->WhyNeverWhole(filled.substr(whole)); !why.empty()) {
      throw Error(file_.name + ", byte " + std::to_string(place_.offset) + ": " + why,
                  "the file is damaged there or in the row before, or is not in the table's format");
    }
    if (!more) {
      // On its own, so that a format cannot hold a last, partial row against the rows before it.
      if (whole != filled.size()) Push(filled.substr(whole));
    } else if (whole != 0 && (place_.offset < from_.offset ? SkipAhead() : LetWorkersRead())) {
      StartBlock({});
    } else if (whole != 0 || filled_bytes_ == block_bytes_) {
      StartBlock(filled.substr(whole));
    }
  }
  if (place_.offset < from_.offset) throw Changed();
}

EventTime FileReader::FirstTime() {
  StartBlock({});
  const bool more = Fill();
  const std::string_view filled(data(), filled_bytes_);
  const std::string_view rows = filled.substr(0, format_->WholeRows(filled, std::nullopt));
  const engine::Decoded decoded = format_->Decode({more || format_->FixedRowBytes() ? rows : filled, block_},
                                                  std::nullopt, pump_.engine().pool());
  return FirstEventTime(decoded, *pump_.config().event_time, pump_.engine().pool());
}

// 0 unless its rows lie in it as they are.
uint64_t FileReader::SeekableSize() const {
  struct stat status{};
  if (header_ == nullptr || !*file_.owner || !unwrapper_.is_plain()) return 0;
  return ::fstat(file_.descriptor, &status) == 0 && S_ISREG(status.st_mode)
             ? static_cast<uint64_t>(status.st_size)
             : 0;
}

void FileReader::Seek(uint64_t offset) {
  place_.offset = offset;
  unwrapped_ = {};
  if (::lseek(file_.descriptor, static_cast<off_t>(offset), SEEK_SET) >= 0) return;
  const int code = errno;
  throw SystemError("cannot read " + Quoted(file_.name), code);
}

bool FileReader::SkipAhead() {
  if (head_.size() < from_.head_bytes || SeekableSize() < from_.offset) return false;
  Seek(from_.offset);
  return true;
}

// False if this is not the time. Otherwise the descriptor is at the start of the next row.
bool FileReader::LetWorkersRead() {
  constexpr size_t kLongestPause = 256;
  if (format_->row_bounds() == RowBounds::kLength || ++pieces_in_sequence_ < pause_pieces_) return false;
  const uint64_t size = SeekableSize();
  const uint64_t begin = place_.offset;
  if (size < begin + 2 * piece_bytes_) return false;

  block_.reset();
  Seek(ReadInParallel({file_.owner, file_.name, format_, header_, begin, size, piece_bytes_, place_}, pump_));
  // A wrong guess wastes a piece for each worker, so a file that keeps causing them is tried seldom.
  const bool paid_off = place_.offset - begin > 2 * piece_bytes_ * *pump_.engine().config().threads;
  pause_pieces_ = paid_off ? 1 : std::min(2 * pause_pieces_, kLongestPause);
  pieces_in_sequence_ = 0;
  return true;
}

void FileReader::StartBlock(std::string_view partial_row) {
  if (partial_row.size() >= kMostRowBytes) {
    throw Error(file_.name + ": the row at byte " + std::to_string(place_.offset) + " is longer than " +
                    std::to_string(kMostRowBytes >> 20) + " MiB: " + Quoted(partial_row),
                "look for a quote that is never closed, or for missing line ends");
  }
  block_bytes_ = std::clamp(std::bit_ceil(2 * partial_row.size()), piece_bytes_, kMostRowBytes);
  auto block = std::make_shared<memory::Block>(pump_.Allocate(block_bytes_));
  filled_bytes_ = partial_row.copy(reinterpret_cast<char*>(block->data()), partial_row.size());
  block_ = std::move(block);
}

// Reads until the block is full or a pipe has nothing more for now. False at the end of the input.
bool FileReader::Fill() {
  for (const size_t before = filled_bytes_; filled_bytes_ < block_bytes_;) {
    try {
      if (unwrapped_.empty()) unwrapped_ = unwrapper_.Next();
    } catch (const Error& error) {
      if (filled_bytes_ != before) return true;  // The rows before it count, and it comes again.
      throw Error(file_.name + ": " + error.what(), error.hint());
    }
    if (!unwrapped_.empty()) {
      const size_t copied = unwrapped_.copy(data() + filled_bytes_, block_bytes_ - filled_bytes_);
      unwrapped_.remove_prefix(copied);
      filled_bytes_ += copied;
    } else if (ended_) {
      return false;
    } else if (filled_bytes_ != before && !pump_.IsReadable(file_.descriptor)) {
      return true;
    } else if (unwrapper_.is_plain()) {
      filled_bytes_ += Read(data() + filled_bytes_, block_bytes_ - filled_bytes_);
    } else {
      wrapped_.resize(limits_.least_bytes);
      unwrapper_.Put({wrapped_.data(), Read(wrapped_.data(), wrapped_.size())});
      if (ended_) unwrapper_.End();
    }
  }
  return true;
}

size_t FileReader::Read(char* out, size_t most_bytes) {
  // A FIFO that has had no writer yet reads as ended, but does not poll as ready.
  pump_.WaitUntilReadable(file_.descriptor);
  const ssize_t count = ::read(file_.descriptor, out, most_bytes);
  if (const int code = errno; count < 0 && code != EINTR && code != EAGAIN)
    throw SystemError("cannot read " + Quoted(file_.name), code);
  ended_ = count == 0;
  return static_cast<size_t>(std::max<ssize_t>(count, 0));
}

void FileReader::Push(std::string_view piece) {
  NoteHead(piece);
  const uint64_t begin = std::exchange(place_.offset, place_.offset + piece.size());
  if (begin < from_.offset) {
    if (header_ == nullptr) DecodeStart({piece, block_});
    if (place_.offset <= from_.offset) return;
    piece.remove_prefix(from_.offset - begin);
  }
  Payload payload{piece, block_};
  engine::Delivery delivery{.producer = file_.name, .input = piece};
  if (header_ == nullptr) {
    delivery.decode = [decoded = DecodeStart(payload)]() mutable { return std::move(decoded); };
  } else {
    delivery.decode = [format = format_, header = header_, payload = std::move(payload),
                       pool = &pump_.engine().pool()] { return format->Decode(payload, *header, *pool); };
  }
  delivery.fraction_read = FractionRead();
  if (header_ != nullptr) delivery.locate = [place = place_] { return place.Packed(); };
  pump_.Push(std::move(delivery), block_bytes_);
}

// Of the bytes as they lie in the file, so it holds for a compressed one too.
std::optional<double> FileReader::FractionRead() const {
  struct stat status{};
  if (::fstat(file_.descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
    return std::nullopt;
  return static_cast<double>(::lseek(file_.descriptor, 0, SEEK_CUR)) / static_cast<double>(status.st_size);
}

void FileReader::NoteHead(std::string_view piece) {
  if (head_.size() == kHeadBytes || head_.size() != place_.offset) return;
  head_ += piece.substr(0, kHeadBytes - head_.size());
  place_.head_bytes = head_.size();
  place_.head_checksum = storage::Checksum(head_);
  if (from_.offset != 0 && head_.size() >= from_.head_bytes &&
      storage::Checksum(std::string_view(head_).substr(0, from_.head_bytes)) != from_.head_checksum)
    throw Changed();
}

// The start is decoded here because it settles the header and the size of the other pieces.
engine::Decoded FileReader::DecodeStart(const Payload& payload) {
  const engine::Engine& engine = pump_.engine();
  const engine::FullDetail detail(pump_.config().reports_losses && engine.rejected_rows().is_read());
  engine::Decoded decoded = format_->Decode(payload, std::nullopt, engine.pool());
  std::optional<FileHeader> found = format_->Header(payload.bytes);
  if (!found) return decoded;
  header_ = std::make_shared<const std::string>(std::move(found->text));
  const size_t row_bytes = payload.bytes.size() / std::max<size_t>(decoded.line_count, 1);
  // Each piece has its turn in a serial section, so it is as large as a few bundles.
  const size_t wanted = std::min(4 * row_bytes * engine.config().bundle_rows, engine.in_flight_bytes() / 4);
  piece_bytes_ = std::clamp(std::bit_floor(wanted), limits_.least_bytes, limits_.most_bytes);
  return decoded;
}

Error FileReader::Changed() const {
  return Error(Quoted(file_.name) + " has changed since the job read its first " +
                   std::to_string(from_.offset) + " bytes",
               "a file may only grow under a job that has not finished");
}

}  // namespace penstock::ingress
