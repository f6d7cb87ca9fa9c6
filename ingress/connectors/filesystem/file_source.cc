#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/runtime/engine.h"
#include "ingress/connectors/filesystem/file_ends.h"

namespace penstock::ingress {
namespace {

// Powers of two, as the pool's blocks are.
constexpr size_t kLeastPieceBytes = size_t{64} << 10;
constexpr size_t kMostPieceBytes = size_t{1} << 20;

// The serial part of reading a file: it finds where rows end, and leaves the rest to the workers.
class FileReader {
 public:
  FileReader(int descriptor, const std::string& name, FormatPtr format, Pump& pump)
      : descriptor_(descriptor), name_(name), format_(std::move(format)), pump_(pump) {}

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
      } else if (whole != 0 || filled_bytes_ == block_bytes_) {
        StartBlock(filled.substr(whole));
      }
    }
  }

 private:
  char* data() const { return reinterpret_cast<char*>(block_->data()); }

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
    const size_t wanted = std::min(row_bytes * engine.config().bundle_rows, engine.in_flight_bytes() / 4);
    piece_bytes_ = std::clamp(std::bit_floor(wanted), kLeastPieceBytes, kMostPieceBytes);
    return decoded;
  }

  const int descriptor_;
  const std::string& name_;
  const FormatPtr format_;
  Pump& pump_;

  std::shared_ptr<const std::string> header_;  // Null until the first row has been seen.
  size_t piece_bytes_ = kLeastPieceBytes;
  uint64_t pushed_bytes_ = 0;
  std::shared_ptr<memory::Block> block_;
  size_t block_bytes_ = 0;
  size_t filled_bytes_ = 0;
};

}  // namespace

std::unique_ptr<engine::Source> MakeFileSource(const Location& location, FormatPtr format) {
  // Opening /dev/stdin anew would fail for a socket and rewind a file.
  const std::optional<int> standard = location.StandardStream();
  Descriptor owned = standard ? Descriptor() : location.Open(O_RDONLY | O_NONBLOCK);
  return MakeThreadSource(
      [standard, owned = std::move(owned), name = location.text(), format = std::move(format)](Pump& pump) {
        FileReader(standard.value_or(owned.get()), name, format, pump).Run();
      });
}

}  // namespace penstock::ingress
