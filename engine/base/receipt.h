#pragma once

#include <cstdint>
#include <vector>

#include "engine/base/counters.h"

namespace penstock {

// What became of the rows of one or more messages. Each row is in exactly one count.
struct Receipt {
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;                // Good rows that no job was reading, and that nothing retains.
  std::vector<Rejection> rejections;  // The first few.
  bool unsaved = false;  // The table's log closed before it had them all, so they must not be acknowledged.
  bool dropped = false;  // The last job that read them failed or was cancelled, perhaps before it had done.
};

}  // namespace penstock
