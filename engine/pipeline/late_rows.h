#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/counters.h"
#include "engine/pipeline/arrival.h"

namespace penstock::engine {

// The late rows that one task meets. Noting one is cheap, and only the last few are ever put into words,
// unless FullDetail is wanted.
class LateRows {
 public:
  struct Row {
    size_t record;  // Of the task's arrival, if it has one.
    EventTime watermark;
    EventTime time;  // Its own, or with a window, the end of the first that it missed.
    enum class Missed : uint8_t { kTime, kWindow, kSomeWindows } missed;
  };

  void Note(const Row& row) {
    ++count_;
    if (noted_.size() == 8 * RejectionLog::kKept) ForgetEarlier();
    noted_.push_back(row);
  }
  void Add(Rejection described, uint64_t rows = 1) {
    count_ += rows;
    if (described_.size() == 8 * RejectionLog::kKept) ForgetEarlier();
    described_.push_back(std::move(described));
  }

  uint64_t count() const { return count_; }
  std::vector<Rejection> Describe(const Arrival* arrival) &&;

 private:
  void ForgetEarlier();

  uint64_t count_ = 0;
  std::vector<Row> noted_;
  std::vector<Rejection> described_;
};

}  // namespace penstock::engine
