#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "ingress/connectors/filesystem/file_ranges.h"

namespace penstock::ingress {

// The bounds on what one worker decodes at a time. Powers of two, as the pool's blocks are.
struct PieceLimits {
  size_t least_bytes = size_t{64} << 10;
  size_t most_bytes = size_t{2} << 20;
};

struct OpenedFile {
  int descriptor;
  std::shared_ptr<const Descriptor> owner;  // Of that, and empty if it is one of the process's own.
  std::string name;
};

// kBeforeTime if no row has one.
EventTime FirstEventTime(const engine::Decoded& decoded, const engine::EventTimeReader& reader,
                         memory::Pool& pool);

// Reads one file in sequence, finds where rows end, and leaves decoding to the workers. Of a plain, regular
// file it reads only the start, the end, and whatever the workers could not read for themselves.
//
// Used once, on a source's thread. It throws Error, naming the file, or Stopped.
class FileReader {
 public:
  FileReader(OpenedFile file, FormatPtr format, PieceLimits limits, Pump& pump);

  // Pushes the rows after `from`. It fails if the file is not the one that was read that far.
  void PushFrom(FilePlace from);
  // Pushes nothing. kBeforeTime if no row near the start has an event time.
  EventTime FirstTime();

 private:
  char* data() const { return reinterpret_cast<char*>(block_->data()); }
  std::optional<std::string_view> header() const { return HeaderView(header_); }
  uint64_t SeekableSize() const;
  void Seek(uint64_t offset);
  bool SkipAhead();
  bool LetWorkersRead();
  void StartBlock(std::string_view partial_row);
  bool Fill();
  size_t Read(char* out, size_t most_bytes);
  void Push(std::string_view piece);
  std::optional<double> FractionRead() const;
  void NoteHead(std::string_view piece);
  engine::Decoded DecodeStart(const Payload& payload);
  Error Changed() const;

  const OpenedFile file_;
  const FormatPtr format_;
  const PieceLimits limits_;
  Pump& pump_;

  Unwrapper unwrapper_;
  std::string wrapped_;
  std::string_view unwrapped_;  // And not yet in a block.
  bool ended_ = false;

  FilePlace from_;
  FilePlace place_;  // After what has been pushed or skipped.
  std::string head_;
  std::shared_ptr<const std::string> header_;  // Null until the first row has been seen.
  size_t piece_bytes_ = limits_.least_bytes;
  size_t pieces_in_sequence_ = 0;  // Since the workers last read.
  size_t pause_pieces_ = 1;        // How many there must be before they read again.
  std::shared_ptr<memory::Block> block_;
  size_t block_bytes_ = 0;
  size_t filled_bytes_ = 0;
};

}  // namespace penstock::ingress
