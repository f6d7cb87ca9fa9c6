#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "server/state/job.h"

// What a running job is doing, in words. Any thread but the engine's may call these.
namespace penstock::server {

// What it waits for: "the window that ends at ..., which closes when ...", or "nothing: it is ...".
std::string DescribeWait(const Job& job, const JobInspection& found);
// Nothing if it has held up nobody, and nobody has held it up.
std::optional<std::string> DescribeBackPressure(const Job& job, const JobInspection& found);

// Makes the line that a terminal shows while a job runs. Used by one thread.
class StatusTeller {
 public:
  // Empty if the job has ended.
  std::string Tell(const Job& job);

 private:
  struct Sample {
    const Job* job = nullptr;
    Instant at;
    uint64_t rows = 0;
  };

  Sample last_;
  double rows_per_second_ = 0;
};

}  // namespace penstock::server
