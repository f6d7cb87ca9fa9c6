#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "dsl/ast.h"
#include "server/results/listener.h"
#include "server/script/result_queue.h"
#include "server/state/instance.h"
#include "server/state/job_words.h"

namespace penstock::server {

// Waits for the jobs that a script has started, and passes on their rows and notices. Used by the script's
// thread. The instance and the listener must outlive it.
class Follower {
 public:
  struct Followed {
    JobPtr job;
    dsl::Position position;
    std::shared_ptr<ResultQueue> queue;  // Null unless its rows go through the listener.
    std::vector<ResultColumn> columns;
    bool analyses = false;
    size_t notices_seen = 0;
  };

  Follower(Instance& instance, Listener& listener) : instance_(instance), listener_(listener) {}
  // Cancels a SELECT, which has nobody to report to once its script is gone.
  ~Follower();

  // A job that the next statement waits for.
  void AddAwaited(Followed followed) { awaited_.push_back(std::move(followed)); }
  // One that only the script's end waits for: an endless INSERT, outside a daemon.
  void AddBackground(Followed followed) { background_.push_back(std::move(followed)); }
  bool has_awaited() const { return !awaited_.empty(); }

  // Call these outside a turn. They throw Error if any job fails or is cancelled, and Interrupted if the
  // instance closes.
  void AwaitStatement(bool has_steps_left);
  // Once the script has no steps left.
  void AwaitRest();

 private:
  void AwaitFirst();
  void LookAround();
  void EndLossesIfNoneCanCome();
  void Summarise();
  void PassOnNotices(Followed& followed);
  void Conclude(Followed& ended);

  Instance& instance_;
  Listener& listener_;
  std::deque<Followed> awaited_;  // More than one only for a statement set.
  std::vector<Followed> background_;
  bool has_steps_left_ = false;
  StatusTeller teller_;
  size_t jobs_concluded_ = 0;
  uint64_t late_rows_ = 0;
  uint64_t rejected_rows_ = 0;
};

}  // namespace penstock::server
