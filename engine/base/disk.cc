#include "engine/base/disk.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace penstock {

ssize_t Disk::Write(int descriptor, std::span<const std::string_view> pieces,
                    std::optional<uint64_t> offset) {
  std::array<iovec, 128> vectors;
  const auto count = static_cast<int>(std::min(pieces.size(), vectors.size()));
  for (int i = 0; i < count; ++i) vectors.at(i) = {const_cast<char*>(pieces[i].data()), pieces[i].size()};
  if (!offset) return ::writev(descriptor, vectors.data(), count);
  return ::pwritev(descriptor, vectors.data(), count, static_cast<off_t>(*offset));
}

int Disk::Sync(int descriptor) {
  struct stat status{};
  const bool is_folder = ::fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode);
  return (is_folder ? ::fsync(descriptor) : ::fdatasync(descriptor)) == 0 ? 0 : errno;
}

uint64_t Disk::FreeBytes(int descriptor) {
  struct statvfs status{};
  if (::fstatvfs(descriptor, &status) != 0 || status.f_blocks == 0) return UINT64_MAX;
  return uint64_t{::geteuid() == 0 ? status.f_bfree : status.f_bavail} * status.f_frsize;
}

Disk& Disk::System() {
  static Disk system;
  return system;
}

}  // namespace penstock
