#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <sstream>
#include <string>
#include <utility>

#include "engine/base/descriptor.h"
#include "engine/base/disk.h"

namespace penstock::server {

// Works on real files, fails when told to, and knows what a power cut would leave of one folder: each file as
// it was last synced, under the names that its folder had when that was last synced.
class FragileDisk final : public Disk {
 public:
  FragileDisk(std::filesystem::path root, unsigned seed) : root_(std::move(root)), random_(seed) {
    Remember(root_);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root_)) Remember(entry.path());
  }

  ssize_t Write(int descriptor, std::span<const std::string_view> pieces,
                std::optional<uint64_t> offset) override {
    if (!Fails(descriptor, failing_writes)) return Disk::Write(descriptor, pieces, offset);
    const std::string_view part =
        pieces[0].substr(0, write_error == ENOSPC && !tears ? 0 : pieces[0].size() / 2);
    Disk::Write(descriptor, {&part, 1}, offset);
    errno = write_error;
    return -1;
  }

  int Sync(int descriptor) override {
    if (!Fails(descriptor, failing_syncs)) {
      Remember(PathOf(descriptor));
      return 0;
    }
    // As Linux does, it drops what it could not write, so a sync that is merely repeated keeps garbage.
    const std::lock_guard lock(mutex_);
    const size_t synced = nodes_[InodeOf(PathOf(descriptor))].bytes.size();
    const size_t size = Contents(PathOf(descriptor)).size();
    const std::string garbage(size - std::min(size, synced), '?');
    Disk::Write(descriptor, std::array{std::string_view(garbage)}, synced);
    return EIO;
  }

  uint64_t FreeBytes(int /*descriptor*/) override {
    uint64_t used = 0;
    std::error_code gone;
    for (std::filesystem::recursive_directory_iterator at(root_ / "data", gone), end; at != end;
         at.increment(gone)) {
      if (const uintmax_t size = at->file_size(gone); !gone) used += size;
    }
    return capacity_bytes - std::min<uint64_t>(used, capacity_bytes);
  }

  // What had not been synced may be missing, or there in part, or there with a hole in it.
  void CutPowerInto(const std::filesystem::path& copy) {
    const std::lock_guard lock(mutex_);
    Materialise(InodeOf(root_), copy);
  }

  // Each call on a file whose name has that ending fails with these chances.
  void FailOn(std::string ending) {
    const std::lock_guard lock(mutex_);
    ending_ = std::move(ending);
  }
  std::atomic<double> failing_writes = 0;
  std::atomic<double> failing_syncs = 0;
  std::atomic<bool> tears = false;  // Also when it is full.
  std::atomic<int> write_error = EIO;
  std::atomic<int> failures = 0;
  std::atomic<uint64_t> capacity_bytes = UINT64_MAX;  // Of the data folder, as FreeBytes tells it.

 private:
  struct Node {
    Descriptor held;  // So that its number is not used again.
    bool is_folder = false;
    std::string bytes;
    std::map<std::string, ino_t> entries;
  };

  static std::filesystem::path PathOf(int descriptor) {
    return "/proc/self/fd/" + std::to_string(descriptor);
  }
  static ino_t InodeOf(const std::filesystem::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
  }
  static std::string Contents(const std::filesystem::path& path) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    return bytes.str();
  }

  bool Fails(int descriptor, double chance) {
    const std::lock_guard lock(mutex_);
    const bool fails = std::filesystem::read_symlink(PathOf(descriptor)).string().ends_with(ending_) &&
                       std::bernoulli_distribution(chance)(random_);
    failures += fails ? 1 : 0;
    return fails;
  }

  // 0 if it has gone meanwhile.
  ino_t Hold(const std::filesystem::path& path) {
    Descriptor held(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const ino_t inode = InodeOf(PathOf(held.get()));
    if (inode == 0 || nodes_[inode].held) return inode;
    nodes_[inode].is_folder = std::filesystem::is_directory(PathOf(held.get()));
    nodes_[inode].held = std::move(held);
    return inode;
  }

  void Remember(const std::filesystem::path& path) {
    const std::lock_guard lock(mutex_);
    Node& node = nodes_[Hold(path)];
    if (!node.is_folder) {
      node.bytes = Contents(path);
      return;
    }
    if (!std::filesystem::canonical(path).string().starts_with(root_.string())) return;
    // A name that is replaced while the folder is being listed must not be missed.
    for (bool is_whole = false; !is_whole;) {
      is_whole = true;
      node.entries.clear();
      for (const auto& entry : std::filesystem::directory_iterator(path)) {
        if ((node.entries[entry.path().filename()] = Hold(entry.path())) == 0) is_whole = false;
      }
    }
  }

  void Materialise(ino_t inode, const std::filesystem::path& path) {
    const Node& node = nodes_.at(inode);
    if (node.is_folder) {
      std::filesystem::create_directory(path);
      for (const auto& [name, child] : node.entries) Materialise(child, path / name);
      return;
    }
    const std::string now = Contents(PathOf(node.held.get()));
    std::string rest = now.starts_with(node.bytes) ? now.substr(node.bytes.size()) : "";
    rest.resize(random_() % 3 == 0 ? 0 : random_() % (rest.size() + 1));
    if (random_() % 2 == 0)
      std::fill_n(rest.begin() + static_cast<ptrdiff_t>(rest.size() / 3), rest.size() / 3, '\0');
    std::ofstream(path, std::ios::binary) << node.bytes << rest;
  }

  const std::filesystem::path root_;
  std::mutex mutex_;
  std::mt19937 random_;
  std::string ending_;
  std::map<ino_t, Node> nodes_;
};

}  // namespace penstock::server
