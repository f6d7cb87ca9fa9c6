#include "ingress/connectors/filesystem/sink_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "ingress/storage/frames.h"
#include "ingress/storage/stored_file.h"

namespace penstock::ingress {
namespace {

uint64_t SizeOfSinkFile(int file, const std::string& name) {
  struct stat status{};
  if (::fstat(file, &status) == 0) return static_cast<uint64_t>(status.st_size);
  const int code = errno;
  throw SystemError("cannot read " + name, code);
}

// Fewer if the file is shorter.
std::string BytesBefore(int file, const std::string& name, uint64_t end, uint64_t most) {
  std::string bytes(std::min(end, most), '\0');
  const ssize_t count = ::pread(file, bytes.data(), bytes.size(), static_cast<off_t>(end - bytes.size()));
  if (const int code = errno; count < 0) throw SystemError("cannot read " + name, code);
  bytes.resize(static_cast<size_t>(count));
  return bytes;
}

uint64_t LastChecksum(int file, const std::string& name, uint64_t size) {
  constexpr uint64_t kCheckedBytes = 4096;
  return storage::Checksum(BytesBefore(file, name, size, kCheckedBytes));
}

// Where the last whole row ends, given that one ends at `start`.
uint64_t EndOfWholeRows(int file, const std::string& name, uint64_t start, const Format& format) {
  const uint64_t size = SizeOfSinkFile(file, name);
  while (true) {
    const uint64_t end = std::min<uint64_t>(size, start + kMostRowBytes);
    const size_t whole = format.WholeRows(BytesBefore(file, name, end, end - start), "");
    if (end == size) return start + whole;
    if (whole == 0) return size;  // So long a row is none that could be read back, whole or not.
    start += whole;
  }
}

}  // namespace

void Fields(auto& io, FileMark& it) { io(it.part, it.is_open, it.size, it.last_checksum); }

FileMark FileMark::Parse(const std::string& packed) {
  FileMark mark;
  storage::Unpack(packed, mark);
  return mark;
}

FileMark FileMark::AtStartOf(int64_t part) { return {part, true, 0, storage::Checksum({})}; }

std::string NotAsLeft(const std::string& name) {
  return name + " is not as the job left it, so nothing is taken back from it";
}

void Rewind(int file, const std::string& name, const FileMark& mark, const SinkStart& start,
            const Format& format) {
  using enum SinkStart::Tail;
  if (LastChecksum(file, name, mark.size) != mark.last_checksum ||
      (start.tail == kForeign && SizeOfSinkFile(file, name) != mark.size))
    return start.on_notice(NotAsLeft(name));
  const uint64_t size =
      start.tail != kPerhapsTorn ? mark.size : EndOfWholeRows(file, name, mark.size, format);
  if (size == SizeOfSinkFile(file, name) || ::ftruncate(file, static_cast<off_t>(size)) == 0) return;
  const int code = errno;
  throw SystemError("cannot cut " + name, code);
}

uint64_t EndOfReadableRows(int file, const std::string& name, const Format& format) {
  constexpr uint64_t kUsualBytes = 256 << 10;
  for (uint64_t start = 0;;) {
    size_t whole = format.WholeRows(BytesBefore(file, name, start + kUsualBytes, kUsualBytes), "");
    if (whole == 0)
      whole = format.WholeRows(BytesBefore(file, name, start + kMostRowBytes, kMostRowBytes), "");
    if (whole == 0) return start;
    start += whole;
  }
}

void FileLedger::Follow(int file, std::string name, int64_t part) {
  if (file_ != nullptr) Sync();
  Descriptor copy(::fcntl(file, F_DUPFD_CLOEXEC, 0));
  if (const int code = errno; !copy) throw SystemError("cannot write to " + name, code);
  const std::lock_guard lock(mutex_);
  file_ = std::make_shared<const Descriptor>(std::move(copy));
  name_ = std::move(name);
  mark_ = {.part = part, .is_open = true};
  names_synced_ = false;
}

void FileLedger::NoteFailure() {
  const std::lock_guard lock(mutex_);
  broken_ = true;
}

void FileLedger::BeginWrite() {
  const std::lock_guard lock(mutex_);
  size_before_write_ = SizeOfSinkFile(file_->get(), name_);
}

void FileLedger::EndWrite(bool is_whole) noexcept {
  const std::lock_guard lock(mutex_);
  const auto size = static_cast<off_t>(std::exchange(size_before_write_, std::nullopt).value_or(0));
  if (!is_whole && ::ftruncate(file_->get(), size) != 0) broken_ = true;
}

bool FileLedger::broken() const {
  const std::lock_guard lock(mutex_);
  return broken_;
}

std::string FileLedger::Mark() {
  const std::lock_guard lock(mutex_);
  if (file_ != nullptr) {
    mark_.size = size_before_write_.value_or(SizeOfSinkFile(file_->get(), name_));
    mark_.last_checksum = LastChecksum(file_->get(), name_, mark_.size);
  }
  return storage::Pack(mark_);
}

// A sync that has failed may succeed the next time, with the bytes still lost.
void FileLedger::Sync() try {
  const std::lock_guard one_at_a_time(syncing_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Descriptor> file = file_;
  const std::string name = name_;
  const bool syncs_names = !std::exchange(names_synced_, true);
  if (broken_) throw Error("an earlier write to " + name + " has failed");
  lock.unlock();
  if (const int code = file != nullptr ? disk_.Sync(file->get()) : 0; code != 0)
    throw SystemError("cannot sync " + name, code);
  // The sink may have made the folders on the way, which it can then also write.
  for (std::filesystem::path folder = folder_;
       syncs_names && folder.has_relative_path() && ::access(folder.c_str(), R_OK | W_OK) == 0;
       folder = folder.parent_path())
    storage::SyncFolder(disk_, folder);
} catch (const Error&) {
  NoteFailure();
  throw;
}

}  // namespace penstock::ingress
