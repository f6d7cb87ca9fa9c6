#include "server/daemon/log.h"

#include <poll.h>
#include <spdlog/pattern_formatter.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "server/results/text_table.h"

namespace penstock::server {
namespace {

constexpr size_t kMostQueuedLogBytes = size_t{256} << 10;
constexpr std::chrono::milliseconds kLogFlushPatience{500};

// Not through stdio, whose lock a blocked write would hold against the exit.
void WriteToStandardError(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(STDERR_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd output = {STDERR_FILENO, POLLOUT, 0};
      ::poll(&output, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

// spdlog's own asynchronous logger joins its thread at exit, which a full pipe would hold up for ever.
class LogQueue {
 public:
  // It is never destroyed, since its thread may be stuck in a write until the process ends.
  static LogQueue& Get() {
    static auto* const queue = new LogQueue();
    return *queue;
  }

  void Add(Severity severity, const std::string& message) {
    const std::lock_guard lock(mutex_);
    if (queued_.size() >= kMostQueuedLogBytes) {
      ++dropped_;
      return;
    }
    Append(severity, message);
    changed_.notify_all();
  }

  void Flush() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kLogFlushPatience, [&] { return queued_.empty() && !writing_; });
  }

 private:
  LogQueue() {
    std::thread([this] { Run(); }).detach();
  }

  void Append(Severity severity, const std::string& message) {
    spdlog::memory_buf_t line;
    formatter_.format({"", severity == Severity::kInfo ? spdlog::level::info : spdlog::level::warn, message},
                      line);
    queued_.append(line.data(), line.size());
  }

  [[noreturn]] void Run() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return !queued_.empty(); });
      if (const uint64_t dropped = std::exchange(dropped_, 0); dropped != 0)
        Append(Severity::kWarning,
               "log lines dropped while standard error was not read: " + std::to_string(dropped));
      const std::string lines = std::exchange(queued_, {});
      writing_ = true;
      lock.unlock();
      WriteToStandardError(lines);
      lock.lock();
      writing_ = false;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  spdlog::pattern_formatter formatter_{"%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc};
  std::string queued_;
  uint64_t dropped_ = 0;
  bool writing_ = false;
};

}  // namespace

void Log(Severity severity, const std::string& message) { LogQueue::Get().Add(severity, Printable(message)); }

void FlushLog() { LogQueue::Get().Flush(); }

}  // namespace penstock::server
