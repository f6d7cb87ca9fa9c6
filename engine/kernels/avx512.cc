// Sort and Merge on AVX-512F alone, which is all that Knights Landing shares with later CPUs.
// Read targets.h before calling anything new from this file.

// The tests build this file a second time, on portable intrinsics that they include ahead of it.
#if !defined(PENSTOCK_EMULATED_AVX512)
// GCC 12 warns of the undefined vectors that its own intrinsics make on purpose (its bug 105593).
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include <cstddef>
#include <cstdint>

#include "engine/kernels/network_merge.h"
#include "engine/kernels/network_sort.h"
#include "engine/kernels/targets.h"

namespace penstock::engine::kernels {
namespace {

// A bit for each of 16 lanes, set where lane ^ flip is a lower one.
consteval unsigned UpperLanes(unsigned flip) {
  unsigned mask = 0;
  for (unsigned lane = 0; lane < 16; ++lane) mask |= (lane ^ flip) < lane ? 1U << lane : 0;
  return mask;
}

struct Avx512 {
  using Tags = __m512i;
  static constexpr size_t kTagLanes = 16;
  static constexpr size_t kTagBatch = 8;
  static constexpr size_t kMaxLeafPairs = 256;
  static constexpr size_t kBucketPairs = 64;
  static constexpr size_t kMergePairs = 8;

  // Eight pairs, taken apart.
  struct Block {
    __m512i keys;
    __m512i records;
  };

  // `words` gives the place of each lane's key among the block's sixteen 64-bit words.
  static Block Load(const Pair* pairs, __m512i words) {
    const __m512i front = _mm512_loadu_si512(pairs);
    const __m512i back = _mm512_loadu_si512(pairs + 4);
    return {_mm512_permutex2var_epi64(front, words, back),
            _mm512_permutex2var_epi64(front, _mm512_or_si512(words, _mm512_set1_epi64(1)), back)};
  }
  static Block Load(const Pair* pairs) { return Load(pairs, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14)); }
  static Block LoadReversed(const Pair* pairs) {
    return Load(pairs, _mm512_setr_epi64(14, 12, 10, 8, 6, 4, 2, 0));
  }

  static void Store(Block block, Pair* out) {
    const __m512i front = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    const __m512i back = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
    _mm512_storeu_si512(out, _mm512_permutex2var_epi64(block.keys, front, block.records));
    _mm512_storeu_si512(out + 4, _mm512_permutex2var_epi64(block.keys, back, block.records));
  }

  // Gives each 64-bit lane i the value of lane i ^ flip.
  static __m512i Flip(__m512i words, int flip) {
    const __m512i lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm512_permutexvar_epi64(_mm512_xor_si512(lanes, _mm512_set1_epi64(flip)), words);
  }

  static KeyRange FindRange(const Pair* pairs, size_t count) {
    __m512i least = Load(pairs + count - 8).keys;
    __m512i greatest = least;
    for (size_t i = 0; i + 8 < count; i += 8) {
      const __m512i keys = Load(pairs + i).keys;
      least = _mm512_min_epu64(least, keys);
      greatest = _mm512_max_epu64(greatest, keys);
    }
    for (int flip = 4; flip > 0; flip /= 2) {
      least = _mm512_min_epu64(least, Flip(least, flip));
      greatest = _mm512_max_epu64(greatest, Flip(greatest, flip));
    }
    return {FirstWord(least), FirstWord(greatest)};
  }

  static uint64_t FirstWord(__m512i words) { return _mm_cvtsi128_si64(_mm512_castsi512_si128(words)); }

  static void MakeTags(const Pair* pairs, size_t first, uint64_t least, int shift, uint32_t* tags) {
    const __m512i distances =
        _mm512_sub_epi64(Load(pairs + first).keys, _mm512_set1_epi64(static_cast<int64_t>(least)));
    const __m512i prefixes = _mm512_srlv_epi64(distances, _mm512_set1_epi64(shift));
    const __m512i low_halves = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 0, 0, 0, 0, 0, 0, 0, 0);
    const __m256i narrow = _mm512_castsi512_si256(_mm512_permutexvar_epi32(low_halves, prefixes));
    const __m256i indexes = _mm256_add_epi32(_mm256_set1_epi32(static_cast<int>(first)),
                                             _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(tags),
                        _mm256_or_si256(_mm256_slli_epi32(narrow, kIndexBits), indexes));
  }

  static void Order(Tags& low, Tags& high) {
    const Tags lesser = _mm512_min_epu32(low, high);
    high = _mm512_max_epu32(low, high);
    low = lesser;
  }

  template <unsigned kFlip>
  static Tags Exchange(Tags own, Tags other) {
    constexpr auto kUpper = static_cast<__mmask16>(UpperLanes(kFlip));
    const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const Tags partner = _mm512_permutexvar_epi32(_mm512_xor_si512(lanes, _mm512_set1_epi32(kFlip)), other);
    return _mm512_mask_max_epu32(_mm512_min_epu32(own, partner), kUpper, own, partner);
  }

  // Orders the pairs that are kDistance lanes apart. On a tie, both keep their own records.
  template <int kDistance>
  static Block Clean(Block block) {
    constexpr auto kUpper = static_cast<__mmask8>(UpperLanes(kDistance));
    const __m512i partner = Flip(block.keys, kDistance);
    const __m512i keys =
        _mm512_mask_max_epu64(_mm512_min_epu64(block.keys, partner), kUpper, block.keys, partner);
    const __mmask8 stays = _mm512_cmpeq_epi64_mask(keys, block.keys);
    return {keys, _mm512_mask_blend_epi64(stays, Flip(block.records, kDistance), block.records)};
  }

  // The bitonic merge: against a reversed block, the lesser of each lane are the lower half of
  // all sixteen pairs and the greater are the upper half, and each half is bitonic.
  template <Half kHalf>
  static ptrdiff_t MergeHalf(const Pair* left_pairs, const Pair* right_pairs, Pair* out) {
    const Block left = Load(left_pairs);
    const Block right = LoadReversed(right_pairs);
    const __mmask8 from_left = kHalf == Half::kLower ? _mm512_cmple_epu64_mask(left.keys, right.keys)
                                                     : _mm512_cmpge_epu64_mask(left.keys, right.keys);
    const Block half = {_mm512_mask_blend_epi64(from_left, right.keys, left.keys),
                        _mm512_mask_blend_epi64(from_left, right.records, left.records)};
    Store(Clean<1>(Clean<2>(Clean<4>(half))), out);
    return __builtin_popcount(from_left);
  }
};

}  // namespace

constinit const Kernels kAvx512Kernels = {.sort = NetworkSort<Avx512>::Sort, .merge = NetworkMerge<Avx512>};

}  // namespace penstock::engine::kernels
