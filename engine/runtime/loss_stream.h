#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/base/counters.h"
#include "engine/data/layout.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/strand.h"

namespace penstock::engine {

class Engine;

// The late rows, or the rejected rows, of all tables and jobs, as a stream that other jobs can read. A reader
// starts with the latest that came before it, and then misses none. Thread-safe. It must
// outlive its sources.
class LossStream {
 public:
  static const Schema& Columns();

  explicit LossStream(Engine& engine);

  // Then rows have to be described in FullDetail.
  bool is_read() const { return readers_ != 0 || keeps_all_; }
  // `rows` describe some or all of `count`. `lease` is held until the
  // readers have written them, so that a slow one slows the input that they came from.
  void Add(uint64_t count, std::vector<Rejection> rows, std::shared_ptr<const void> lease);

  std::unique_ptr<Source> MakeSource();
  // Ends a source's feed, after all that has been added.
  void End(std::shared_ptr<Feed> feed);

  struct Stall {
    std::string job;
    std::chrono::nanoseconds length;
  };
  // The reader that has gone longest without finishing with any of the rows that it has been given. This
  // alone waits, for a moment, so do not call it from a callback of the engine.
  std::optional<Stall> LongestStall();

  // For readers that are yet to start: keeps as many rows as fit in a sixteenth of memory.limit.
  void KeepAll() { keeps_all_ = true; }
  // Those that a reader would not get, were it to start now.
  uint64_t forgotten_rows() const { return forgotten_rows_.value(); }

 private:
  class Reader;
  struct Losses {
    std::vector<Rejection> rows;
    std::vector<EventTime> noted_at;  // Of each.
  };
  struct Outlet {
    std::shared_ptr<Feed> feed;
    std::atomic<size_t> unfinished = 0;  // Deliveries.
    std::atomic<Instant> moved_at;
  };

  void Keep(uint64_t count, const Losses& losses);
  void Push(const std::shared_ptr<Outlet>& outlet, const std::shared_ptr<const Losses>& losses,
            const std::shared_ptr<const void>& lease) const;

  Engine& engine_;
  const LayoutPtr layout_;
  std::atomic<size_t> readers_ = 0;
  std::atomic<bool> keeps_all_ = false;
  Counter forgotten_rows_;

  Strand strand_;
  std::vector<std::shared_ptr<Outlet>> outlets_;
  std::deque<std::pair<Rejection, EventTime>> kept_;
  size_t kept_bytes_ = 0;
};

}  // namespace penstock::engine
