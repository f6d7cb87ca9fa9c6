#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/runtime/engine.h"
#include "ingress/connectors/filesystem/file_ends.h"
#include "ingress/connectors/filesystem/file_ranges.h"

namespace penstock::ingress {
namespace {

// Reads in sequence, finds where rows end, and leaves decoding to the workers. Of a regular file it
// reads only the start, the end, and whatever the workers could not read for themselves.
class FileReader {
 public:
  // `opened` owns `descriptor`, unless that is one of the process's own.
  FileReader(int descriptor, std::shared_ptr<const Descriptor> opened, const std::string& name,
             FormatPtr format, PieceLimits limits, Pump& pump)
      : descriptor_(descriptor),
        opened_(std::move(opened)),
        name_(name),
        format_(std::move(format)),
        limits_(limits),
        pump_(pump) {}

  void Run() {
    StartBlock({});
    for (bool more = true; more;) {
      more = Fill();
      const std::string_view filled(data(), filled_bytes_);
      const size_t whole = format_->WholeRows(filled);
      if (whole != 0) Push(filled.substr(0, whole));
      if (!more) {
        // On its own, so that a format cannot hold a last, partial row against the rows before it.
        if (whole != filled.size()) Push(filled.substr(whole));
      } else if (whole != 0 && LetWorkersRead()) {
        StartBlock({});
      } else if (whole != 0 || filled_bytes_ == block_bytes_) {
        StartBlock(filled.substr(whole));
      }
    }
  }

 private:
  char* data() const { return reinterpret_cast<char*>(block_->data()); }

  // False if this is not the time. Otherwise the descriptor is at the start of the next row.
  bool LetWorkersRead() {
    constexpr size_t kLongestPause = 256;
    if (header_ == nullptr || !*opened_ || ++pieces_in_sequence_ < pause_pieces_) return false;
    struct stat status{};
    if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    const auto size = static_cast<uint64_t>(status.st_size);
    if (size < pushed_bytes_ + 2 * piece_bytes_) return false;

    block_.reset();
    const uint64_t begin = pushed_bytes_;
    pushed_bytes_ = ReadInParallel({opened_, name_, format_, header_, begin, size, piece_bytes_}, pump_);
    // A wrong guess wastes a piece for each worker, so a file that keeps causing them is tried seldom.
    const bool paid_off = pushed_bytes_ - begin > 2 * piece_bytes_ * *pump_.engine().config().threads;
    pause_pieces_ = paid_off ? 1 : std::min(2 * pause_pieces_, kLongestPause);
    pieces_in_sequence_ = 0;
    if (::lseek(descriptor_, static_cast<off_t>(pushed_bytes_), SEEK_SET) >= 0) return true;
    const int code = errno;
    throw SystemError("cannot read " + Quoted(name_), code);
  }

  void StartBlock(std::string_view partial_row) {
    if (partial_row.size() >= kMostRowBytes) {
      throw Error(name_ + ": the row at byte " + std::to_string(pushed_bytes_) + " is longer than " +
                      std::to_string(kMostRowBytes >> 20) + " MiB: " + Quoted(partial_row),
                  "look for a quote that is never closed, or for missing line ends");
    }
    block_bytes_ = std::clamp(std::bit_ceil(2 * partial_row.size()), piece_bytes_, kMostRowBytes);
    auto block = std::make_shared<memory::Block>(pump_.Allocate(block_bytes_));
    filled_bytes_ = partial_row.copy(reinterpret_cast<char*>(block->data()), partial_row.size());
    block_ = std::move(block);
  }

  // Reads until the block is full or a pipe has nothing more for now. False at the end of the input.
  bool Fill() {
    // A FIFO that has had no writer yet reads as ended, but does not poll as ready.
    pump_.WaitUntilReadable(descriptor_);
    do {
      const ssize_t count = ::read(descriptor_, data() + filled_bytes_, block_bytes_ - filled_bytes_);
      const int code = errno;
      if (count == 0) return false;
      if (count < 0 && code != EINTR && code != EAGAIN)
        throw SystemError("cannot read " + Quoted(name_), code);
      filled_bytes_ += static_cast<size_t>(std::max<ssize_t>(count, 0));
    } while (filled_bytes_ < block_bytes_ && pump_.IsReadable(descriptor_));
    return true;
  }

  void Push(std::string_view piece) {
    Payload payload{piece, block_};
    engine::Delivery delivery{.producer = name_};
    if (header_ == nullptr) {
      delivery.decode = [decoded = DecodeStart(payload)]() mutable { return std::move(decoded); };
    } else {
      delivery.decode = [format = format_, header = header_, payload = std::move(payload),
                         pool = &pump_.engine().pool()] { return format->Decode(payload, *header, *pool); };
    }
    pump_.Push(std::move(delivery), block_bytes_);
    pushed_bytes_ += piece.size();
  }

  // The start is decoded here because it settles the header and the size of the other pieces.
  engine::Decoded DecodeStart(const Payload& payload) {
    const engine::Engine& engine = pump_.engine();
    engine::Decoded decoded = format_->Decode(payload, std::nullopt, engine.pool());
    const std::optional<std::string_view> header = format_->Header(payload.bytes);
    if (!header) return decoded;
    header_ = std::make_shared<const std::string>(*header);
    const size_t row_bytes = payload.bytes.size() / std::max<size_t>(decoded.line_count, 1);
    // Each piece has its turn in a serial section, so it is as large as a few bundles.
    const size_t wanted = std::min(4 * row_bytes * engine.config().bundle_rows, engine.in_flight_bytes() / 4);
    piece_bytes_ = std::clamp(std::bit_floor(wanted), limits_.least_bytes, limits_.most_bytes);
    return decoded;
  }

  const int descriptor_;
  const std::shared_ptr<const Descriptor> opened_;
  const std::string& name_;
  const FormatPtr format_;
  const PieceLimits limits_;
  Pump& pump_;

  std::shared_ptr<const std::string> header_;  // Null until the first row has been seen.
  size_t piece_bytes_ = limits_.least_bytes;
  size_t pieces_in_sequence_ = 0;  // Since the workers last read.
  size_t pause_pieces_ = 1;        // How many there must be before they read again.
  uint64_t pushed_bytes_ = 0;
  std::shared_ptr<memory::Block> block_;
  size_t block_bytes_ = 0;
  size_t filled_bytes_ = 0;
};

}  // namespace

std::unique_ptr<engine::Source> MakeFileSource(const Location& location, FormatPtr format,
                                               PieceLimits limits) {
  // Opening /dev/stdin anew would fail for a socket and rewind a file.
  const std::optional<int> standard = location.StandardStream();
  auto opened =
      std::make_shared<const Descriptor>(standard ? Descriptor() : location.Open(O_RDONLY | O_NONBLOCK));
  return MakeThreadSource([standard, opened = std::move(opened), name = location.text(),
                           format = std::move(format), limits](Pump& pump) {
    FileReader(standard.value_or(opened->get()), opened, name, format, limits, pump).Run();
  });
}

}  // namespace penstock::ingress
