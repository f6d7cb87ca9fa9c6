#pragma once

#include <any>
#include <cstdint>
#include <string>

#include "engine/base/callback.h"
#include "engine/runtime/progress.h"
#include "engine/runtime/watermark_tracker.h"

namespace penstock::engine {

// What a delivery's times are measured from, to find those that jump too far.
struct JumpBase {
  EventTime from = kBeforeTime;
  bool is_clock = false;  // The table has had no row, and so `from` counts only for its first.
};

// What a feed decided about a delivery's rows. With those rows, it is enough to publish them again.
struct Verdict {
  std::string producer;
  uint64_t lines_before = 0;
  uint64_t rows_before = 0;
  JumpBase jump;
  EventTime entry_watermark = kBeforeTime;
  Progress after_rows;  // Before the producer's own watermark, goodbye or flush has had its effect.
  FeedPosition after;
};

struct Turn {
  Verdict verdict;
  ProducerStates producers;  // Of the producers, only those that changed.
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;
  bool decoded = false;  // Or else its rows, if it had any, were given up for want of memory.
  std::any raw;          // The delivery's.
};

// Keeps a feed's turns on disk. Thread-safe, and no call blocks. The callbacks are called one at a time and
// in the order given, from a thread of the journal's, or are destroyed uncalled if it closes first.
class Journal {
 public:
  virtual ~Journal() = default;
  virtual void Append(Turn turn, Callback<void()> when_on_disk) = 0;
  virtual void AfterAppended(Callback<void()> action) = 0;
  // Whether a job that does not subscribe may yet read what is appended now.
  virtual bool IsRetaining() const = 0;
};

}  // namespace penstock::engine
