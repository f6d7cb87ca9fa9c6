#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/runtime/engine.h"
#include "ingress/transports/local_carrier.h"
#include "memory/governor.h"
#include "memory/pool.h"
#include "planner/placement/placer.h"
#include "server/settings/settings.h"
#include "server/state/catalog.h"
#include "server/state/job.h"
#include "server/state/system_tables.h"
#include "server/state/trouble_log.h"

namespace penstock::server {

struct InstanceConfig {
  // In a daemon, producers feed tables and jobs outlive their scripts. Otherwise it is `penstock run`.
  bool daemon = false;
  ingress::FileRoot files;
  // Where tables and jobs outlast the process, if they do. It outlives the instance.
  const DataFolder* store = nullptr;
  // Hears, from any thread, of jobs that start and end and of rejected rows. Optional.
  LogLine log;
};

// The instance was closed under a script. The message is the reason given for that.
class Interrupted : public Error {
 public:
  Interrupted(const std::string& reason, bool work_undone) : Error(reason), work_undone_(work_undone) {}

  // False if nothing was left of the script but jobs that have no end anyway.
  bool work_undone() const { return work_undone_; }

 private:
  bool work_undone_;
};

// What all the scripts of a process share: the memory, the engine, the catalog and the jobs, with
// threads that tend them. Thread-safe. Destroy it after every session, transport and JobPtr.
class Instance {
 public:
  static constexpr size_t kMostRunningJobs = 1000;
  // Counted apart, so that a run of queries cannot push a failed INSERT out of sight.
  static constexpr size_t kEndedInsertsKept = 100;
  static constexpr size_t kEndedSelectsKept = 20;

  // The sole right to change the catalog and to start and stop jobs, until it is destroyed.
  struct Turn {
    std::unique_lock<std::mutex> lock;
    uint64_t number;  // One more than that of the turn before.
  };

  // Throws if the machine lacks what the settings ask for.
  Instance(const Settings& settings, InstanceConfig config);
  ~Instance();

  const InstanceConfig& config() const { return config_; }
  engine::Engine& engine() { return engine_; }
  const memory::Governor& governor() const { return governor_; }
  const planner::placement::Placer& placer() const { return placer_; }
  Catalog& catalog() { return catalog_; }
  SystemTables& system_tables() { return system_tables_; }
  // For the endpoints to open.
  ingress::LocalCarrier& local_carrier() { return local_carrier_; }
  bool may_listen_anywhere() const { return may_listen_anywhere_; }
  Disk& disk() const { return config_.store != nullptr ? config_.store->disk() : Disk::System(); }
  void Log(Severity severity, const std::string& message) const;

  // Producers can now reach the tables, so from here on their silence counts.
  void StartIdleClocks() { clocks_run_ = true; }

  // Waits for the turn before to end.
  Turn TakeTurn();
  // For naming a SELECT. Call it during a turn.
  uint64_t NextQueryNumber() { return ++queries_; }

  // Oldest first. They are the running jobs and the latest that have ended, each under a
  // name of its own.
  std::vector<JobPtr> Jobs() const;
  // Null if there is none.
  JobPtr FindJob(const std::string& name) const;
  // Lists a job that has just started or been restored, in place of an ended one of its name. After Close,
  // stops it.
  void AddJob(const JobPtr& job);
  // Frees what an ended job holds now, which would otherwise happen within a tick.
  void Retire(const JobPtr& job);
  // Takes a job that has ended, and is not dormant, off the list for good.
  void Dismiss(const JobPtr& job);

  // Takes no more from brokers, and acknowledges what it has taken. Close does this first.
  void CloseIntakes();
  // Stops every job, and returns once all have ended. Those that are kept get a last checkpoint, and the
  // others discard their open windows. A step that takes longer than `grace` is cut short. Scripts end with
  // `reason` as their error.
  void Close(const std::string& reason, std::chrono::milliseconds grace);
  // Empty until Close is called.
  std::optional<std::string> close_reason() const;

 private:
  struct ListedJob {
    JobPtr job;
    size_t notices_logged = 0;
  };

  void KeepAmongEnded(const JobPtr& job);
  void TellOfOutage(Job& job) const;
  void Tend(const std::stop_token& stop);
  void LogNotices();

  const InstanceConfig config_;
  const bool may_listen_anywhere_;
  ingress::LocalCarrier local_carrier_;
  memory::Pool pool_;
  engine::Engine engine_;
  memory::Governor governor_;
  planner::placement::Placer placer_;
  Catalog catalog_;
  SystemTables system_tables_{engine_};

  std::mutex turn_mutex_;
  uint64_t turns_ = 0;
  uint64_t queries_ = 0;

  mutable std::mutex mutex_;
  std::vector<ListedJob> jobs_;
  // Those of `jobs_` that are retired, in that order.
  std::deque<JobPtr> ended_inserts_;
  std::deque<JobPtr> ended_selects_;
  std::optional<std::string> close_reason_;

  std::atomic<bool> clocks_run_ = false;

  std::jthread tender_;
  std::jthread governing_;
  std::jthread placing_;
};

}  // namespace penstock::server
