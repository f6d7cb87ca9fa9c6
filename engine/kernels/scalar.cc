// Sort and Merge for any CPU.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "engine/kernels/network_sort.h"
#include "engine/kernels/scalar_merge.h"
#include "engine/kernels/targets.h"

namespace penstock::engine::kernels {
namespace {

struct Scalar {
  using Tags = uint32_t;
  static constexpr size_t kTagLanes = 1;
  static constexpr size_t kTagBatch = 1;
  static constexpr size_t kMaxLeafPairs = 32;
  static constexpr size_t kBucketPairs = 8;

  static KeyRange FindRange(const Pair* pairs, size_t count) {
    KeyRange range{pairs[0].key, pairs[0].key};
    for (size_t i = 1; i < count; ++i) {
      range.least = std::min(range.least, pairs[i].key);
      range.greatest = std::max(range.greatest, pairs[i].key);
    }
    return range;
  }

  static void MakeTags(const Pair* pairs, size_t first, uint64_t least, int shift, uint32_t* tags) {
    *tags = static_cast<uint32_t>((pairs[first].key - least) >> shift << kIndexBits | first);
  }

  static void Order(Tags& low, Tags& high) {
    const Tags lesser = low < high ? low : high;
    high = low < high ? high : low;
    low = lesser;
  }
};

}  // namespace

constinit const Kernels kScalarKernels = {.sort = NetworkSort<Scalar>::Sort, .merge = ScalarMerge};

}  // namespace penstock::engine::kernels
