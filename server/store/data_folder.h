#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <vector>

#include "engine/base/descriptor.h"
#include "ingress/storage/log_writer.h"
#include "server/store/definition.h"

namespace penstock::server {

struct StoreConfig {
  std::filesystem::path folder;
  std::chrono::milliseconds checkpoint_interval{2000};
  uint64_t segment_bytes = uint64_t{64} << 20;
};

// The daemon's data folder, which it has to itself while this lives: where everything lies in it, and the
// definitions of its tables and views. Thread-safe. A change is on disk when its call returns, and every
// failure is an Error that names the path.
class DataFolder {
 public:
  // Creates it if need be. Throws Error if another process has it.
  DataFolder(StoreConfig config, Disk& disk);

  const StoreConfig& config() const { return config_; }
  Disk& disk() const { return log_writer_->disk(); }
  const std::shared_ptr<storage::LogWriter>& log_writer() const { return log_writer_; }

  // Of a table or a view. It also holds a table's log.
  std::filesystem::path FolderOf(const Definition& definition) const;
  void Save(const Definition& definition) const;
  void Remove(const Definition& definition) const;
  std::filesystem::path NewJobFile(const std::string& job_name) const;
  // The folder in which the sink of that file's jobs may hold results back.
  static std::filesystem::path SpoolOf(const std::filesystem::path& job_file);

  // For recovery. They also clear away what a crash has left half made or half removed.
  std::vector<DefinitionPtr> LoadDefinitions() const;
  std::vector<std::filesystem::path> ListJobFiles() const;

 private:
  void Lock();

  StoreConfig config_;
  Descriptor lock_;
  const std::shared_ptr<storage::LogWriter> log_writer_;
};

}  // namespace penstock::server
