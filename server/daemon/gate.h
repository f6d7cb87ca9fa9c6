#pragma once

#include <string>
#include <vector>

#include "server/http/server.h"
#include "server/settings/settings.h"

namespace penstock::server {

// Decides which HTTP requests are served. Immutable.
class Gate {
 public:
  explicit Gate(const Settings& settings);

  // Throws a Refusal with status 403 for a request that a web page of another site may have caused, directly
  // or by pointing its own name at this machine.
  void CheckSite(const http::Exchange& exchange) const;
  bool HasToken(const http::Exchange& exchange) const;
  // Throws a Refusal with status 401.
  void CheckToken(const http::Exchange& exchange) const;

 private:
  std::vector<std::string> hosts_;
  std::string token_;
};

}  // namespace penstock::server
