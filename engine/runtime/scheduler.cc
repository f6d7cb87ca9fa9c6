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
  {
    const std::lock_guard lock(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

size_t Scheduler::CurrentWorker() { return current_worker; }

void Scheduler::Submit(memory::Impact impact, Work work) {
  SubmitTo(current_scheduler == this ? current_worker : next_outside_++ % workers_.size(), impact,
           std::move(work));
}

void Scheduler::SubmitTo(size_t owner, memory::Impact impact, Work work) {
  const auto level = static_cast<size_t>(impact);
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
  wake_.notify_one();
}

Scheduler::Work Scheduler::Take(size_t owner, memory::Impact impact) {
  const auto level = static_cast<size_t>(impact);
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
  using enum memory::Impact;
  const std::span<const size_t> everyone = workers_[worker].search_order;
  const std::pair<std::span<const size_t>, memory::Impact> searches[] = {{everyone, kUrgent},
                                                                         {everyone.first(1), kHigh},
                                                                         {everyone.first(1), kLow},
                                                                         {everyone, kHigh},
                                                                         {everyone, kLow}};
  for (const auto& [owners, impact] : searches) {
    for (const size_t owner : owners) {
      if (Work work = Take(owner, impact)) return work;
    }
  }
  return {};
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
