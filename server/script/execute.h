#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "server/results/listener.h"
#include "server/script/check.h"
#include "server/state/instance.h"

namespace penstock::server {

struct ScriptOutcome {
  size_t statements = 0;
  std::vector<std::string> jobs;  // That its INSERTs started.
};

// Checks `script` whole and then carries it out. It returns when the last statement is done and,
// unless the instance is a daemon's, every job has ended. Any number of threads, each with an 8 MiB
// stack and a session of its own, may call it at once.
//
// No other script comes between the check and the effects, except while this one waits for a job.
// If one did, what is left of this one is checked whole again.
//
// Throws Error, which may be Interrupted; nothing has taken effect unless Listener::OnAccepted was called.
// What the listener throws passes through.
ScriptOutcome ExecuteScript(std::string_view script, Instance& instance, SessionState& session,
                            Listener& listener);

}  // namespace penstock::server
