#include "engine/runtime/scheduler.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <string>

#include "engine/kernels/vectorised.h"
#include "engine/pipeline/stage.h"

namespace penstock::engine {
namespace {

thread_local const Scheduler* current_scheduler = nullptr;
thread_local size_t current_worker = 0;

}  // namespace

Scheduler::Scheduler(size_t workers, const memory::NodeMap& nodes, Simd simd,
                     std::chrono::nanoseconds patience)
    : map_(nodes), patience_(patience), workers_(workers), nodes_(nodes.size()) {
  std::vector<size_t> node_of_each_cpu;
  for (size_t node = 0; node < nodes.size(); ++node)
    node_of_each_cpu.insert(node_of_each_cpu.end(), nodes[node].cpus.size(), node);
  for (size_t w = 0; w < workers; ++w) {
    workers_[w].node = node_of_each_cpu[w * node_of_each_cpu.size() / workers];
    nodes_[workers_[w].node].workers.push_back(w);
  }
  for (size_t w = 0; w < workers; ++w) {
    for (const size_t node : nodes.ByDistanceFrom(workers_[w].node)) {
      // A node's workers have consecutive numbers, so on its own node this starts at itself.
      const std::vector<size_t>& its = nodes_[node].workers;
      const size_t first = w - nodes_[workers_[w].node].workers.front();
      for (size_t i = 0; i < its.size(); ++i)
        workers_[w].search_order.push_back(its[(first + i) % its.size()]);
    }
  }
  try {
    for (size_t w = 0; w < workers; ++w) {
      threads_.emplace_back([this, w, simd] {
        thread_simd = simd;
        Serve(w);
      });
    }
  } catch (...) {
    StopAndJoin();
    throw;
  }
}

Scheduler::~Scheduler() { StopAndJoin(); }

void Scheduler::StopAndJoin() {
  Throttle({workers_.size()});
  stopping_ = true;
  WakeAll();
  for (std::thread& thread : threads_) thread.join();
}

size_t Scheduler::CurrentWorker() { return current_worker; }

void Scheduler::Submit(memory::Impact impact, Work work, const Where& where) {
  Put(static_cast<size_t>(impact), std::move(work), where);
}

void Scheduler::SubmitIngress(Work work, const Where& where) { Put(kIngressLevel, std::move(work), where); }

void Scheduler::Throttle(memory::Throttle throttle) {
  const size_t count = workers_.size();
  const size_t on_dram = std::clamp<size_t>(throttle.dram_workers, 1, count);
  some_throttled_ = on_dram < count;
  for (size_t w = 0; w < count; ++w) {
    // Spread evenly, so that every node keeps some.
    const bool only_urgent = w * on_dram % count >= on_dram;
    workers_[w].levels_allowed = only_urgent ? 1 : throttle.ingress_paused ? kIngressLevel : kLevelCount;
  }
  WakeAll();
}

void Scheduler::Put(size_t level, Work work, const Where& where) {
  std::optional<size_t> owner = where.worker;
  const bool is_placed = where.stage != nullptr && where.stage->is_placed();
  if (!owner && is_placed) owner = where.stage->NextWorker(where.node);
  if (!owner) owner = current_scheduler == this ? current_worker : next_outside_++ % workers_.size();
  Worker& worker = workers_[*owner];
  {
    const std::lock_guard lock(worker.mutex);
    worker.queues[level].push_back({std::move(work), is_placed});
    ++worker.lengths[level];
  }
  // A worker that is held back may be unable to take it.
  if (some_throttled_) return WakeAll();
  WakeNear(worker.node, is_placed && !IsOverloaded(nodes_[worker.node]));
}

// A worker counts itself as asleep before its last look, so it either sees a new task or is seen here.
void Scheduler::WakeNear(size_t node, bool only_to_watch) {
  for (const size_t near : map_.ByDistanceFrom(node)) {
    if (near != node && only_to_watch && watchers_ != 0) return;
    if (nodes_[near].sleepers == 0) continue;
    {
      const std::lock_guard lock(nodes_[near].sleep_mutex);
    }
    return nodes_[near].wake.notify_one();
  }
}

void Scheduler::WakeAll() {
  for (Node& node : nodes_) {
    if (node.sleepers == 0) continue;
    {
      const std::lock_guard lock(node.sleep_mutex);
    }
    node.wake.notify_all();
  }
}

Scheduler::Work Scheduler::Take(size_t owner, size_t level, bool may_be_placed) {
  Worker& worker = workers_[owner];
  if (worker.lengths[level] == 0) return {};
  const std::lock_guard lock(worker.mutex);
  // The throttle may have come since the taker began to look, and before this task did.
  if (level >= workers_[current_worker].levels_allowed) return {};
  std::deque<Queued>& queue = worker.queues[level];
  if (queue.empty() || (queue.front().is_placed && !may_be_placed)) return {};
  // Oldest first, for thieves too: results leave in order, so the oldest task holds up the rest.
  Queued taken = std::move(queue.front());
  queue.pop_front();
  --worker.lengths[level];
  if (taken.is_placed && worker.node != workers_[current_worker].node) stolen_tasks_.Add(1);
  return std::move(taken.work);
}

Scheduler::Work Scheduler::Find(size_t worker) {
  Worker& self = workers_[worker];
  const auto take_first = [&](std::span<const size_t> owners, size_t first_level, size_t end_level) {
    for (size_t level = first_level; level < end_level; ++level) {
      for (const size_t owner : owners) {
        if (Work work = Take(owner, level, true)) return work;
      }
    }
    return Work();
  };
  const std::span<const size_t> everyone = self.search_order;
  const std::span<const size_t> near = everyone.first(nodes_[self.node].workers.size());
  const size_t levels = self.levels_allowed;
  if (Work work = take_first(near, 0, 1)) return work;
  if (Work work = Steal(worker, 1, &Node::caught_up_at)) return work;
  if (some_throttled_) {
    // The tasks of workers that are held back, on whichever node, must not wait until this one has none.
    const size_t turn = self.turn++ % everyone.size();
    if (Work work = take_first(everyone.subspan(turn), 1, levels)) return work;
  } else if (Work work = take_first(near.first(1), 1, levels)) {
    return work;
  }
  if (Work work = take_first(near, 1, levels)) return work;
  return Steal(worker, levels, &Node::rested_at);
}

// From other nodes, when its own has nothing of the first so many levels. `since` is where nodes note that.
Scheduler::Work Scheduler::Steal(size_t worker, size_t levels, std::atomic<Instant> Node::* since) {
  if (nodes_.size() == 1) return {};
  const size_t home = workers_[worker].node;
  nodes_[home].*since = std::chrono::steady_clock::now();
  for (const size_t other : std::span(map_.ByDistanceFrom(home)).subspan(1)) {
    const Node& node = nodes_[other];
    for (size_t level = 0; level < levels; ++level) {
      for (const size_t owner : node.workers) {
        if (workers_[owner].lengths[level] == 0) continue;
        // A node may have only workers that are held back.
        if (Work work = Take(owner, level, some_throttled_ || stopping_ || HasBeenBusy(node, node.*since)))
          return work;
      }
    }
  }
  return {};
}

bool Scheduler::HasBeenBusy(const Node& node, const std::atomic<Instant>& since) const {
  return node.sleepers == 0 && std::chrono::steady_clock::now() - since.load() >= patience_;
}

bool Scheduler::AreTasksWaiting(size_t worker) const {
  const size_t levels = workers_[worker].levels_allowed;
  return std::ranges::any_of(workers_, [&](const Worker& other) {
    return std::ranges::any_of(std::span(other.lengths).first(levels),
                               [](const std::atomic<size_t>& length) { return length != 0; });
  });
}

// Until it finds a task, or there will be no more.
Scheduler::Work Scheduler::Sleep(size_t worker) {
  constexpr std::chrono::nanoseconds kShortestWatch = std::chrono::microseconds(100);
  const bool is_alone = nodes_.size() == 1;
  Node& node = nodes_[workers_[worker].node];
  std::unique_lock lock(node.sleep_mutex);
  ++node.sleepers;
  Work work;
  while (true) {
    const bool is_last_look = stopping_;
    work = Find(worker);
    if (work || is_last_look) break;
    if (is_alone || !AreTasksWaiting(worker)) {
      node.wake.wait(lock);
    } else {
      ++watchers_;
      node.wake.wait_for(lock, std::max(patience_ / 2, kShortestWatch));
      --watchers_;
    }
  }
  if (!is_alone) node.rested_at = node.caught_up_at = std::chrono::steady_clock::now();
  --node.sleepers;
  lock.unlock();
  // Tasks that came while it counted as asleep, or as watching, may have woken no one else.
  if (!is_alone && AreTasksWaiting(worker)) WakeNear(workers_[worker].node, true);
  return work;
}

void Scheduler::Serve(size_t worker) {
  current_scheduler = this;
  current_worker = worker;
  pthread_setname_np(pthread_self(), ("worker-" + std::to_string(worker)).c_str());
  // Within its node the kernel may move it, as it must to make way for the threads of the endpoints.
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const int cpu : map_[workers_[worker].node].cpus) CPU_SET(cpu, &cpus);
  pthread_setaffinity_np(pthread_self(), sizeof(cpus), &cpus);
  // A worker that is woken from a strand must not take that strand's CPU, which would stall them all.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);

  while (true) {
    Work work = Find(worker);
    if (!work) work = Sleep(worker);
    if (!work) return;
    work(worker);
  }
}

}  // namespace penstock::engine
