#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ingress/connectors/filesystem/followed_places.h"
#include "ingress/connectors/source_thread.h"
#include "ingress/formats/format.h"

namespace penstock::ingress {

// A file could not be read just now, or changed while it was read. Another reader may do better.
class ReadInterrupted : public Error {
 public:
  using Error::Error;
};

// Cuts what a file holds past a mark into pieces of whole rows, on the assumption that more may follow. It
// keeps no descriptor, and can go on once the file has grown.
//
// Used on a source's thread. It throws ReadInterrupted, or Error if the file is damaged, and is then spent.
class TailReader {
 public:
  struct Piece {
    Callback<engine::Decoded()> decode;
    size_t bytes;
    uint64_t lines_before;
    std::string_view input;  // See engine::Delivery.
  };

  // If the file does not hold the text that `from` was made in, it is read from its start. If it holds only
  // the first part of that text, it gives nothing.
  TailReader(FormatPtr format, const ReadMark& from, Pump& pump);

  // Before reading, and whenever the file has grown. It borrows `descriptor` for the calls that follow.
  void ReadUpTo(int descriptor, uint64_t size);
  std::optional<Piece> Next();
  // Once Next has given nothing, these say whether part of a row is left, and take that if it would be a good
  // row at the end of a file. The reader is then spent.
  bool has_rest() const;
  std::optional<Piece> TakeRest();

  // After the last piece.
  const ReadMark& mark() const { return mark_; }
  // Whether a new reader would have to unwrap the file from its start to get this far.
  bool is_worth_keeping() const { return state_ == State::kReading && !unwrapper_->is_plain(); }

 private:
  enum class State : uint8_t { kUnchecked, kReading, kSpent };

  std::optional<std::string_view> header() const { return HeaderView(header_); }
  void FindMark();
  bool HeadMatches();
  void StartAfresh();
  bool Fill();
  void ReadRaw(std::string& out);
  std::optional<Piece> EndTakenLine();
  Piece Cut(size_t bytes);
  void Pass(size_t bytes);

  const FormatPtr format_;
  Pump& pump_;
  ReadMark mark_;
  State state_ = State::kUnchecked;

  int descriptor_ = -1;
  uint64_t size_ = 0;
  uint64_t raw_offset_ = 0;
  size_t read_bytes_;
  std::string raw_;
  std::string last_raw_;  // Just before `raw_offset_`.
  std::optional<Unwrapper> unwrapper_;

  std::string text_;  // From the mark on.
  std::string head_;
  std::string tail_;
  std::shared_ptr<const std::string> header_;  // Null until the first row has been seen.
};

}  // namespace penstock::ingress
