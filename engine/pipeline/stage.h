#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/clock.h"
#include "engine/base/counters.h"
#include "engine/primitives/reads.h"
#include "memory/pool.h"

namespace penstock::engine {

class Stage;
class Stages;
// Null on a machine with one NUMA node, where nothing is measured or placed.
using StagePtr = std::shared_ptr<Stage>;

// Work that is placed as one: decoding a table together with the pipelines that start at it, since those find
// its bundles in cache; or a pipeline that starts at an operator's state. It counts what its tasks do, and
// says which workers should get them. Thread-safe. No call may outlast the engine, though the object may.
class Stage {
 public:
  struct Share {
    size_t worker;
    int node;

    bool operator==(const Share&) const = default;
  };
  struct Totals {
    uint64_t rows = 0;  // That it has decoded, or has read from state.
    std::chrono::nanoseconds time{};
    uint64_t touched_bytes = 0;  // In DRAM.
    uint64_t read_bytes = 0;
    uint64_t local_bytes = 0;  // See Reads.
    uint64_t remote_bytes = 0;
    std::vector<uint64_t> arrived_bytes;  // By node: input that was there before a worker was chosen for it.
  };

  Stage(Stages& all, std::vector<StagePtr> producers);

  const std::vector<StagePtr>& producers() const { return producers_; }

  // For the tasks that are submitted from now on. With none, any worker will do.
  void Place(std::vector<Share> shares);
  std::vector<Share> shares() const;
  bool is_placed() const { return is_placed_; }
  // The shares take turns, but one on `node` may go a little ahead of its turn.
  std::optional<size_t> NextWorker(int node);
  // Where to put input that is yet to be read in.
  int NextNode();

  void CountArrival(int node, size_t bytes);
  Totals totals() const;
  // For EXPLAIN ANALYZE.
  std::string Describe() const;

 private:
  friend class StageTask;

  Stages& all_;
  const std::vector<StagePtr> producers_;
  mutable std::mutex mutex_;
  std::vector<Share> shares_;
  std::atomic<bool> is_placed_ = false;
  std::vector<uint64_t> turns_;  // By share.
  size_t input_turn_ = 0;
  Totals totals_;
};

// Charges a stage, if there is one, with what this thread does while it lives.
class StageTask {
 public:
  explicit StageTask(Stage* stage);
  StageTask(const StageTask&) = delete;
  ~StageTask();

  Reads reads;

 private:
  Stage* const stage_;
  Instant start_;
  uint64_t touched_before_ = 0;
};

// The stages of an engine. Thread-safe.
class Stages {
 public:
  explicit Stages(memory::Pool& pool) : pool_(pool) {}

  // Null producers are left out.
  StagePtr Create(std::vector<StagePtr> producers = {});
  // Those that are still held, each after its producers.
  std::vector<StagePtr> All();

  // Of all that there have been.
  uint64_t local_bytes() const { return local_bytes_.value(); }
  uint64_t remote_bytes() const { return remote_bytes_.value(); }

 private:
  friend class Stage;
  friend class StageTask;

  memory::Pool& pool_;
  Counter local_bytes_;
  Counter remote_bytes_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Stage>> stages_;
};

}  // namespace penstock::engine
