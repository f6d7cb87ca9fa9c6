#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/pipeline/stage.h"

namespace penstock::planner::placement {

// What a stage's counters say of it lately. Input can change from one second to the next. The rest is taken
// over a minute or so of the time in which it had rows, since a stage that closes windows works in bursts. A
// plain value.
class StageRates {
 public:
  // `produced` is the rows that its producers have had in all.
  void Sample(const engine::Stage::Totals& totals, uint64_t produced, double seconds);

  // Whether it has had any rows. The rest means nothing otherwise.
  bool is_known() const { return rows_ > 0; }
  double rows_per_second() const { return rows_per_second_; }
  double selectivity() const { return produced_ > 0 ? rows_ / produced_ : 0; }
  double seconds_per_row() const { return seconds_ / rows_; }
  double row_bytes() const { return read_bytes_ / rows_; }
  double memory_bytes() const { return touched_bytes_ / rows_; }
  // By node, for each of its latest rows.
  double arriving_bytes(size_t node) const;

 private:
  engine::Stage::Totals last_;
  uint64_t last_produced_ = 0;
  double rows_per_second_ = 0;
  std::vector<double> arriving_per_second_;
  double rows_ = 0;
  double produced_ = 0;
  double seconds_ = 0;
  double read_bytes_ = 0;
  double touched_bytes_ = 0;
};

}  // namespace penstock::planner::placement
