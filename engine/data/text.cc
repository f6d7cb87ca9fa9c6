#include "engine/data/text.h"

#include <algorithm>
#include <limits>

#include "engine/base/error.h"

namespace penstock::engine {

void TextArena::Clear() {
  blocks_.clear();
  next_ = nullptr;
  room_bytes_ = 0;
  used_bytes_ = 0;
}

void TextArena::Grow(size_t bytes) {
  constexpr size_t kFirstBlockBytes = 4 << 10;
  constexpr size_t kLargestBlockBytes = 256 << 10;
  if (bytes > std::numeric_limits<uint32_t>::max()) throw Error("a string is longer than 4 GiB");
  const size_t block_bytes = memory::SlabAllocator::RoundUp(
      std::max(bytes, std::clamp(used_bytes_, kFirstBlockBytes, kLargestBlockBytes)));
  blocks_.push_back(allocator_.Records(block_bytes));
  next_ = reinterpret_cast<char*>(blocks_.back().data());
  room_bytes_ = block_bytes;
}

}  // namespace penstock::engine
