#include "ingress/storage/log_writer.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <utility>

#include "ingress/storage/table_log.h"

namespace penstock::storage {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{100};
constexpr std::chrono::milliseconds kTidyInterval{500};

}  // namespace

LogWriter::LogWriter(Disk& disk, const Clock& clock)
    : disk_(disk), clock_(clock), thread_([this] { Run(); }) {}

uint64_t LogWriter::Microseconds() const { return std::chrono::microseconds(clock_.WallTime()).count(); }

void LogWriter::Queue(Entry entry) {
  std::unique_lock lock(mutex_);
  if (closing_) return;
  if (entry.record.turn) entry.record.turn->stamp = stamp_ = std::max(stamp_ + 1, Microseconds());
  queue_.push_back(std::move(entry));
  lock.unlock();
  changed_.notify_one();
}

void LogWriter::Enrol(const std::shared_ptr<TableLog>& log, uint64_t stamp) {
  const std::lock_guard lock(mutex_);
  logs_.push_back(log);
  stamp_ = std::max(stamp_, stamp);
}

void LogWriter::StartTidying() {
  const std::lock_guard lock(mutex_);
  tidying_ = true;
}

void LogWriter::Close() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(closing_, true)) return;
  }
  changed_.notify_one();
  thread_.join();
  queue_.clear();
}

void LogWriter::Run() {
  pthread_setname_np(pthread_self(), "log");
  for (bool last = false; !last;) {
    std::vector<Entry> group;
    {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kTidyInterval, [&] { return closing_ || !queue_.empty(); });
      group.swap(queue_);
      last = closing_;
    }
    if (!Commit(group)) return;
    TidyIfDue();
  }
}

bool LogWriter::Commit(std::span<Entry> group) {
  Disk::Complaint complaint;
  for (size_t most = group.size(); !group.empty();) {
    const std::span<Entry> part = group.first(std::min(most, group.size()));
    try {
      Write(part);
    } catch (const std::exception&) {
      complaint = disk_.Complain(CurrentError().what());
      if (!Pause()) return false;
      TidyIfDue();
      most = (part.size() + 1) / 2;  // Fewer may fit, and jobs can then free them.
      continue;
    }
    complaint.reset();
    for (Entry& entry : part) {
      entry.rows.reset();  // Its buffer is free by the time that its producer hears so.
      if (entry.when_on_disk) std::exchange(entry.when_on_disk, {})();
    }
    group = group.subspan(part.size());
  }
  return true;
}

void LogWriter::Write(std::span<Entry> entries) {
  std::map<std::shared_ptr<TableLog>, std::vector<Entry*>> by_log;
  for (Entry& entry : entries) {
    if (entry.log != nullptr) by_log[entry.log].push_back(&entry);
  }
  for (const auto& [log, its_entries] : by_log) {
    log->Write(its_entries, static_cast<uint64_t>(headroom_bytes_.load()), staging_);
    for (Entry* entry : its_entries) entry->log.reset();
  }
}

bool LogWriter::Pause() {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, kRetryInterval, [&] { return closing_; });
}

void LogWriter::TidyIfDue() {
  const Instant now = std::chrono::steady_clock::now();
  if (now < tidy_at_) return;
  tidy_at_ = now + kTidyInterval;
  std::vector<std::shared_ptr<TableLog>> logs;
  {
    const std::lock_guard lock(mutex_);
    if (!tidying_) return;
    std::erase_if(logs_, [&](const auto& weak) { return logs.emplace_back(weak.lock()) == nullptr; });
  }
  for (const std::shared_ptr<TableLog>& log : logs) {
    if (log != nullptr) log->Tidy(Microseconds());
  }
}

}  // namespace penstock::storage
