#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "server/http/client.h"
#include "server/process/command_line.h"

namespace penstock::server {

// Runs scripts on a daemon. Used by one thread.
class RemoteSession {
 public:
  // With a `name`, the daemon keeps SET and TEMPORARY objects from one script to the next.
  RemoteSession(const SqlCommand& command, const std::string& name);

  // Prints what comes of the script. False if it failed, but not if it was interrupted. Throws OutputClosed.
  bool Execute(const std::string& script);
  // Ends the call to Execute that is under way. A signal handler may call it.
  void Interrupt();

  // Prints nothing, and soon gives up. The first column of what the statement lists, or nothing if it fails.
  std::vector<std::string> List(const std::string& statement);

 private:
  Printer printer_;
  http::Client client_;
  http::Client impatient_client_;
  const std::string target_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace penstock::server
