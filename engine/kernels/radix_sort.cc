#include "engine/kernels/radix_sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace penstock::engine::kernels {
namespace {

// The least bounds the passes over skewed keys. The greatest bounds the cache lines and pages that
// a pass writes at once.
constexpr int kMinDigitBits = 5;
constexpr int kMaxDigitBits = 11;

// Nested passes use 64 bits of digits at most between them, so they fit in this many counters.
constexpr size_t kMaxCounters = size_t{64 / kMaxDigitBits + 1} << kMaxDigitBits;

// The hardware cannot follow a stream of writes for every bucket. Fetching two cache lines ahead of
// each pays once a run and its copy outgrow a core's own cache.
constexpr size_t kPrefetchPairs = 8;
constexpr size_t kMaxCachedPairs = size_t{1} << 16;

// Up to here, comparing every two keys takes less time than the latency of a network.
constexpr size_t kMaxRankedPairs = 12;
static_assert(kMaxRankedPairs + 1 >= kMinLeafPairs);

int BitWidth(uint64_t value) { return 64 - std::countl_zero(value); }

// The top bits of a key's distance from the least key. Measuring from there, rather than skipping
// a common prefix, also spreads small integers of both signs, whose keys share no bit.
struct Digit {
  Digit(KeyRange range, int bits)
      : least(range.least), shift(std::max(BitWidth(range.greatest - range.least) - bits, 0)) {}

  size_t Of(uint64_t key) const { return (key - least) >> shift; }
  bool IsWholeKey() const { return shift == 0; }

  uint64_t least;
  int shift;
};

// Puts each pair at its rank, which takes no branch that depends on a key.
template <size_t kCount>
void SortByRank(const Pair* pairs, Pair* out) {
  Pair copy[kCount];
  size_t ranks[kCount];
#pragma GCC unroll 16
  for (size_t i = 0; i < kCount; ++i) {
    copy[i] = pairs[i];
    ranks[i] = i;
#pragma GCC unroll 16
    for (size_t earlier = 0; earlier < i; ++earlier) {
      const bool inverted = copy[i].key < copy[earlier].key;
      ranks[i] -= inverted;
      ranks[earlier] += inverted;
    }
  }
#pragma GCC unroll 16
  for (size_t i = 0; i < kCount; ++i) out[ranks[i]] = copy[i];
}

// Sorts up to kMaxRankedPairs pairs. `out` may be `pairs`.
void SortFew(const Pair* pairs, size_t count, Pair* out) {
  static constexpr auto kByCount = []<size_t... kIndexes>(std::index_sequence<kIndexes...>) {
    return std::array{&SortByRank<kIndexes + 1>...};
  }(std::make_index_sequence<kMaxRankedPairs>());
  if (count > 0) kByCount[count - 1](pairs, out);
}

// Pairs move back and forth between the caller's two arrays, at the same offsets in each.
struct Run {
  Pair* pairs;   // Where they are.
  Pair* spare;   // The same place in the other array.
  Pair* result;  // Where they must end up: one of those two.
  size_t count;

  Run Slice(size_t begin, size_t end) const {
    return {pairs + begin, spare + begin, result + begin, end - begin};
  }
  void Finish() const {
    if (pairs != result) std::copy_n(pairs, count, result);
  }
};

void SortLeaf(const SortSteps& steps, Run run);

// Finishes a leaf that is in order of `prefix`. Keys that tie differ in kPrefixBits fewer bits, so
// this nests twice at most.
void SortTies(const SortSteps& steps, Run run, Digit prefix) {
  for (size_t i = 1; i < run.count; ++i) {
    if (run.pairs[i - 1].key <= run.pairs[i].key) continue;
    const size_t tied = prefix.Of(run.pairs[i].key);
    size_t begin = i - 1;
    while (begin > 0 && prefix.Of(run.pairs[begin - 1].key) == tied) --begin;
    while (i + 1 < run.count && prefix.Of(run.pairs[i + 1].key) == tied) ++i;
    SortLeaf(steps, run.Slice(begin, i + 1));
  }
}

void SortLeaf(const SortSteps& steps, Run run) {
  if (run.count <= kMaxRankedPairs) return SortFew(run.pairs, run.count, run.result);
  const KeyRange range = steps.find_range(run.pairs, run.count);
  if (range.least == range.greatest) return run.Finish();

  if (run.pairs == run.result) {
    std::copy_n(run.pairs, run.count, run.spare);
    std::swap(run.pairs, run.spare);
  }
  const Digit prefix(range, kPrefixBits);
  if (steps.sort_by_prefix(run.pairs, run.count, prefix.least, prefix.shift, run.result)) return;
  std::swap(run.pairs, run.spare);
  SortTies(steps, run, prefix);
}

// Shares the bits that it takes to reach buckets of the wanted size evenly among the fewest passes.
int ChooseDigitBits(const SortSteps& steps, size_t count, KeyRange range) {
  const int range_bits = BitWidth(range.greatest - range.least);
  // One bucket a key needs no leaves at all, which is worth more buckets than usual.
  if (range_bits <= std::min(kMaxDigitBits, BitWidth(count))) return range_bits;
  const int bits = std::min(BitWidth((count - 1) / steps.bucket_pairs), range_bits);
  // Buckets of twice the size still fit in a leaf, so the last bit is not worth another pass.
  const int passes = std::max((bits - 1 + kMaxDigitBits - 1) / kMaxDigitBits, 1);
  return std::clamp((bits + passes - 1) / passes, kMinDigitBits, kMaxDigitBits);
}

// Copies pairs to `out` in order of their digit, and leaves in `ends` where each bucket ends.
void Distribute(const Pair* pairs, size_t count, Digit digit, size_t buckets, size_t* ends, Pair* out) {
  std::fill_n(ends, buckets, 0);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) ++ends[digit.Of(pairs[i].key)];
  size_t begin = 0;
  for (size_t bucket = 0; bucket < buckets; ++bucket) begin += std::exchange(ends[bucket], begin);

  if (count <= kMaxCachedPairs) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) out[ends[digit.Of(pairs[i].key)]++] = pairs[i];
    return;
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    const size_t position = ends[digit.Of(pairs[i].key)]++;
    __builtin_prefetch(out + std::min(position + kPrefetchPairs, count), /*for writing*/ 1);
    out[position] = pairs[i];
  }
}

// `counters` is the part of a stack of them that no enclosing pass is using.
void SortRun(const SortSteps& steps, Run run, size_t* counters) {
  if (run.count <= steps.max_leaf_pairs) return SortLeaf(steps, run);
  const KeyRange range = steps.find_range(run.pairs, run.count);
  if (range.least == range.greatest) return run.Finish();

  const Digit digit(range, ChooseDigitBits(steps, run.count, range));
  const size_t buckets = digit.Of(range.greatest) + 1;
  size_t* const ends = counters;
  Distribute(run.pairs, run.count, digit, buckets, ends, run.spare);
  std::swap(run.pairs, run.spare);
  if (digit.IsWholeKey()) return run.Finish();

  size_t begin = 0;
  for (size_t bucket = 0; bucket < buckets; ++bucket) {
    // A network costs the same full or not, so small neighbours share one.
    while (bucket + 1 < buckets && ends[bucket + 1] - begin <= steps.max_leaf_pairs) ++bucket;
    SortRun(steps, run.Slice(begin, ends[bucket]), counters + buckets);
    begin = ends[bucket];
  }
}

// Apart from its caller, so that small sorts do not pay for this frame.
[[gnu::noinline]] void SortLongRun(const SortSteps& steps, Run run) {
  size_t counters[kMaxCounters];
  SortRun(steps, run, counters);
}

}  // namespace

void RadixSort(const SortSteps& steps, Pair* pairs, Pair* scratch, size_t count) {
  if (count <= kMaxRankedPairs) return SortFew(pairs, count, pairs);
  const Run run{.pairs = pairs, .spare = scratch, .result = pairs, .count = count};
  if (count <= steps.max_leaf_pairs) return SortLeaf(steps, run);
  SortLongRun(steps, run);
}

}  // namespace penstock::engine::kernels
