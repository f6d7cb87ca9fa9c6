#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/state/job.h"

// What a job is doing, and what it has lost, in words. Any thread but the engine's may call these.
namespace penstock::server {

// "RUNNING", "FINISHED", "STOPPED" or "FAILED".
std::string_view StateName(engine::JobState state);

// Where it is and what is wrong with it, and then the row itself.
std::string WithText(const Rejection& row);

// Lines about the rows that were late, withheld or rejected; none if there were none.
std::vector<std::string> DescribeLosses(const Job& job);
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
