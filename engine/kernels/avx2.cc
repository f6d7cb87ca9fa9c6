// Sort and Merge on AVX2. Read targets.h before calling anything new from this file.

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "engine/kernels/network_merge.h"
#include "engine/kernels/network_sort.h"
#include "engine/kernels/targets.h"

namespace penstock::engine::kernels {
namespace {

struct Avx2 {
  using Tags = __m256i;
  static constexpr size_t kTagLanes = 8;
  static constexpr size_t kTagBatch = 8;
  static constexpr size_t kMaxLeafPairs = 256;
  static constexpr size_t kBucketPairs = 64;
  static constexpr size_t kMergePairs = 4;

  // Four pairs, taken apart. Unpacking stays within 128-bit halves, so the lanes hold pairs 0, 2, 1
  // and 3 in that order.
  struct Block {
    __m256i keys;
    __m256i records;
  };

  static Block Load(const Pair* pairs) {
    const __m256i front = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(pairs));
    const __m256i back = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(pairs + 2));
    return {_mm256_unpacklo_epi64(front, back), _mm256_unpackhi_epi64(front, back)};
  }

  // AVX2 compares only signed words. This maps unsigned order to signed order, and back.
  static __m256i FlipSign(__m256i keys) { return _mm256_xor_si256(keys, _mm256_set1_epi64x(INT64_MIN)); }

  static __m256i Min(__m256i a, __m256i b) { return _mm256_blendv_epi8(a, b, _mm256_cmpgt_epi64(a, b)); }
  static __m256i Max(__m256i a, __m256i b) { return _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b)); }
  static __m256i SwapHalves(__m256i words) {
    return _mm256_permute4x64_epi64(words, _MM_SHUFFLE(1, 0, 3, 2));
  }
  static __m256i SwapNeighbours(__m256i words) {
    return _mm256_shuffle_epi32(words, _MM_SHUFFLE(1, 0, 3, 2));
  }
  static __m256i Reverse(__m256i words) { return _mm256_permute4x64_epi64(words, _MM_SHUFFLE(0, 1, 2, 3)); }
  static uint64_t FirstWord(__m256i words) { return _mm_cvtsi128_si64(_mm256_castsi256_si128(words)); }

  static KeyRange FindRange(const Pair* pairs, size_t count) {
    const auto keys_at = [pairs](size_t i) { return FlipSign(Load(pairs + i).keys); };
    __m256i least = Min(keys_at(count - 8), keys_at(count - 4));
    __m256i greatest = Max(keys_at(count - 8), keys_at(count - 4));
    for (size_t i = 0; i + 8 < count; i += 8) {
      least = Min(least, Min(keys_at(i), keys_at(i + 4)));
      greatest = Max(greatest, Max(keys_at(i), keys_at(i + 4)));
    }
    least = Min(least, SwapHalves(least));
    greatest = Max(greatest, SwapHalves(greatest));
    return {FirstWord(FlipSign(Min(least, SwapNeighbours(least)))),
            FirstWord(FlipSign(Max(greatest, SwapNeighbours(greatest))))};
  }

  static void MakeTags(const Pair* pairs, size_t first, uint64_t least, int shift, uint32_t* tags) {
    const auto prefixes_at = [=](size_t i) {
      const __m256i distances =
          _mm256_sub_epi64(Load(pairs + i).keys, _mm256_set1_epi64x(static_cast<int64_t>(least)));
      return _mm256_srlv_epi64(distances, _mm256_set1_epi64x(shift));
    };
    const __m256i mixed = _mm256_or_si256(_mm256_slli_epi64(prefixes_at(first), kIndexBits),
                                          _mm256_slli_epi64(prefixes_at(first + 4), 32 + kIndexBits));
    const __m256i in_order = _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 2, 6, 1, 5, 3, 7));
    const __m256i indexes = _mm256_add_epi32(_mm256_set1_epi32(static_cast<int>(first)),
                                             _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(tags), _mm256_or_si256(in_order, indexes));
  }

  static void Order(Tags& low, Tags& high) {
    const Tags lesser = _mm256_min_epu32(low, high);
    high = _mm256_max_epu32(low, high);
    low = lesser;
  }

  template <unsigned kFlip>
  static Tags Exchange(Tags own, Tags other) {
    constexpr int kUpperLanes = kFlip >= 4 ? 0xf0 : kFlip >= 2 ? 0xcc : 0xaa;
    constexpr int kWithinHalves = _MM_SHUFFLE(3, 2, 1, 0) ^ (kFlip % 4 * 0x55);
    if constexpr (kFlip >= 4) other = SwapHalves(other);
    if constexpr (kFlip % 4 != 0) other = _mm256_shuffle_epi32(other, kWithinHalves);
    return _mm256_blend_epi32(_mm256_min_epu32(own, other), _mm256_max_epu32(own, other), kUpperLanes);
  }

  static Block Select(__m256i mask, Block if_set, Block if_clear) {
    return {_mm256_blendv_epi8(if_clear.keys, if_set.keys, mask),
            _mm256_blendv_epi8(if_clear.records, if_set.records, mask)};
  }

  // The bitonic merge: against a reversed block, the lesser of each lane are the lower half of
  // all eight pairs and the greater are the upper half, and each half is bitonic.
  template <Half kHalf>
  static ptrdiff_t MergeHalf(const Pair* left_pairs, const Pair* right_pairs, Pair* out) {
    Block left = Load(left_pairs);
    Block right = Load(right_pairs);
    left.keys = FlipSign(left.keys);
    right = {Reverse(FlipSign(right.keys)), Reverse(right.records)};
    const __m256i from_left = kHalf == Half::kLower ? _mm256_cmpgt_epi64(right.keys, left.keys)
                                                    : _mm256_cmpgt_epi64(left.keys, right.keys);
    Block half = Select(from_left, left, right);

    // Pairs two apart, then one apart. Both lanes follow the lower one's verdict, even on a tie.
    Block partner = {SwapNeighbours(half.keys), SwapNeighbours(half.records)};
    __m256i inverted = _mm256_cmpgt_epi64(half.keys, partner.keys);
    half = Select(_mm256_unpacklo_epi64(inverted, inverted), partner, half);
    partner = {SwapHalves(half.keys), SwapHalves(half.records)};
    inverted = _mm256_cmpgt_epi64(half.keys, partner.keys);
    half = Select(_mm256_permute4x64_epi64(inverted, _MM_SHUFFLE(1, 0, 1, 0)), partner, half);

    const __m256i keys = FlipSign(half.keys);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_unpacklo_epi64(keys, half.records));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + 2), _mm256_unpackhi_epi64(keys, half.records));
    return __builtin_popcount(_mm256_movemask_pd(_mm256_castsi256_pd(from_left)));
  }
};

}  // namespace

constinit const Kernels kAvx2Kernels = {.sort = NetworkSort<Avx2>::Sort, .merge = NetworkMerge<Avx2>};

}  // namespace penstock::engine::kernels
