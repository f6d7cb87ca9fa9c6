#pragma once

#include <string>

#include "server/state/instance.h"

namespace penstock::server {

// Writes one line to the daemon's log, on standard error, whatever bytes `message` holds. Thread-safe,
// and never waits: while nobody reads the log, lines are dropped, and a later line says how many.
// The first call starts a thread, so it must follow HoldStopSignals.
void Log(Severity severity, const std::string& message);

// Before exiting: gives the lines that are left half a second to be written.
void FlushLog();

}  // namespace penstock::server
