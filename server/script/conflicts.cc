#include "server/script/conflicts.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace penstock::server {
namespace {

namespace fs = std::filesystem;

void CheckFiles(const JobOutline& outline, bool overwrite, std::span<const JobOutline* const> running) {
  const std::string file = "the file of table " + Quoted(outline.target->name());
  if (Overlap(outline.reads, outline.writes))
    throw Error("the job would write " + file + " while it reads it", "write to another path");
  for (const JobOutline* other : running) {
    const std::string hint = StopHint(other->name) + ", or write to another path";
    if (Overlap(other->writes, outline.writes))
      throw Error(fmt::format("job {} already writes {}", Quoted(other->name), file), hint);
    if (overwrite && other->bounded() && Overlap(other->reads, outline.writes))
      throw Error(fmt::format("job {} is reading {}", Quoted(other->name), file), hint);
  }
}

void CheckGroupIsFree(const JobOutline& outline, std::span<const JobOutline* const> jobs) {
  for (const JobOutline* other : jobs) {
    if (outline.group.empty() || other->group != outline.group) continue;
    throw Error(fmt::format("job {} is in the group {} already", Quoted(other->name), Quoted(outline.group)),
                "each job needs a 'scale-out.group' of its own; RESET it for one that runs here alone");
  }
}

// In a circle of jobs, each would wait for the next to take its rows.
void CheckForCircle(const JobOutline& outline, std::span<const JobOutline* const> jobs) {
  std::vector<TablePtr> reached = {outline.target};
  for (size_t i = 0; i < reached.size(); ++i) {
    if (!reached[i]->connector->takes_producers()) continue;
    if (std::ranges::count(outline.inputs, reached[i]) != 0)
      throw Error("the job's results would come back to it, through table " + Quoted(reached[i]->name()));
    for (const JobOutline* other : jobs) {
      if (other->target && std::ranges::count(other->inputs, reached[i]) != 0 &&
          std::ranges::count(reached, other->target) == 0)
        reached.push_back(other->target);
    }
  }
}

// Whether what one job reads of it is gone for the others.
bool IsPipe(const Table& table) {
  if (table.connector->name() != "filesystem") return false;
  const std::optional<fs::path> path = table.connector->path();
  std::error_code ignored;
  return !path || fs::is_fifo(*path, ignored) || path->filename().string().starts_with("pipe:[");
}

// The jobs of a set run side by side, even where each would otherwise be waited for.
void CheckAgainstSameSet(const JobOutline& job, bool overwrite, const PlannedJob& other) {
  const std::string target = Quoted(job.target->name());
  if (job.target == other.outline.target) {
    if (overwrite || other.overwrite)
      throw Error("the set overwrites table " + target + ", and has another INSERT into it",
                  "write INSERT INTO for both, or one INSERT OVERWRITE of their UNION ALL");
  } else if (Overlap(job.writes, other.outline.writes)) {
    throw Error(fmt::format("the set writes one file through two tables, {} and {}",
                            Quoted(other.outline.target->name()), target),
                "insert into the same table, or write to another path");
  }
  for (const auto& [reader, writer] : {std::pair(&job, &other.outline), std::pair(&other.outline, &job)}) {
    if (!Overlap(reader->reads, writer->writes)) continue;
    throw Error(
        "the set would write the file of table " + Quoted(writer->target->name()) + " while it reads it",
        "read it in a statement of its own, before or after the set");
  }
  for (const TablePtr& input : job.inputs) {
    if (std::ranges::count(other.outline.inputs, input) == 0 || !IsPipe(*input)) continue;
    throw Error("table " + Quoted(input->name()) + " is a pipe, so only one INSERT of the set can read it",
                "save it to a file first, or send it to a table with no 'connector'");
  }
}

}  // namespace

bool Overlap(const std::optional<fs::path>& a, const std::optional<fs::path>& b) {
  if (!a || !b) return false;
  const auto [in_a, in_b] = std::mismatch(a->begin(), a->end(), b->begin(), b->end());
  std::error_code ignored;
  return in_a == a->end() || in_b == b->end() || fs::equivalent(*a, *b, ignored);
}

bool Overlap(const std::vector<fs::path>& any, const std::optional<fs::path>& path) {
  return std::ranges::any_of(any, [&](const fs::path& one) { return Overlap(std::optional(one), path); });
}

std::string StopHint(const std::string& job) {
  std::string literal;
  for (const char c : job) literal += c == '\'' ? "''" : std::string(1, c);
  return "STOP JOB '" + literal + "' first";
}

void RefuseConflicts(const PlannedJob& insert, std::span<const JobOutline* const> running,
                     std::span<const PlannedJob> same_set) {
  CheckFiles(insert.outline, insert.overwrite, running);
  std::vector<const JobOutline*> all(running.begin(), running.end());
  for (const PlannedJob& other : same_set) all.push_back(&other.outline);
  CheckGroupIsFree(insert.outline, all);
  CheckForCircle(insert.outline, all);
  for (const PlannedJob& other : same_set) CheckAgainstSameSet(insert.outline, insert.overwrite, other);
}

}  // namespace penstock::server
