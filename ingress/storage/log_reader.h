#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "ingress/storage/table_log.h"

namespace penstock::storage {

// A turn that has been found in a log. Any thread may read its rows, also once the segment has been removed.
struct StoredTurn {
  // Into pooled memory. Throws Damage, Error or memory::OutOfMemory.
  RawRows ReadRows(memory::Pool& pool) const;

  TurnRecord record;
  std::shared_ptr<const FrameFile> file;
  Extent rows;
};

// Goes through a log's turns, which the caller has pinned. Used by one thread at a time. It throws Damage,
// or Error if they cannot be read.
class LogReader {
 public:
  LogReader(std::shared_ptr<const TableLog> log, uint64_t turns_before)
      : log_(std::move(log)), turns_(turns_before) {}

  // Those that are behind it.
  uint64_t turns() const { return turns_; }
  // There must be another on disk.
  StoredTurn Next();

 private:
  const std::shared_ptr<const TableLog> log_;
  uint64_t turns_;
  uint64_t segment_number_ = 0;
  std::shared_ptr<const FrameFile> file_;
  uint64_t offset_ = 0;
};

// The position before the first turn that reaches `is_reached`, which must hold for all later ones too. It
// gets a turn's stamp and the position after it. The caller has pinned the whole log.
engine::FeedPosition FindStart(const std::shared_ptr<const TableLog>& log,
                               const std::function<bool(const SegmentStart&)>& is_reached);

}  // namespace penstock::storage
