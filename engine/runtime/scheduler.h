#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "engine/base/callback.h"
#include "engine/kernels/kernels.h"
#include "memory/controller.h"
#include "memory/tier.h"

namespace penstock::engine {

// A queue of tasks for each worker. A worker runs an urgent task if anyone has one, or else the most
// pressing of its own, or else the most pressing that it can steal, nearest worker first. Taking in more
// input is the least pressing of all. With nothing to find, it sleeps.
class Scheduler {
 public:
  // Gets the number of the worker that runs it. It must not throw, nor wait for another task.
  using Work = Callback<void(size_t worker)>;

  // Spreads the workers over `cpus`, and keeps each on the NUMA node of its own.
  Scheduler(size_t workers, std::span<const int> cpus, Simd simd);
  // Runs what is queued, and whatever that queues, then joins.
  ~Scheduler();

  // From any thread. A worker's tasks go to its own queue, where their data is likely to be in cache.
  void Submit(memory::Impact impact, Work work);
  // For a task whose data is in that worker's cache.
  void SubmitTo(size_t owner, memory::Impact impact, Work work);
  // For a task that reads or decodes input.
  void SubmitIngress(Work work);
  // Holds for the tasks that have yet to start, until the next call or the destructor. From any thread.
  void Throttle(memory::Throttle throttle);
  // Within a task.
  static size_t CurrentWorker();

 private:
  // A level is an impact, or this.
  static constexpr size_t kIngressLevel = memory::kImpactCount;
  static constexpr size_t kLevelCount = kIngressLevel + 1;

  struct alignas(64) Worker {
    std::mutex mutex;
    std::array<std::deque<Work>, kLevelCount> queues;
    std::array<std::atomic<size_t>, kLevelCount> lengths{};  // So that thieves can look without locking.
    std::atomic<size_t> levels_allowed = kLevelCount;
    std::vector<size_t> search_order;  // Itself, its node, then the rest.
    std::vector<int> cpus;
    size_t turn = 0;  // Its own.
  };

  void Serve(size_t worker);
  Work Find(size_t worker);
  size_t NearestQueue();
  void Put(size_t owner, size_t level, Work work);
  Work Take(size_t owner, size_t level);
  void StopAndJoin();

  std::vector<Worker> workers_;
  std::atomic<size_t> next_outside_ = 0;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;
  std::atomic<size_t> sleepers_ = 0;
  std::atomic<bool> some_throttled_ = false;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace penstock::engine
