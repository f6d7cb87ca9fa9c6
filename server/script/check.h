#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "dsl/ast.h"
#include "server/script/listings.h"
#include "server/script/planned_job.h"
#include "server/script/set_options.h"
#include "server/state/instance.h"

// The dry run of a script. It decides everything, so that carrying the script out can fail only
// through the world outside.
namespace penstock::server {

// What lasts for one script, or for one shell.
struct SessionState {
  Catalog temporary;  // Its names hide those of the instance.
  SetOptions options;
  std::set<std::string> names_used;  // The values of 'pipeline.name' under which it has started a job.
};

namespace step {

struct PutEntry {
  std::string name;
  Catalog::Entry entry;  // Empty for DROP.
  bool temporary = false;
};

struct SetOption {
  std::string key;
  std::optional<std::string> value;  // Empty for RESET.
};

struct ResetOptions {};

// One job, or those of a statement set.
struct StartJobs {
  DefinitionPtr statement;
  std::vector<PlannedJob> jobs;
  bool analyses = false;  // It is a query whose rows give way to EXPLAIN ANALYZE's.
};

struct Notice {
  std::string text;
};

// What these say of jobs is known only when their turn comes.
struct ShowJobs {};
struct AnalyseJob {
  dsl::Name job;
};
using DescribeJob = dsl::DescribeJob;
using StopJob = dsl::StopJob;

}  // namespace step

struct Step {
  using Action =
      std::variant<step::PutEntry, step::SetOption, step::ResetOptions, step::StartJobs, step::Notice,
                   step::ShowJobs, step::AnalyseJob, step::DescribeJob, step::StopJob, Listing>;

  size_t statement;  // The index of the one that it comes from.
  Action action;
};

// The steps that carry out `statements` from the `first` on, which hold for as long as no other
// script has had a turn. Call it during a turn. It changes nothing, and throws Error, with a position,
// at the first mistake.
std::vector<Step> CheckScript(std::span<const dsl::Statement> statements, size_t first, Instance& instance,
                              const SessionState& session);

// The exception being handled, placed at `position` unless it has a place of its own.
Error CurrentErrorAt(const dsl::Position& position);

}  // namespace penstock::server
