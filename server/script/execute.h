#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/error.h"
#include "server/results/listener.h"
#include "server/script/check.h"
#include "server/state/instance.h"

namespace penstock::server {

struct ScriptOutcome {
  size_t statements = 0;
  std::vector<std::string> jobs;  // That its INSERTs started.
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

// Checks `script` whole and then carries it out. It returns when the last statement is done and,
// unless the instance is a daemon's, every job has ended. Any number of threads, each with an 8 MiB
// stack and a session of its own, may call it at once.
//
// No other script comes between the check and the effects, except while this one waits for a job.
// If one did, what is left of this one is checked whole again.
//
// Throws Error; nothing has taken effect unless Listener::OnAccepted was called. What the listener
// throws passes through.
ScriptOutcome ExecuteScript(std::string_view script, Instance& instance, SessionState& session,
                            Listener& listener);

}  // namespace penstock::server
