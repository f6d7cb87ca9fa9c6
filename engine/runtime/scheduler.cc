#include "engine/runtime/scheduler.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <string>

#include "engine/kernels/vectorised.h"
#include "memory/topology.h"

namespace penstock::engine {
namespace {

thread_local const Scheduler* current_scheduler = nullptr;
thread_local size_t current_worker = 0;

}  // namespace

Scheduler::Scheduler(size_t workers, std::span<const int> cpus, Simd simd) : workers_(workers) {
  std::vector<int> cpu_nodes(cpus.size());
  std::transform(cpus.begin(), cpus.end(), cpu_nodes.begin(), memory::NodeOfCpu);
  const auto node_of = [&](size_t worker) { return cpu_nodes[worker * cpus.size() / workers]; };
  for (size_t w = 0; w < workers; ++w) {
    std::vector<size_t>& order = workers_[w].search_order;
    for (size_t i = 0; i < workers; ++i) order.push_back((w + i) % workers);
    std::stable_partition(order.begin(), order.end(),
                          [&](size_t other) { return node_of(other) == node_of(w); });
    for (size_t c = 0; c < cpus.size(); ++c) {
      if (cpu_nodes[c] == node_of(w)) workers_[w].cpus.push_back(cpus[c]);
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
  {
    const std::lock_guard lock(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

size_t Scheduler::CurrentWorker() { return current_worker; }

size_t Scheduler::NearestQueue() {
  return current_scheduler == this ? current_worker : next_outside_++ % workers_.size();
}

void Scheduler::Submit(memory::Impact impact, Work work) {
  SubmitTo(NearestQueue(), impact, std::move(work));
}

void Scheduler::SubmitTo(size_t owner, memory::Impact impact, Work work) {
  Put(owner, static_cast<size_t>(impact), std::move(work));
}

void Scheduler::SubmitIngress(Work work) { Put(NearestQueue(), kIngressLevel, std::move(work)); }

void Scheduler::Throttle(memory::Throttle throttle) {
  const size_t count = workers_.size();
  const size_t on_dram = std::clamp<size_t>(throttle.dram_workers, 1, count);
  const std::lock_guard lock(sleep_mutex_);
  some_throttled_ = on_dram < count;
  for (size_t w = 0; w < count; ++w) {
    // Spread evenly, so that every node keeps some.
    const bool only_urgent = w * on_dram % count >= on_dram;
    workers_[w].levels_allowed = only_urgent ? 1 : throttle.ingress_paused ? kIngressLevel : kLevelCount;
  }
  wake_.notify_all();
}

void Scheduler::Put(size_t owner, size_t level, Work work) {
  Worker& worker = workers_[owner];
  {
    const std::lock_guard lock(worker.mutex);
    worker.queues[level].push_back(std::move(work));
    ++worker.lengths[level];
  }
  // A worker counts itself as asleep before its last look, so it either sees this task or is seen here.
  if (sleepers_ == 0) return;
  {
    const std::lock_guard lock(sleep_mutex_);
  }
  // A worker that is held back may be unable to take it.
  some_throttled_ ? wake_.notify_all() : wake_.notify_one();
}

Scheduler::Work Scheduler::Take(size_t owner, size_t level) {
  Worker& worker = workers_[owner];
  if (worker.lengths[level] == 0) return {};
  const std::lock_guard lock(worker.mutex);
  if (worker.queues[level].empty()) return {};
  // Oldest first, for thieves too: results leave in order, so the oldest task holds up the rest.
  Work work = std::move(worker.queues[level].front());
  worker.queues[level].pop_front();
  --worker.lengths[level];
  return work;
}

Scheduler::Work Scheduler::Find(size_t worker) {
  const auto take_first = [&](std::span<const size_t> owners, size_t first_level, size_t end_level) {
    for (size_t level = first_level; level < end_level; ++level) {
      for (const size_t owner : owners) {
        if (Work work = Take(owner, level)) return work;
      }
    }
    return Work();
  };
  const std::span<const size_t> everyone = workers_[worker].search_order;
  const size_t levels = workers_[worker].levels_allowed;
  if (Work work = take_first(everyone, 0, 1)) return work;
  if (some_throttled_) {
    // The tasks of workers that are held back must not wait until this one has none.
    const size_t turn = workers_[worker].turn++ % everyone.size();
    if (Work work = take_first(everyone.subspan(turn), 1, levels)) return work;
  } else if (Work work = take_first(everyone.first(1), 1, levels)) {
    return work;
  }
  return take_first(everyone, 1, levels);
}

void Scheduler::Serve(size_t worker) {
  current_scheduler = this;
  current_worker = worker;
  pthread_setname_np(pthread_self(), ("worker-" + std::to_string(worker)).c_str());
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const int cpu : workers_[worker].cpus) CPU_SET(cpu, &cpus);
  pthread_setaffinity_np(pthread_self(), sizeof(cpus), &cpus);
  // A worker that is woken from a strand must not take that strand's CPU, which would stall them all.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);

  while (true) {
    Work work = Find(worker);
    if (!work) {
      std::unique_lock lock(sleep_mutex_);
      ++sleepers_;
      wake_.wait(lock, [&] {
        work = Find(worker);
        return work || stopping_;
      });
      --sleepers_;
      if (!work) return;
    }
    work(worker);
  }
}

}  // namespace penstock::engine
