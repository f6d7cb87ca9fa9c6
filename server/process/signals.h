#pragma once

#include <chrono>
#include <optional>

namespace penstock::server {

// Ignores SIGPIPE, so that a reader who leaves is an error like any other, and gives new threads the
// 8 MiB of stack that the parser and the planner need. Call it before any thread starts.
void PrepareProcess();

// From now on SIGINT and SIGTERM reach only AwaitStopSignal. Call it before any thread starts.
void HoldStopSignals();
// Gives "SIGINT" or "SIGTERM", or null once `timeout` has passed.
const char* AwaitStopSignal(std::optional<std::chrono::seconds> timeout = std::nullopt);

}  // namespace penstock::server
