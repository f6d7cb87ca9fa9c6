#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/descriptor.h"
#include "ingress/storage/packing.h"

// The layout that all stored files share, as docs/reliability.md specifies it: a preamble with the file's
// kind and version, and then checksummed frames. A frame has a head of packed fields, and a body of plain
// bytes. One with neither is a seal, which vouches that all before it was on disk first.
namespace penstock::storage {

inline constexpr uint32_t kStoredVersion = 1;

enum class FileKind : uint8_t { kLog, kDefinition, kJob, kSpool };

uint64_t Checksum(std::string_view bytes);

// A stored file does not hold what was written.
class Damage : public Error {
 public:
  Damage(const std::filesystem::path& path, uint64_t offset, const std::string& cause);
};

// Lays frames out for one append. It borrows their bodies.
class FrameBatch {
 public:
  // For a file of `size` bytes.
  explicit FrameBatch(uint64_t size) : end_(size) {}
  // For a new file.
  explicit FrameBatch(FileKind kind);

  // Returns where the body will lie. `head` is not empty. Before a long body it is padded with zeros, which
  // spares the body a copy: see Staging.
  uint64_t Add(std::string_view head, std::string_view body = {}, std::optional<uint64_t> body_checksum = {});
  void Seal() { Add({}); }

  std::span<const std::string_view> pieces() const { return pieces_; }
  uint64_t end() const { return end_; }

 private:
  std::deque<std::string> owned_;
  std::vector<std::string_view> pieces_;
  uint64_t end_ = 0;
};

// Bytes of a file, and what they should add up to.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

struct Frame {
  static constexpr uint64_t kSealBytes = 24;

  uint64_t offset = 0;
  std::string head;
  Extent body;

  uint64_t end() const { return body.offset + body.size; }
  bool is_seal() const { return head.empty(); }
};

// Reads a stored file, which may be growing. Thread-safe. It throws Damage for bytes that are wrong or
// missing, and Error if they cannot be read or are of a later version.
class FrameFile {
 public:
  static constexpr uint64_t kFirstFrame = 12;

  FrameFile(std::filesystem::path path, FileKind kind);

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const;

  Frame FrameAt(uint64_t offset) const;
  void Read(const Extent& extent, char* out) const;
  std::string Read(const Extent& extent) const;
  // Whatever lies between.
  bool HasSealAfter(uint64_t offset) const;

  template <typename... Values>
  void Unpack(const Frame& frame, Values&... values) const {
    try {
      storage::Unpack(frame.head, values...);
    } catch (const Error& error) {
      throw Damage(path_, frame.offset, error.what());
    }
  }

 private:
  // Fewer only at the end of the file.
  size_t ReadUpTo(uint64_t offset, char* out, size_t count) const;

  const std::filesystem::path path_;
  const Descriptor file_;
};

}  // namespace penstock::storage
