#pragma once

#include <string>

#include "server/state/instance.h"

namespace penstock::server {

// Writes one line to the daemon's log, on standard error, whatever bytes `message` holds. Thread-safe.
void Log(Severity severity, const std::string& message);

}  // namespace penstock::server
