#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/counters.h"
#include "engine/data/bundle.h"

namespace penstock::engine {

class SourceText;

// While one that is `wanted` lives, its thread describes every row that it turns away, with all of its text,
// for a job that keeps them. Otherwise the start of a few will do, and bad input costs little.
class FullDetail {
 public:
  explicit FullDetail(bool wanted) : before_(std::exchange(is_wanted_, wanted)) {}
  FullDetail(const FullDetail&) = delete;
  ~FullDetail() { is_wanted_ = before_; }

  static bool is_wanted() { return is_wanted_; }

 private:
  static inline thread_local bool is_wanted_ = false;
  const bool before_;
};

// For Rejection::text: valid UTF-8, with no line end.
std::string ShownText(std::string_view row);

// Where each row of a delivery starts: in which of its messages, and on which line of that. It stores only
// the rows that do not follow on the line after the row before, so it is empty for most deliveries.
class LineMap {
 public:
  // Rows are noted in ascending order. Noting one that is where it is expected costs nothing.
  void Note(size_t row, uint64_t line, size_t message = 0) {
    const uint64_t place = line + message * kLinesPerMessage;
    if (place != (jumps_.empty() ? row + 1 : jumps_.back().PlaceOf(row))) jumps_.push_back({row, place});
  }
  // All rows from this one to the next that is noted are on that line.
  void NoteSameLine(size_t row, uint64_t line) { jumps_.push_back({row, line, 0}); }
  uint64_t LineOf(size_t row) const { return PlaceOf(row) % kLinesPerMessage; }
  size_t MessageOf(size_t row) const { return PlaceOf(row) / kLinesPerMessage; }

 private:
  static constexpr uint64_t kLinesPerMessage = uint64_t{1} << 32;

  struct Jump {
    uint64_t PlaceOf(size_t later_row) const { return place + (later_row - row) * step; }

    size_t row;
    uint64_t place;
    uint64_t step = 1;
  };

  uint64_t PlaceOf(size_t row) const {
    const auto after =
        std::partition_point(jumps_.begin(), jumps_.end(), [&](const Jump& jump) { return jump.row <= row; });
    return after == jumps_.begin() ? row + 1 : after[-1].PlaceOf(row);
  }

  std::vector<Jump> jumps_;
};

// By message. Empty for a format that is not text.
using SourceTexts = std::vector<std::shared_ptr<const SourceText>>;

// What ShownText makes of a good row as it came, or with no such text, of its values.
std::string TextOfRow(size_t row, const LineMap& lines, const SourceTexts& texts, const Layout& layout,
                      const std::byte* record);

// What a decoder made of one message, or of one piece of a file. Lines count from 1 within it.
struct Decoded {
  static constexpr size_t kMostRejections = 16;
  static bool HasRoom(const std::vector<Rejection>& rejections) {
    return rejections.size() < kMostRejections || FullDetail::is_wanted();
  }

  BundleRef bundle;  // The good rows, however many. May be null if there are none.
  LineMap lines;
  SourceTexts texts;
  uint64_t line_count = 0;  // Of the whole piece, headers and blank lines included.
  uint64_t rejected = 0;
  std::vector<Rejection> rejections;  // The first few or all, in order. The feed fills in their source.

  // If not, the next Reject only counts.
  bool wants_reasons() const { return HasRoom(rejections); }
  void Reject(Rejection rejection) {
    ++rejected;
    if (wants_reasons()) rejections.push_back(std::move(rejection));
  }
};

}  // namespace penstock::engine
