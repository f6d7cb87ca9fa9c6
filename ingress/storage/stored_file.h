#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "engine/base/descriptor.h"
#include "engine/base/disk.h"

// Writing files so that they outlast a power cut. Everything throws Error, naming the path, if it fails.
namespace penstock::storage {

inline constexpr size_t kBlockBytes = 4096;

// Memory through which long appends go around the page cache, whose copy and bookkeeping take several times
// the CPU. The whole blocks of a piece that lies as far into a block of memory as it will into one of the
// file are not even copied here.
class Staging {
 public:
  static constexpr size_t kBytes = size_t{2} << 20;
  char* data();

 private:
  std::unique_ptr<char, decltype(&std::free)> bytes_{nullptr, &std::free};
};

// A file that only grows. Used by one thread at a time.
class StoredFile {
 public:
  // The end of the name that a new file has until Commit. Recovery removes such files.
  static constexpr std::string_view kUnfinished = ".new";

  static StoredFile Create(Disk& disk, std::filesystem::path path);
  // Keeps the first `size` bytes.
  static StoredFile Reopen(Disk& disk, std::filesystem::path path, uint64_t size);
  StoredFile(StoredFile&& other) noexcept = default;
  // Removes a new file that was never committed.
  ~StoredFile();

  uint64_t size() const { return size_; }
  uint64_t FreeBytes() const { return disk_.FreeBytes(file_.get()); }

  void Append(std::span<const std::string_view> pieces, Staging* staging = nullptr);
  void Sync();
  // After a failure, since nothing past the last sync can then be trusted to be on disk or to get there.
  void CutTo(uint64_t size);
  // Syncs a new file and gives it its name, in place of any that had it.
  void Commit();

 private:
  StoredFile(Disk& disk, std::filesystem::path path, bool is_new);
  void WriteAtEnd(std::vector<std::string_view> pieces, bool direct);
  // `pieces` meet at the ends of blocks, and are aligned in memory as in the file.
  void WriteAligned(std::vector<std::string_view> pieces);

  Disk& disk_;
  std::filesystem::path path_;
  bool is_new_;
  Descriptor file_;
  Descriptor direct_;  // Empty until it is needed, and if the file system has no direct I/O.
  bool tried_direct_ = false;
  uint64_t size_ = 0;
};

void SyncFolder(Disk& disk, const std::filesystem::path& folder);
// With the folders above it, unless it is there.
void MakeFolder(Disk& disk, const std::filesystem::path& folder);
void RemoveFile(Disk& disk, const std::filesystem::path& path);

}  // namespace penstock::storage
