#pragma once

#include <mutex>
#include <utility>

#include "engine/base/counters.h"
#include "engine/pipeline/latest_rows.h"

namespace penstock::engine {

// The last rows that a job has passed on, or found late. Thread-safe, and it may outlive the job.
class JobSamples {
 public:
  explicit JobSamples(bool keeps_results) : keeps_results_(keeps_results) {}

  bool keeps_results() const { return keeps_results_; }
  void AddResults(LatestRows rows) {
    const std::lock_guard lock(mutex_);
    results_.Append(std::move(rows));
  }
  LatestRows Results() const {
    const std::lock_guard lock(mutex_);
    return results_;
  }

  RejectionLog late;

 private:
  const bool keeps_results_;
  mutable std::mutex mutex_;
  LatestRows results_;
};

}  // namespace penstock::engine
