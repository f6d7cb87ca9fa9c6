#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "engine/base/complaints.h"

namespace penstock {

// The calls on which durability rests, so that tests can fail them, and can tell what a power cut would
// leave. It also keeps what the writers that wait for the disk have to say. Thread-safe.
class Disk : public Complaints {
 public:
  virtual ~Disk() = default;

  // As pwritev(2), or writev(2) with no offset. It may leave some of the pieces.
  virtual ssize_t Write(int descriptor, std::span<const std::string_view> pieces,
                        std::optional<uint64_t> offset);
  // Of a file's contents or a folder's names. 0, or the error's number.
  virtual int Sync(int descriptor);
  // On the file system of that file. As much as can be, if it does not tell.
  virtual uint64_t FreeBytes(int descriptor);

  static Disk& System();
};

}  // namespace penstock
