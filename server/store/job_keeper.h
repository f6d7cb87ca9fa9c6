#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "ingress/storage/catch_up.h"
#include "server/store/data_folder.h"
#include "server/store/job_file.h"

namespace penstock::server {

// Keeps the file of the jobs that write one sink up to date, from a thread of its own: it takes their
// checkpoints, all at once since they share the sink's length, moves their pins, and records their ends.
//
// If what fails them is the sink's disk, a log or, during recovery, anything that may pass, the file and the
// pins stay as they were. The jobs are then dormant: the next start tries them again, with nothing lost,
// unless they are given up first.
//
// Thread-safe. Jobs are known by their places in the checkpoint. Destroy it once they have ended, and from
// no callback of the engine.
class JobKeeper {
 public:
  using Pins = std::vector<std::shared_ptr<storage::TableLog::Pin>>;  // By input; null where there is no log.

  JobKeeper(const DataFolder& folder, std::filesystem::path path, Checkpoint checkpoint,
            std::vector<Pins> pins);
  ~JobKeeper();

  const std::filesystem::path& path() const { return path_; }

  // These come first, in this order. Save is for new jobs, and throws Error.
  void SetLedger(std::shared_ptr<engine::SinkLedger> ledger) { ledger_ = std::move(ledger); }
  void Save();
  // Instead of Save, for jobs that go on from `checkpoint`, which their file now holds.
  void NoteRestored(Checkpoint checkpoint);
  void Watch(size_t job, std::shared_ptr<engine::Runner> live, std::shared_ptr<storage::CatchUp> catch_up);
  void Start();
  // Instead of Start, for jobs that could not be restored.
  void LieDormant();
  // Instead of Start, for jobs that had all ended before their sink had delivered their results.
  void DeliverRest();

  // One has ended. It does not block.
  void Wake();
  // Before it is cancelled.
  void NoteCutShort(size_t job);
  // Once all have ended, they are not settled until their sink has delivered. True if this has given that up.
  bool GiveUpDeliveryIfStuck(std::chrono::nanoseconds patience);
  // Whether nothing more is to be done about the job's end, by `timeout` at the latest.
  bool AwaitSettled(size_t job, std::chrono::milliseconds timeout) const;
  // The process is ending: takes a last checkpoint, after which the jobs write nothing, and records no stop,
  // so that the jobs go on after a restart.
  void Suspend();
  bool AwaitSuspended(std::chrono::milliseconds timeout) const;
  // Why that last checkpoint failed, if it did.
  std::optional<Error> suspension_failure() const;

  bool is_dormant() const;
  // Of dormant jobs: they are not to be tried again. Throws Error.
  void GiveUp();
  // It has ended and is no longer listed. The file goes with the last.
  void Forget(size_t job);

 private:
  struct Watched {
    std::shared_ptr<engine::Runner> live;  // Until its end has been noted.
    std::shared_ptr<storage::CatchUp> catch_up;
    Pins pins;
    uint64_t saved_turns = 0;
    uint64_t saved_output_rows = 0;
    bool cut_short = false;
    bool settled = false;
    bool forgotten = false;
  };

  // They are for the next start. It needs the mutex.
  void AwaitRows();
  void Run();
  // False if the jobs must lie dormant.
  bool NoteEnds();
  bool HasMoved() const;
  // False if a job is ending, and it must wait for that. Throws Error.
  bool TakeCheckpoint(bool is_last);
  std::chrono::nanoseconds Interval() const;
  void AwaitDelivery();
  void LeaveRoomFor(uint64_t checkpoint_bytes);
  void Settle(const Checkpoint& saved);
  void FallDormant(const Error& reason);
  bool HaveAllEnded() const;

  const DataFolder& folder_;
  const std::filesystem::path path_;
  std::shared_ptr<engine::SinkLedger> ledger_;
  // The thread's, once it runs.
  Checkpoint checkpoint_;
  bool has_unsaved_end_ = false;
  bool is_recovering_ = false;              // Until the first checkpoint after the replay.
  std::chrono::nanoseconds frozen_for_{0};  // By the last checkpoint.
  int64_t headroom_bytes_ = 0;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::vector<Watched> jobs_;  // The flags and the pins are under the mutex, and the rest is the thread's.
  std::optional<Error> last_failure_;
  bool woken_ = false;
  bool suspended_ = false;
  bool running_ = false;
  bool dormant_ = false;
  bool awaits_delivery_ = false;  // Only the thread clears it, and `ledger_` is there until then.
  bool gives_up_delivery_ = false;
  std::thread thread_;
};

}  // namespace penstock::server
