#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "engine/base/callback.h"
#include "engine/base/clock.h"
#include "engine/base/disk.h"
#include "ingress/storage/log_records.h"
#include "ingress/storage/stored_file.h"

namespace penstock::storage {

class TableLog;

// The one thread that writes the logs of a data folder. It takes all that has queued up as a group, syncs
// each log once, and then calls back in the order of queueing, which is therefore the order in which jobs
// see the turns of different tables, and which the stamps record. While the disk fails it complains, keeps
// the group and tries again. Thread-safe.
class LogWriter {
 public:
  struct Entry {
    std::shared_ptr<TableLog> log;  // Null if there is nothing to write.
    Record record;                  // But for a turn's stamp, and where its rows lie.
    RawRowsPtr rows;
    bool keeps_rows = true;
    Callback<void()> when_on_disk;
  };

  explicit LogWriter(Disk& disk, const Clock& clock = Clock::System());
  ~LogWriter() { Close(); }

  Disk& disk() const { return disk_; }

  void Queue(Entry entry);
  // For a log that has just been opened, with the stamp of its last turn.
  void Enrol(const std::shared_ptr<TableLog>& log, uint64_t stamp);
  // Once every job holds its place: from now on, segments that nothing needs are removed.
  void StartTidying();
  // Changes the room that rows must leave on the disk, without which no checkpoint could free a log.
  void AdjustHeadroom(int64_t bytes) { headroom_bytes_ += bytes; }
  // Writes what is queued unless the disk fails, and drops that and all later entries without a call.
  void Close();

 private:
  uint64_t Microseconds() const;
  void Run();
  // Those that it has written no longer have a log, even if it throws.
  void Write(std::span<Entry> entries);
  // These are false if it is closing.
  bool Commit(std::span<Entry> group);
  bool Pause();
  void TidyIfDue();

  Disk& disk_;
  const Clock& clock_;
  std::atomic<int64_t> headroom_bytes_ = int64_t{256} << 10;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Entry> queue_;
  std::vector<std::weak_ptr<TableLog>> logs_;
  uint64_t stamp_ = 0;
  bool tidying_ = false;
  bool closing_ = false;

  // The thread's own.
  Staging staging_;
  Instant tidy_at_;
  std::thread thread_;
};

}  // namespace penstock::storage
