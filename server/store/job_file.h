#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/runtime/job.h"
#include "ingress/storage/frames.h"
#include "ingress/storage/stored_file.h"
#include "server/store/definition.h"

// The file of the jobs that write one sink, which is usually one job: a Checkpoint in its first frame, a
// bundle of state in each of the next, and a seal. A second seal says that the jobs have written nothing
// since. But for taking that back, it is always replaced whole.
namespace penstock::server {

struct SavedJob {
  struct Ending {
    engine::JobState state = engine::JobState::kFinished;
    std::string error;
    std::string hint;
    bool cut_short = false;
  };

  std::string name;
  EventTime started_at = 0;
  uint64_t insert = 0;           // Its place in the statement.
  std::vector<EventTime> since;  // For each input: see planner::PlanSettings.
  // Until it has been frozen once, only the inputs are set, and there is no state.
  engine::JobSnapshot snapshot;
  bool has_state = false;
  std::optional<Ending> ending;
};

struct Checkpoint {
  DefinitionPtr statement;
  std::vector<SavedJob> jobs;
  // Whether every input can be read again. If not, the jobs start afresh and the mark is only the end of a
  // row.
  bool is_replayable = false;
  std::optional<std::string> sink_mark;
};

// Used by one thread. Nothing replaces the old file until Commit.
class JobFileWriter {
 public:
  JobFileWriter(Disk& disk, const std::filesystem::path& path, const Checkpoint& checkpoint);

  // It never throws: a failure waits for Commit.
  void AddState(size_t job, size_t operator_index, std::string_view bundle);
  uint64_t bytes() const { return file_.size(); }
  // These throw Error. The first only shows that the disk takes the file.
  void Rehearse() { file_.Sync(); }
  void Commit(bool is_at_rest = false);

 private:
  storage::StoredFile file_;
  std::optional<Error> failure_;
};

// As a restart finds it. Used by one thread. Throws storage::Damage, or Error if it cannot be read or
// written.
class JobFile {
 public:
  JobFile(Disk& disk, const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  const Checkpoint& checkpoint() const { return checkpoint_; }
  // Whether the sink holds nothing of the jobs' past its mark.
  bool is_at_rest() const { return rest_seal_offset_.has_value(); }
  // With no job, it only checks that the rest of the file is whole.
  void ReadState(std::optional<size_t> job, const engine::StateVisitor& visit) const;

  // Keeps the state.
  void Amend(Checkpoint checkpoint);
  // Before the jobs write again. It needs no room on the disk.
  void EndRest();

 private:
  Disk& disk_;
  const storage::FrameFile file_;  // As it was opened, also after Amend.
  Checkpoint checkpoint_;
  uint64_t state_offset_ = 0;
  std::optional<uint64_t> rest_seal_offset_;
};

}  // namespace penstock::server
