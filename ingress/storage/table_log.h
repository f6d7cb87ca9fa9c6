#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/runtime/journal.h"
#include "ingress/storage/log_writer.h"

namespace penstock::storage {

struct LogConfig {
  std::filesystem::path folder;  // It must be there by the first append.
  std::optional<std::chrono::milliseconds> retention;
  uint64_t segment_bytes = uint64_t{64} << 20;
};

// The turns of one table that producers feed, in numbered segment files. Each starts with all that the table
// then knew of its producers and sessions, so recovery reads only the last, and an older one is removed once
// no pin and no retention needs it. Thread-safe.
class TableLog final : public engine::Journal, public std::enable_shared_from_this<TableLog> {
 public:
  struct Segment {
    uint64_t number = 0;
    SegmentStart start;
    uint64_t bytes = 0;
  };

  // Keeps the turns after its place from being removed, for as long as it lives. It starts before them all.
  struct Pin {
    std::atomic<uint64_t> turns = 0;
    // Its job does not subscribe, but is going to read the turns that come meanwhile.
    std::atomic<bool> awaits_rows = false;

    // The log's own: what it has written since it last saw `turns` move.
    uint64_t seen_turns = 0;
    uint64_t bytes_since = 0;
  };

  struct Recovered {
    engine::FeedState feed;
    std::map<uint64_t, SavedSession> sessions;
    std::map<uint64_t, std::string> unfinished_rows;  // By session.
    std::optional<std::string> notice;                // If a torn tail was cut off.
  };

  // Reads what the folder holds, if it is there. Throws Damage, or Error if it cannot be read.
  static std::shared_ptr<TableLog> Open(std::shared_ptr<LogWriter> writer, LogConfig config);
  TableLog(std::shared_ptr<LogWriter> writer, LogConfig config)
      : writer_(std::move(writer)), config_(std::move(config)) {}

  const LogConfig& config() const { return config_; }
  Disk& disk() const { return writer_->disk(); }
  // As Open found it. Its parts may be moved out, before other threads come.
  Recovered& recovered() { return recovered_; }

  void Append(engine::Turn turn, Callback<void()> when_on_disk) override;
  void AfterAppended(Callback<void()> action) override;
  bool IsRetaining() const override;
  // In order with the turns. `when_on_disk` is optional.
  void SaveSession(SessionRecord record, Callback<void()> when_on_disk = {});
  // The table is gone, and so may its folder be: nothing more is written.
  void Drop() { dropped_ = true; }
  bool is_dropped() const { return dropped_; }

  std::shared_ptr<Pin> MakePin();
  // After the last turn that is on disk.
  engine::FeedPosition end() const;
  // False if that many turns are not on disk after `timeout`.
  bool AwaitTurns(uint64_t turns, std::chrono::milliseconds timeout) const;
  uint64_t bytes() const;
  // How many hold the turns after so many.
  size_t SegmentsAfter(uint64_t turns) const;
  // The last one whose start passes the test, or else the first, if there is any.
  std::optional<Segment> FindSegment(const std::function<bool(const SegmentStart&)>& is_early_enough) const;
  std::filesystem::path PathOf(uint64_t segment_number) const;

 private:
  friend class LogWriter;

  void Recover();
  void RecoverLastSegment();
  // An empty file names the newest segment, whose loss nothing else would show.
  std::filesystem::path MarkOf(uint64_t segment_number) const;
  void MoveMark(uint64_t from, uint64_t to) const;

  // These are for the writer's thread. If Write throws, it has changed nothing, and can be called again.
  void Write(std::span<LogWriter::Entry* const> entries, uint64_t headroom_bytes, Staging& staging);
  // Notes `bytes` more, and returns those since each running job's checkpoint, by which its next may grow.
  uint64_t CountUncheckpointed(uint64_t bytes);
  void Tidy(uint64_t now_stamp);
  // Whether all before `point` can go. It needs the mutex.
  bool IsSpent(const SegmentStart& point, uint64_t now_stamp);
  uint64_t RetentionMicroseconds() const;
  void RemoveSpentSegments(uint64_t now_stamp);
  bool MayRoll() const;
  void Roll();
  void Seal();
  void Publish();

  const std::shared_ptr<LogWriter> writer_;
  const LogConfig config_;
  Recovered recovered_;
  std::atomic<bool> dropped_ = false;

  mutable std::mutex mutex_;
  mutable std::condition_variable grown_;
  std::deque<Segment> segments_;  // Only the writer's thread changes it, and so reads it unlocked.
  engine::FeedPosition synced_;
  std::vector<std::weak_ptr<Pin>> pins_;

  // The writer's thread's.
  std::optional<StoredFile> file_;  // Of the last segment. Empty if a new one must be started.
  uint64_t good_bytes_ = 0;
  uint64_t synced_bytes_ = 0;
  uint64_t head_bytes_ = 0;
  uint64_t first_stamp_ = 0;  // Of its turns, or 0.
  bool has_torn_tail_ = false;
  bool is_within_message_ = false;
  SegmentStart end_;
  TableState state_;
};

}  // namespace penstock::storage
