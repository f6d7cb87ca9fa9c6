#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "engine/base/type.h"

// What tables, jobs and endpoints count. Any thread may add and read; adding is once a batch, never once a
// row.
namespace penstock {

class Counter {
 public:
  void Add(uint64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

struct DelayHistogram {
  static constexpr std::array kUpperBoundSeconds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                                    0.25,  0.5,    1.0,   2.5,  5.0,   10.0};
  void Observe(double seconds);

  std::array<Counter, kUpperBoundSeconds.size() + 1> buckets;  // Not cumulative; the last is unbounded.
  Counter sum_nanoseconds;
};

// How rows reached a table.
enum class Transport : uint8_t {
  kZmq,
  kZmqPull,
  kRdma,
  kHttp,
  kJob,        // An INSERT of this process.
  kIntake,     // A connector that acts as a producer of the table, such as that of MQTT.
  kConnector,  // A source of a job's own, such as a file.
};
inline constexpr size_t kTransportCount = 7;

// A row, or a whole message, that was not taken or was late, and why.
struct Rejection {
  static constexpr size_t kBriefTextBytes = 200;

  std::string source;  // A file's path, or the producer.
  uint64_t line = 0;   // From 1, within the file or message; a row's number if packed; 0 if unknown.
  std::string column;  // Empty if no one column is at fault.
  std::string cause;
  std::string text;  // The row as it came, or the start of that, where there is any.
  std::string table;
  std::string job;  // Unless it was lost to all that read its table.

  // With only the start of its text.
  Rejection Brief() const;

  // plugs.csv, line 7, column "watts": "x" is not a DOUBLE
  std::string ToString() const;
};

// About what it takes in memory.
inline size_t BytesOf(const Rejection& row) {
  return sizeof(row) + row.source.size() + row.column.size() + row.cause.size() + row.text.size();
}

// Counts such rows, and keeps the latest in brief, for inspection.
class RejectionLog {
 public:
  static constexpr size_t kKept = 100;

  // `examples` describe some or all of the `rows`.
  void Add(uint64_t rows, const std::vector<Rejection>& examples);
  uint64_t count() const { return count_.value(); }
  // Oldest first.
  std::vector<Rejection> Latest() const;

 private:
  Counter count_;
  mutable std::mutex mutex_;
  std::deque<Rejection> latest_;
};

struct TableCounters {
  std::array<Counter, kTransportCount> ingress_rows;  // By Transport: rows that were not rejected on arrival.
  RejectionLog rejected;
  RejectionLog jumps;  // Rows that were taken, though their times were far ahead of all before.
  Counter unread_rows;
  Counter backpressure_nanoseconds;
  std::atomic<EventTime> watermark = kBeforeTime;
};

// How an RDMA connection ended: by its producer's leaving or dying, by the timeout, or by a fault.
enum class Disconnect : uint8_t { kClosed, kSilent, kFailed };
inline constexpr size_t kDisconnectCount = 3;

// Of the RDMA endpoint. A plain value, of which the endpoint hands out copies.
struct RdmaStats {
  size_t connections = 0;
  size_t free_slots = 0;
  size_t granted_slots = 0;  // That a producer may write.
  size_t held_slots = 0;     // That jobs are reading.
  uint64_t bytes_in_place = 0;
  uint64_t bytes_copied = 0;
  std::array<uint64_t, kDisconnectCount> disconnects{};
};

// Of the placing of work on NUMA nodes. A plain value. With one node, nothing is counted.
struct PlacementStats {
  size_t nodes = 1;
  uint64_t local_bytes = 0;
  uint64_t remote_bytes = 0;
  double remote_ratio = 0;  // Over the last few seconds in which anything was read.
  uint64_t changes = 0;
  uint64_t stolen_tasks = 0;
};

// The rows of JobCounters, as a plain value.
struct RowTotals {
  uint64_t input = 0;
  uint64_t skipped = 0;
  uint64_t late = 0;
  uint64_t withheld = 0;
  uint64_t output = 0;
};

struct JobCounters {
  RowTotals totals() const;
  void Add(const RowTotals& rows);

  Counter input_rows;
  Counter skipped_rows;  // Rows that it could not compute. Their table counts them as rejected too.
  Counter late_rows;
  Counter withheld_rows;  // Rows of windows that had begun before the job did.
  Counter output_rows;
  DelayHistogram output_delay;
};

}  // namespace penstock
