#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/base/counters.h"
#include "engine/data/bundle.h"

namespace penstock::engine {

// The line on which each row of a message starts. It stores only the rows that do not follow on
// the line after the row before, so it is empty for most messages.
class LineMap {
 public:
  // Rows are noted in ascending order. Noting one that is where LineOf expects it costs nothing.
  void Note(size_t row, uint64_t line) {
    if (line - row != (jumps_.empty() ? 1 : jumps_.back().line - jumps_.back().row))
      jumps_.push_back({row, line});
  }
  uint64_t LineOf(size_t row) const {
    const auto after =
        std::partition_point(jumps_.begin(), jumps_.end(), [&](const Jump& jump) { return jump.row <= row; });
    return after == jumps_.begin() ? row + 1 : after[-1].line + (row - after[-1].row);
  }

 private:
  struct Jump {
    size_t row;
    uint64_t line;
  };
  std::vector<Jump> jumps_;
};

// What a decoder made of one message, or of one piece of a file. Lines count from 1 within it.
struct Decoded {
  static constexpr size_t kMostRejections = 16;

  BundleRef bundle;  // The good rows, however many. May be null if there are none.
  LineMap lines;
  uint64_t line_count = 0;  // Of the whole piece, headers and blank lines included.
  uint64_t rejected = 0;
  std::vector<Rejection> rejections;  // The first few, in order. The feed fills in their source.

  void Reject(Rejection rejection) {
    ++rejected;
    if (rejections.size() < kMostRejections) rejections.push_back(std::move(rejection));
  }
};

}  // namespace penstock::engine
