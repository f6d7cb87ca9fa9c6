#include "ingress/storage/frames.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ingress/storage/stored_file.h"

namespace penstock::storage {
namespace {

static_assert(std::endian::native == std::endian::little);

struct FrameHeader {
  uint64_t checksum;  // Of the rest of this and the head, seeded with the frame's offset.
  uint32_t head_bytes;
  uint32_t body_bytes;
  uint64_t body_checksum;
};
static_assert(std::has_unique_object_representations_v<FrameHeader>);

std::string_view MagicOf(FileKind kind) {
  constexpr std::array kMagics = {"PNSTlog\n", "PNSTdef\n", "PNSTjob\n", "PNSTout\n"};
  return kMagics.at(static_cast<size_t>(kind));
}

// Of a header and its head. The seed keeps a frame from passing in another place, such as within a body.
uint64_t FrameChecksum(std::string_view bytes, uint64_t offset) {
  bytes.remove_prefix(sizeof(FrameHeader::checksum));
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), offset);
}

FrameHeader FrameHeaderOf(std::string_view bytes) {
  FrameHeader header{};
  std::memcpy(&header, bytes.data(), sizeof(header));
  return header;
}

}  // namespace

uint64_t Checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

Damage::Damage(const std::filesystem::path& path, uint64_t offset, const std::string& cause)
    : Error(fmt::format("{} is damaged at offset {}: {}", path.string(), offset, cause),
            "put the file back from a copy, or see \"Damage\" in docs/reliability.md for how to go on "
            "without it") {}

FrameBatch::FrameBatch(FileKind kind) : end_(FrameFile::kFirstFrame) {
  std::string& preamble = owned_.emplace_back(MagicOf(kind));
  preamble.append(reinterpret_cast<const char*>(&kStoredVersion), sizeof(kStoredVersion));
  pieces_.emplace_back(preamble);
}

uint64_t FrameBatch::Add(std::string_view head, std::string_view body,
                         std::optional<uint64_t> body_checksum) {
  constexpr size_t kLeastAlignedBytes = 32 * kBlockBytes;
  const uint64_t unpadded_offset = end_ + sizeof(FrameHeader) + head.size();
  const size_t padding = body.size() < kLeastAlignedBytes
                             ? 0
                             : (reinterpret_cast<uintptr_t>(body.data()) - unpadded_offset) % kBlockBytes;
  if (head.size() + padding > UINT32_MAX || body.size() > UINT32_MAX)
    throw Error("a record to be stored is over 4 GiB");
  FrameHeader header{0, static_cast<uint32_t>(head.size() + padding), static_cast<uint32_t>(body.size()),
                     body_checksum ? *body_checksum : Checksum(body)};
  std::string& bytes = owned_.emplace_back(reinterpret_cast<const char*>(&header), sizeof(header));
  bytes.append(head).append(padding, '\0');
  header.checksum = FrameChecksum(bytes, end_);
  std::memcpy(bytes.data(), &header, sizeof(header));
  pieces_.emplace_back(bytes);
  if (!body.empty()) pieces_.push_back(body);
  end_ += bytes.size() + body.size();
  return end_ - body.size();
}

FrameFile::FrameFile(std::filesystem::path path, FileKind kind)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (const int code = errno; !file_) throw SystemError("cannot read " + path_.string(), code);
  std::array<char, kFirstFrame> preamble{};
  const std::string_view magic = MagicOf(kind);
  if (ReadUpTo(0, preamble.data(), preamble.size()) != preamble.size() ||
      std::string_view(preamble.data(), magic.size()) != magic)
    throw Damage(path_, 0, "it does not start as such a file does");
  uint32_t version = 0;
  std::memcpy(&version, preamble.data() + magic.size(), sizeof(version));
  if (version != kStoredVersion) {
    throw Error(fmt::format("{} is of version {} (at offset {}), and this program reads version {}",
                            path_.string(), version, magic.size(), kStoredVersion),
                "run the release of Penstock that wrote it, or a later one");
  }
}

uint64_t FrameFile::size() const {
  struct stat status{};
  if (::fstat(file_.get(), &status) == 0) return static_cast<uint64_t>(status.st_size);
  const int code = errno;
  throw SystemError("cannot read " + path_.string(), code);
}

size_t FrameFile::ReadUpTo(uint64_t offset, char* out, size_t count) const {
  size_t done = 0;
  while (done < count) {
    const ssize_t got = ::pread(file_.get(), out + done, count - done, static_cast<off_t>(offset + done));
    const int code = errno;
    if (got == 0) break;
    if (got < 0 && code != EINTR)
      throw SystemError(fmt::format("cannot read {} at offset {}", path_.string(), offset + done), code);
    done += static_cast<size_t>(std::max<ssize_t>(got, 0));
  }
  return done;
}

Frame FrameFile::FrameAt(uint64_t offset) const {
  constexpr size_t kUsualBytes = 512;
  const auto cut_short = [&] { return Damage(path_, offset, "the file ends before the record does"); };
  std::string bytes(kUsualBytes, '\0');
  const size_t got = ReadUpTo(offset, bytes.data(), bytes.size());
  if (got < sizeof(FrameHeader)) throw cut_short();
  const FrameHeader header = FrameHeaderOf(bytes);
  const size_t wanted = sizeof(header) + header.head_bytes;
  if (wanted > got && offset + wanted > size()) throw cut_short();
  bytes.resize(wanted);
  if (wanted > got) ReadUpTo(offset + got, bytes.data() + got, wanted - got);
  if (FrameChecksum(bytes, offset) != header.checksum) throw Damage(path_, offset, "a checksum is wrong");
  return {offset, bytes.substr(sizeof(header)), {offset + wanted, header.body_bytes, header.body_checksum}};
}

void FrameFile::Read(const Extent& extent, char* out) const {
  if (extent.offset > INT64_MAX / 2 || ReadUpTo(extent.offset, out, extent.size) != extent.size)
    throw Damage(path_, extent.offset, "the file ends before the record does");
  if (Checksum({out, extent.size}) != extent.checksum)
    throw Damage(path_, extent.offset,
                 fmt::format("the checksum of the next {} bytes is wrong", extent.size));
}

std::string FrameFile::Read(const Extent& extent) const {
  if (extent.size > size()) throw Damage(path_, extent.offset, "the file ends before the record does");
  std::string bytes(extent.size, '\0');
  Read(extent, bytes.data());
  return bytes;
}

bool FrameFile::HasSealAfter(uint64_t offset) const {
  constexpr size_t kStepBytes = size_t{256} << 10;
  const FrameHeader empty{0, 0, 0, Checksum({})};
  constexpr size_t kSkipped = sizeof(empty.checksum);
  const std::string_view wanted(reinterpret_cast<const char*>(&empty) + kSkipped, sizeof(empty) - kSkipped);
  std::string buffer(kStepBytes + sizeof(empty), '\0');
  for (;; offset += kStepBytes) {
    const std::string_view bytes(buffer.data(), ReadUpTo(offset, buffer.data(), buffer.size()));
    for (size_t at = kSkipped; (at = bytes.find(wanted, at)) != std::string_view::npos; ++at) {
      const std::string_view seal = bytes.substr(at - kSkipped, sizeof(empty));
      if (FrameChecksum(seal, offset + at - kSkipped) == FrameHeaderOf(seal).checksum) return true;
    }
    if (bytes.size() < buffer.size()) return false;
  }
}

}  // namespace penstock::storage
