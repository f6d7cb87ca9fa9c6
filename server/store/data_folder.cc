#include "server/store/data_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <utility>

namespace penstock::server {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTablesFolder = "tables";
constexpr const char* kJobsFolder = "jobs";
constexpr const char* kDefinitionFile = "definition";
constexpr const char* kDroppedSuffix = ".dropped";
constexpr const char* kJobSuffix = ".job";
constexpr const char* kSpoolSuffix = ".spool";

// The name is there for people, and the number tells namesakes apart.
std::string FileStem(const std::string& name, uint64_t id) {
  constexpr size_t kMostCharacters = 40;
  std::string stem = name.substr(0, kMostCharacters);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return c >= 0x80 || (std::isalnum(c) == 0 && c != '-'); }, '_');
  return fmt::format("{}-{:016x}", stem, id);
}

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::vector<fs::path> entries(fs::directory_iterator{folder}, fs::directory_iterator{});
  std::ranges::sort(entries);
  return entries;
}

bool IsUnfinishedFile(const fs::path& path) { return path.extension() == storage::StoredFile::kUnfinished; }

DefinitionPtr ReadDefinition(const fs::path& path) {
  const storage::FrameFile file(path, storage::FileKind::kDefinition);
  const storage::Frame frame = file.FrameAt(storage::FrameFile::kFirstFrame);
  try {
    return UnpackDefinition(frame.head);
  } catch (const Error& error) {
    throw storage::Damage(path, frame.offset, error.what());
  }
}

}  // namespace

DataFolder::DataFolder(StoreConfig config, Disk& disk)
    : config_(std::move(config)), log_writer_(std::make_shared<storage::LogWriter>(disk)) {
  try {
    storage::MakeFolder(disk, config_.folder);
  } catch (const Error& error) {
    throw Error(std::string("cannot create the data folder: ") + error.what());
  }
  config_.folder = fs::canonical(config_.folder);
  Lock();
  for (const char* part : {kTablesFolder, kJobsFolder}) {
    storage::MakeFolder(disk, config_.folder / part);
    // A process that was killed may have left its last change in memory alone.
    storage::SyncFolder(disk, config_.folder / part);
  }
}

// The kernel lifts the lock however the process ends, so there is never a stale one.
void DataFolder::Lock() {
  const fs::path path = config_.folder / "lock";
  lock_ = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (lock_ && ::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return;
  const int code = errno;
  if (code != EWOULDBLOCK) throw SystemError("cannot lock " + path.string(), code);
  throw Error("the data directory " + config_.folder.string() + " is in use by another penstockd",
              "stop that one, or give this one its own --data-dir");
}

fs::path DataFolder::FolderOf(const Definition& definition) const {
  return config_.folder / kTablesFolder / FileStem(definition.name, definition.id);
}

void DataFolder::Save(const Definition& definition) const {
  const fs::path folder = FolderOf(definition);
  try {
    storage::MakeFolder(disk(), folder);
    storage::FrameBatch batch(storage::FileKind::kDefinition);
    batch.Add(PackDefinition(definition));
    storage::StoredFile file = storage::StoredFile::Create(disk(), folder / kDefinitionFile);
    file.Append(batch.pieces());
    file.Commit();
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
}

void DataFolder::Remove(const Definition& definition) const {
  const fs::path folder = FolderOf(definition);
  const fs::path dropped = folder.string() + kDroppedSuffix;
  if (::rename(folder.c_str(), dropped.c_str()) != 0 && errno != ENOENT) {
    const int code = errno;
    throw SystemError("cannot remove " + folder.string(), code);
  }
  storage::SyncFolder(disk(), folder.parent_path());
  std::error_code left_to_next_start;
  fs::remove_all(dropped, left_to_next_start);
}

fs::path DataFolder::NewJobFile(const std::string& job_name) const {
  return config_.folder / kJobsFolder / (FileStem(job_name, Definition::NewId()) + kJobSuffix);
}

fs::path DataFolder::SpoolOf(const fs::path& job_file) {
  return fs::path(job_file).replace_extension(kSpoolSuffix);
}

std::vector<DefinitionPtr> DataFolder::LoadDefinitions() const {
  std::vector<DefinitionPtr> definitions;
  for (const fs::path& folder : EntriesOf(config_.folder / kTablesFolder)) {
    if (!fs::is_directory(folder)) continue;
    if (folder.extension() == kDroppedSuffix || std::ranges::all_of(EntriesOf(folder), IsUnfinishedFile)) {
      fs::remove_all(folder);
      continue;
    }
    const DefinitionPtr& definition = definitions.emplace_back(ReadDefinition(folder / kDefinitionFile));
    if (FolderOf(*definition) != folder)
      throw Error(
          fmt::format("{} should be named {}", folder.string(), FolderOf(*definition).filename().string()),
          "rename it, or move it out of the data directory if it is a copy");
  }
  return definitions;
}

std::vector<fs::path> DataFolder::ListJobFiles() const {
  std::vector<fs::path> files;
  for (const fs::path& path : EntriesOf(config_.folder / kJobsFolder)) {
    if (IsUnfinishedFile(path)) fs::remove(path);
    if (path.extension() == kSpoolSuffix && !fs::exists(fs::path(path).replace_extension(kJobSuffix)))
      fs::remove_all(path);
    if (path.extension() == kJobSuffix) files.push_back(path);
  }
  return files;
}

}  // namespace penstock::server
