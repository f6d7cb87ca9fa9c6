#pragma once

#include <cstddef>
#include <cstdint>

#include "memory/node_map.h"

namespace penstock::engine {

// What one task has read of the rows that were handed to it, by where they lay. Add once for many rows.
struct Reads {
  void Add(int from_node, size_t more_rows, size_t more_bytes) {
    rows += more_rows;
    bytes += more_bytes;
    if (from_node != memory::kAnyNode) (from_node == node ? local_bytes : remote_bytes) += more_bytes;
  }

  int node = memory::kAnyNode;  // The task's own.
  uint64_t rows = 0;
  uint64_t bytes = 0;
  // Of those, as far as it is known where they lay.
  uint64_t local_bytes = 0;
  uint64_t remote_bytes = 0;
};

}  // namespace penstock::engine
