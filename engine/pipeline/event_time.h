#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/expression/program.h"

namespace penstock::engine {

// Computes a table's event time, which may be an expression over its stored columns. Immutable.
class EventTimeReader {
 public:
  // `follows_field` promises that the program loads one integer field first, that the time never falls
  // as that rises, and that the values which have a time are one range.
  EventTimeReader(std::string column, std::chrono::milliseconds delay, std::vector<SlotSpec> slots,
                  Program program, Slot time, bool follows_field)
      : column_(std::move(column)),
        delay_(delay),
        slots_(std::move(slots)),
        program_(std::move(program)),
        time_(time),
        follows_field_(follows_field) {}

  // The least and greatest time of a bundle that is not empty, without computing each row's. Empty if
  // that cannot be done, or if some row has none.
  std::optional<IntRange> QuickBounds(const Bundle& bundle, memory::Pool& pool) const;

  // Gets the times of `count` rows from `first_row` on. Those listed in `errors` are NULL.
  using Visitor = std::function<void(size_t first_row, size_t count, const Vector& times,
                                     const std::vector<RowErrors::Entry>& errors)>;
  void Read(const Bundle& bundle, memory::Pool& pool, const Visitor& visit) const;

  // The watermark of a producer whose greatest time so far is `time`.
  EventTime WatermarkAfter(EventTime time) const {
    return time == kBeforeTime ? time : time - delay_.count();
  }
  const std::string& column() const { return column_; }

 private:
  std::string column_;
  std::chrono::milliseconds delay_;
  std::vector<SlotSpec> slots_;
  Program program_;
  Slot time_;
  bool follows_field_;
};

}  // namespace penstock::engine
