#include "ingress/storage/stored_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <new>
#include <string>
#include <utility>

namespace penstock::storage {
namespace {

constexpr size_t kLeastDirectBytes = size_t{64} << 10;

[[noreturn]] void Cannot(const char* verb, const std::filesystem::path& path, int code) {
  throw SystemError(std::string("cannot ") + verb + " " + path.string(), code);
}

std::string UnfinishedName(const std::filesystem::path& path) {
  return path.string().append(StoredFile::kUnfinished);
}

}  // namespace

char* Staging::data() {
  if (bytes_ != nullptr) return bytes_.get();
  bytes_.reset(static_cast<char*>(std::aligned_alloc(kBytes, kBytes)));
  if (bytes_ == nullptr) throw std::bad_alloc();
  ::madvise(bytes_.get(), kBytes, MADV_HUGEPAGE);  // The kernel pins each page for each write.
  return bytes_.get();
}

StoredFile::StoredFile(Disk& disk, std::filesystem::path path, bool is_new)
    : disk_(disk), path_(std::move(path)), is_new_(is_new) {
  // Rows and the options of tables may be secret.
  file_ = Descriptor(is_new ? ::open(UnfinishedName(path_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                                     S_IRUSR | S_IWUSR)
                            : ::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file_) Cannot("write", path_, errno);
}

StoredFile StoredFile::Create(Disk& disk, std::filesystem::path path) {
  return {disk, std::move(path), true};
}

StoredFile StoredFile::Reopen(Disk& disk, std::filesystem::path path, uint64_t size) {
  StoredFile file(disk, std::move(path), false);
  file.CutTo(size);
  return file;
}

StoredFile::~StoredFile() {
  if (file_ && is_new_) ::unlink(UnfinishedName(path_).c_str());
}

void StoredFile::Append(std::span<const std::string_view> pieces, Staging* staging) {
  if (staging == nullptr) return WriteAtEnd({pieces.begin(), pieces.end()}, false);
  char* const data = staging->data();
  std::vector<std::string_view> aligned;
  size_t begin = size_ % kBlockBytes;
  size_t end = begin;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const bool is_aligned = reinterpret_cast<uintptr_t>(piece.data()) % kBlockBytes == end % kBlockBytes;
      const bool may_stay = is_aligned && piece.size() >= kLeastDirectBytes;
      if (may_stay && end % kBlockBytes == 0) {
        aligned.emplace_back(data + std::exchange(begin, end), data + end);
        piece.remove_prefix(
            aligned.emplace_back(piece.substr(0, piece.size() / kBlockBytes * kBlockBytes)).size());
        continue;
      }
      const size_t copied =
          piece.copy(data + end, may_stay ? kBlockBytes - end % kBlockBytes : Staging::kBytes - end);
      piece.remove_prefix(copied);
      end += copied;
      if (end < Staging::kBytes) continue;
      aligned.emplace_back(data + begin, data + end);
      WriteAligned(std::exchange(aligned, {}));
      begin = end = 0;
    }
  }
  aligned.emplace_back(data + begin, data + end);
  WriteAligned(std::move(aligned));
}

void StoredFile::WriteAligned(std::vector<std::string_view> pieces) {
  if (pieces.size() == 1 && pieces[0].size() < kLeastDirectBytes) return WriteAtEnd(std::move(pieces), false);
  if (!std::exchange(tried_direct_, true))
    direct_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_DIRECT | O_CLOEXEC));
  const std::string_view head = pieces.front().substr(0, (kBlockBytes - size_ % kBlockBytes) % kBlockBytes);
  pieces.front().remove_prefix(head.size());
  const std::string_view tail = pieces.back().substr(pieces.back().size() / kBlockBytes * kBlockBytes);
  pieces.back().remove_suffix(tail.size());
  WriteAtEnd({head}, false);
  WriteAtEnd(std::move(pieces), true);
  WriteAtEnd({tail}, false);
}

void StoredFile::WriteAtEnd(std::vector<std::string_view> pieces, bool direct) {
  std::erase(pieces, std::string_view());
  for (std::span<std::string_view> rest = pieces; !rest.empty();) {
    direct = direct && direct_;
    const ssize_t written = disk_.Write((direct ? direct_ : file_).get(), rest, size_);
    const int code = errno;
    if (written < 0 && direct && (code == EINVAL || code == EFAULT)) {
      direct_ = Descriptor();
    } else if (written < 0 && code != EINTR) {
      Cannot("write", path_, code);
    }
    size_t left = std::max<ssize_t>(written, 0);
    size_ += left;
    for (; !rest.empty() && left >= rest.front().size(); rest = rest.subspan(1)) left -= rest.front().size();
    if (!rest.empty()) rest.front().remove_prefix(left);
  }
}

void StoredFile::Sync() {
  if (const int code = disk_.Sync(file_.get()); code != 0) Cannot("sync", path_, code);
}

void StoredFile::CutTo(uint64_t size) {
  if (::ftruncate(file_.get(), static_cast<off_t>(size)) != 0) Cannot("cut", path_, errno);
  size_ = size;
}

void StoredFile::Commit() {
  Sync();
  if (::rename(UnfinishedName(path_).c_str(), path_.c_str()) != 0) Cannot("create", path_, errno);
  is_new_ = false;
  SyncFolder(disk_, path_.parent_path());
}

void SyncFolder(Disk& disk, const std::filesystem::path& folder) {
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (const int code = opened ? disk.Sync(opened.get()) : errno; code != 0) Cannot("sync", folder, code);
}

void MakeFolder(Disk& disk, const std::filesystem::path& folder) {
  std::error_code unknown;
  if (std::filesystem::is_directory(folder, unknown)) return;
  const std::filesystem::path parent = std::filesystem::absolute(folder).parent_path();
  MakeFolder(disk, parent);
  if (::mkdir(folder.c_str(), S_IRWXU | S_IRWXG | S_IRWXO) != 0) {
    const int code = errno;
    if (!std::filesystem::is_directory(folder, unknown)) Cannot("create", folder, code);
  }
  SyncFolder(disk, parent);
}

void RemoveFile(Disk& disk, const std::filesystem::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) Cannot("remove", path, errno);
  SyncFolder(disk, path.parent_path());
}

}  // namespace penstock::storage
