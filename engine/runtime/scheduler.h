#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "engine/base/callback.h"
#include "engine/base/clock.h"
#include "engine/base/counters.h"
#include "engine/kernels/kernels.h"
#include "memory/controller.h"
#include "memory/node_map.h"
#include "memory/tier.h"

namespace penstock::engine {

class Stage;

// A queue of tasks for each worker. A worker runs an urgent task if anyone has one, or else the most
// pressing of its own, or else the most pressing that it can steal on its node, and then on the others,
// nearest first. Taking in more input is the least pressing of all. With nothing to find, it sleeps.
//
// The task of a placed stage leaves its node only as a last resort: for a worker that has nothing else,
// once the node's own have been without rest for a while; or, if it is urgent, once they have been behind
// with those for as long.
class Scheduler {
 public:
  // Gets the number of the worker that runs it. It must not throw, nor wait for another task.
  using Work = Callback<void(size_t worker)>;

  // What is known of where a task should run. With nothing, a worker's tasks go to its own queue.
  struct Where {
    Stage* stage;
    int node = memory::kAnyNode;   // That has its data.
    std::optional<size_t> worker;  // That has its data in cache, which settles it.
  };

  // Spreads the workers over the nodes by their CPUs, and pins each to its node's. `patience` is that while.
  Scheduler(size_t workers, const memory::NodeMap& nodes, Simd simd, std::chrono::nanoseconds patience);
  // Runs what is queued, and whatever that queues, then joins.
  ~Scheduler();

  // All from any thread.
  void Submit(memory::Impact impact, Work work, const Where& where = {nullptr, memory::kAnyNode, {}});
  // For a task that reads or decodes input.
  void SubmitIngress(Work work, const Where& where = {nullptr, memory::kAnyNode, {}});
  // Holds for the tasks that have yet to start, until the next call or the destructor.
  void Throttle(memory::Throttle throttle);

  // It may have none.
  const std::vector<size_t>& WorkersOf(size_t node) const { return nodes_[node].workers; }
  // Of placed stages, that ran on another node.
  uint64_t stolen_tasks() const { return stolen_tasks_.value(); }
  // Within a task.
  static size_t CurrentWorker();

 private:
  // A level is an impact, or this.
  static constexpr size_t kIngressLevel = memory::kImpactCount;
  static constexpr size_t kLevelCount = kIngressLevel + 1;

  struct Queued {
    Work work;
    bool is_placed = false;
  };
  struct alignas(64) Worker {
    std::mutex mutex;
    std::array<std::deque<Queued>, kLevelCount> queues;
    std::array<std::atomic<size_t>, kLevelCount> lengths{};  // So that thieves can look without locking.
    std::atomic<size_t> levels_allowed = kLevelCount;
    size_t node = 0;
    std::vector<size_t> search_order;  // Itself, its node, then the rest by distance.
    size_t turn = 0;                   // Its own.
  };
  struct alignas(64) Node {
    std::vector<size_t> workers;
    std::mutex sleep_mutex;
    std::condition_variable wake;
    std::atomic<size_t> sleepers = 0;
    // When one of its workers last had nothing of the node's to do.
    std::atomic<Instant> rested_at = std::chrono::steady_clock::now();
    std::atomic<Instant> caught_up_at = rested_at.load();  // Or nothing urgent.
  };

  void Serve(size_t worker);
  Work Find(size_t worker);
  Work Steal(size_t worker, size_t levels, std::atomic<Instant> Node::* since);
  Work Sleep(size_t worker);
  bool HasBeenBusy(const Node& node, const std::atomic<Instant>& since) const;
  bool IsOverloaded(const Node& node) const { return HasBeenBusy(node, node.rested_at); }
  bool AreTasksWaiting(size_t worker) const;
  void Put(size_t level, Work work, const Where& where);
  Work Take(size_t owner, size_t level, bool may_be_placed);
  void WakeNear(size_t node, bool only_to_watch);
  void WakeAll();
  void StopAndJoin();

  const memory::NodeMap& map_;
  const std::chrono::nanoseconds patience_;
  std::vector<Worker> workers_;
  std::vector<Node> nodes_;
  std::atomic<size_t> next_outside_ = 0;
  std::atomic<size_t> watchers_ = 0;  // Sleepers that will wake by themselves, to see if a node needs help.
  std::atomic<bool> some_throttled_ = false;
  std::atomic<bool> stopping_ = false;
  Counter stolen_tasks_;
  std::vector<std::thread> threads_;
};

}  // namespace penstock::engine
