#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "server/http/server.h"
#include "server/script/check.h"
#include "server/state/instance.h"

namespace penstock::server {

// Runs the scripts that come over HTTP, and keeps the sessions that they name. Thread-safe; the scripts of
// one session run one at a time. The instance must outlive it.
class Scripts {
 public:
  explicit Scripts(Instance& instance) : instance_(instance) {}

  // Streams the reply, or throws http::Refusal if the script is not accepted. With no name, the session lasts
  // for this script alone.
  void Run(const std::string& script, const std::string& session_name, http::Exchange& exchange);

 private:
  // A shell's state, between its scripts.
  struct NamedSession {
    std::string name;
    std::mutex in_use;
    SessionState state;
  };
  std::shared_ptr<NamedSession> OpenSession(const std::string& name);

  Instance& instance_;
  std::mutex mutex_;
  std::list<std::shared_ptr<NamedSession>> sessions_;  // The most recently used first.
};

}  // namespace penstock::server
