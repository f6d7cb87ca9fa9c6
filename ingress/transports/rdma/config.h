#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include "engine/base/address.h"

namespace penstock::ingress {

// The rdma.* settings.
struct RdmaConfig {
  static constexpr size_t kLeastSlots = 4;

  std::optional<Address> address;    // RDMA is off without one. A port of 0 takes any free one.
  std::optional<size_t> pool_bytes;  // If empty, it suits the engine.
  size_t slot_bytes = size_t{256} << 10;
  std::chrono::milliseconds timeout{5'000};
  std::string token;  // That producers must have. Empty for none.
};

}  // namespace penstock::ingress
