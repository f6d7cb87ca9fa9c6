#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <span>
#include <string>

#include "engine/data/vector.h"

namespace penstock::engine {

// Copies of the last few rows of a result, on the heap and in no format, since they are seldom asked for.
// Used by one thread at a time.
class LatestRows {
 public:
  static constexpr size_t kMostRows = 100;
  // Of strings. Wide rows are fewer, and one that is wider than this leaves none.
  static constexpr size_t kMostTextBytes = size_t{128} << 10;

  void Add(Columns columns, size_t rows);
  void Append(LatestRows later);
  bool empty() const { return copies_.empty(); }

  // Visits the last `count` rows, oldest first, a few at a time.
  void Read(size_t count, const Schema& schema, const std::function<void(Columns, size_t rows)>& visit) const;

 private:
  struct Copy {
    size_t rows = 0;
    size_t text_bytes = 0;
    bool follows_gap = false;  // Rows before it were left out.
    std::string bytes;         // For each column: null flags, values, and its long strings end to end.
  };

  void Push(Copy copy);

  std::deque<Copy> copies_;
  size_t rows_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace penstock::engine
