#include "ingress/connectors/filesystem/look.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "ingress/connectors/filesystem/followed_places.h"
#include "ingress/storage/frames.h"
#include "ingress/storage/packing.h"

namespace penstock::ingress {
namespace {

bool StatusAt(int folder, const char* name, int flags, struct statx& status) {
  return ::statx(folder, name, flags, STATX_TYPE | STATX_INO | STATX_SIZE | STATX_MTIME | STATX_BTIME,
                 &status) == 0;
}

// Without the device, whose number may change at a reboot.
uint64_t IdOfFile(const struct statx& status) {
  const statx_timestamp born = (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : statx_timestamp{};
  return storage::Checksum(storage::Pack(status.stx_ino, born.tv_sec, born.tv_nsec));
}

struct FolderCloser {
  void operator()(DIR* folder) const { ::closedir(folder); }
};

}  // namespace

Look::Look(const Location& path, const PathPattern& pattern, bool lists_unwanted)
    : path_(path), pattern_(pattern), lists_unwanted_(lists_unwanted) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY;
  int code = 0;
  try {
    if (path.IsFolder()) {
      List(path.TryOpen(kFlags, code), "");
      return;
    }
    only_name_ = path.Absolute().filename();
    Add(AT_FDCWD, path.Resolve().c_str(), *only_name_, true);
    if (lists_unwanted) List(path.Sibling(".").TryOpen(kFlags, code), "");
    is_absent_ = path.type() == std::filesystem::file_type::not_found;
    if (is_absent_) unlisted_.assign(1, "");  // It may be a folder that is away for a moment.
  } catch (const Error&) {
    unlisted_.assign(1, "");
  }
}

bool Look::MayHaveMissed(const std::string& name) const {
  if (is_absent_ && name == only_name_) return false;
  return std::ranges::any_of(
      unlisted_, [&](const std::string& prefix) { return name.empty() || name.starts_with(prefix); });
}

std::string Look::PathOf(const std::string& name) const {
  const std::filesystem::path text = path_.text();
  return (only_name_ ? text.parent_path() : text) / name;
}

Location Look::Locate(const std::string& name) const {
  return only_name_ ? path_.Sibling(name) : path_.Child(name);
}

Descriptor Look::Open(const SeenFile& file) const {
  Descriptor opened = Locate(file.name).Open(O_RDONLY | O_NONBLOCK);
  struct statx status{};
  if (!StatusAt(opened.get(), "", AT_EMPTY_PATH, status) || IdOfFile(status) != file.id)
    throw Error("another file keeps taking its name");
  return opened;
}

void Look::List(Descriptor folder, const std::string& prefix) {
  const std::unique_ptr<DIR, FolderCloser> entries(folder ? ::fdopendir(folder.get()) : nullptr);
  if (entries == nullptr) return unlisted_.push_back(prefix);
  const int listed = folder.Release();
  for (errno = 0; const dirent* entry = ::readdir(entries.get()); errno = 0) {
    if (entry->d_name[0] == '.' || entry->d_name[0] == '_' || only_name_ == entry->d_name) continue;
    std::string name = prefix + entry->d_name;
    if (!only_name_ && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)) {
      Descriptor below(::openat(listed, entry->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
      if (below || (errno != ENOTDIR && entry->d_type == DT_DIR)) {
        List(std::move(below), name + "/");
        continue;
      }
    }
    const bool is_wanted = !only_name_ && pattern_.Matches(name);
    if (is_wanted || lists_unwanted_) Add(listed, entry->d_name, std::move(name), is_wanted);
  }
  if (errno != 0) unlisted_.push_back(prefix);
}

// It follows a link, and leaves it to Open to refuse one that leads out of the root.
void Look::Add(int folder, const char* entry, std::string name, bool is_wanted) {
  using std::chrono::milliseconds;
  struct statx status{};
  if (!StatusAt(folder, entry, 0, status)) {
    if (errno != ENOENT) unlisted_.push_back(std::move(name));
    return;
  }
  if (!S_ISREG(status.stx_mode)) return;
  const statx_timestamp& modified = status.stx_mtime;
  const uint64_t id = IdOfFile(status);
  files_.push_back(
      {.name = std::move(name),
       .id = id,
       .size = status.stx_size,
       .version = ShortChecksum(storage::Pack(id, status.stx_size, modified.tv_sec, modified.tv_nsec)),
       .modified_at = std::chrono::seconds(modified.tv_sec) + milliseconds(modified.tv_nsec / 1'000'000),
       .is_wanted = is_wanted});
}

}  // namespace penstock::ingress
