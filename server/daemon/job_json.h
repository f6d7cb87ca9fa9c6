#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "server/state/job.h"

// The bodies of the replies under /v1/jobs, and of those that list bad rows: see docs/operating.md.
namespace penstock::server {

std::string JobsJson(const std::vector<JobPtr>& jobs);
std::string JobJson(const Job& job);
std::string LatestRowsJson(const Job& job, size_t count);
std::string LateRowsJson(const Job& job);

// An array. With `placed`, each names its table and its source.
std::string RejectionsJson(const std::vector<Rejection>& rejections, bool placed);

}  // namespace penstock::server
