#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/results/listener.h"
#include "server/state/catalog.h"
#include "server/state/job.h"

// The results of SHOW, DESCRIBE, EXPLAIN and a bare SET.
namespace penstock::server {

// A whole result, as a Listener takes it.
struct Listing {
  void SendTo(Listener& listener) const {
    listener.OnSchema(columns, false);
    listener.OnRows(rows);
  }

  std::vector<ResultColumn> columns;
  std::string rows;
};

Listing ListLines(const std::string& heading, const std::vector<std::string>& lines);
Listing ListSettings(const std::map<std::string, std::string>& settings);
Listing ListColumns(const Catalog::Entry& entry);
Listing ListJobs(const std::vector<JobPtr>& jobs);
Listing ListJobDetails(const Job& job);
// Throws Error if the job has not run since the daemon started.
Listing ListAnalysis(const Job& job);
// The last `count` of its results.
Listing ListLatestRows(const Job& job, size_t count);

}  // namespace penstock::server
