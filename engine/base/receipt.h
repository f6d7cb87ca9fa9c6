#pragma once

#include <cstdint>
#include <vector>

#include "engine/base/counters.h"

namespace penstock {

// What became of the rows of one or more messages. Each row is in exactly one count.
struct Receipt {
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;                // Good rows that no job was reading.
  std::vector<Rejection> rejections;  // The first few.
};

}  // namespace penstock
