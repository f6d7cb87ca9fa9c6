#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <thread>

namespace penstock::server {

// Ignores SIGPIPE, so that a reader who leaves is an error like any other, and gives new threads the
// 8 MiB of stack that the parser and the planner need. Call it before any thread starts.
void PrepareProcess();

// From now on SIGINT and SIGTERM reach only AwaitStopSignal. Call it before any thread starts.
void HoldStopSignals();
// Gives "SIGINT" or "SIGTERM", or null once `timeout` has passed.
const char* AwaitStopSignal(std::optional<std::chrono::seconds> timeout = std::nullopt);

// While it lives, a held SIGINT or SIGTERM calls `on_signal` with its name, on a thread of its own.
// If it is still alive 2 s after that has returned, it calls `on_overdue` and exits with status 1.
class SignalWatch {
 public:
  explicit SignalWatch(std::function<void(const char*)> on_signal, std::function<void()> on_overdue = [] {});
  ~SignalWatch();

 private:
  std::atomic<bool> done_ = false;
  std::thread thread_;
};

}  // namespace penstock::server
