#include "engine/kernels/kernels.h"

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "emulated_avx512.h"
#include "key_shapes.h"
#include "tests/support/catch.h"

namespace penstock::engine {
namespace {

using namespace key_shapes;

constexpr Shape kShapes[] = {kRandom,        kHundredCopies, kFewKeys, kZipf,           kMixedZipf,
                             kSmallIntegers, kDoubles,       kAllZero, kAllOnes,        kExtremes,
                             kAscending,     kDescending,    kOutlier, kEveryMagnitude, kNestedClusters};

// Pair i of an input points at kRecords[i].
constexpr size_t kMaxPairs = 70'000;
const std::byte kRecords[kMaxPairs] = {};

struct Target {
  std::string_view name;
  Kernels kernels;
};

std::vector<Target> NativeTargets() {
  std::vector<Target> targets;
  for (Simd simd : {Simd::kScalar, Simd::kAvx2, Simd::kAvx512}) {
    if (CpuSupports(simd)) targets.push_back({SimdName(simd), KernelsFor(simd)});
  }
  return targets;
}

std::vector<Target> AllTargets() {
  std::vector<Target> targets = NativeTargets();
  targets.push_back({"emulated avx512", kernels::kEmulatedAvx512Kernels});
  return targets;
}

bool KeyLess(const Pair& a, const Pair& b) { return a.key < b.key; }

std::vector<Pair> Sorted(std::vector<Pair> pairs) {
  std::sort(pairs.data(), pairs.data() + pairs.size(), KeyLess);
  return pairs;
}

// How many leading pairs of `actual` have the expected key and a record that had that key, used once.
size_t CountCorrect(const std::vector<Pair>& actual, const std::vector<Pair>& expected) {
  const size_t count = expected.size();
  std::vector<const Pair*> unused(count);
  for (const Pair& pair : expected) unused[pair.record - kRecords] = &pair;
  for (size_t i = 0; i < count; ++i) {
    const Pair pair = actual[i];
    const size_t record = reinterpret_cast<uintptr_t>(pair.record) - reinterpret_cast<uintptr_t>(kRecords);
    if (pair.key != expected[i].key || record >= count) return i;
    const Pair* original = std::exchange(unused[record], nullptr);
    if (original == nullptr || original->key != pair.key) return i;
  }
  return count;
}

// Every array is an allocation of its exact size, so AddressSanitizer sees any access outside it.
void CheckSort(const std::vector<Target>& targets, const Shape& shape, size_t count) {
  Random random(count);
  const std::vector<Pair> input = MakePairs(shape, count, random, kRecords);
  const std::vector<Pair> expected = Sorted(input);
  for (const Target& target : targets) {
    CAPTURE(target.name, shape.name, count);
    std::vector<Pair> pairs = input;
    std::vector<Pair> scratch(count);
    target.kernels.sort(pairs.data(), scratch.data(), count);
    REQUIRE(CountCorrect(pairs, expected) == count);
  }
}

void CheckMerge(const std::vector<Target>& targets, const Shape& left_shape, size_t left_count,
                const Shape& right_shape, size_t right_count) {
  Random random(left_count * kMaxPairs + right_count);
  const std::vector<Pair> left = Sorted(MakePairs(left_shape, left_count, random, kRecords));
  const std::vector<Pair> right = Sorted(MakePairs(right_shape, right_count, random, kRecords + left_count));
  std::vector<Pair> expected(left_count + right_count);
  std::merge(left.begin(), left.end(), right.begin(), right.end(), expected.begin(), KeyLess);
  for (const Target& target : targets) {
    CAPTURE(target.name, left_shape.name, left_count, right_shape.name, right_count);
    std::vector<Pair> out(expected.size());
    target.kernels.merge(left.data(), left_count, right.data(), right_count, out.data());
    REQUIRE(CountCorrect(out, expected) == expected.size());
  }
}

TEST_CASE("Sort agrees with std::sort around the size of every network") {
  const std::vector<Target> targets = AllTargets();
  for (const Shape& shape : kShapes) {
    for (size_t count = 0; count <= 18; ++count) CheckSort(targets, shape, count);
    for (size_t count : {31, 32, 33, 63, 64, 65, 100, 127, 128, 129, 255, 256, 257, 300, 1025}) {
      CheckSort(targets, shape, count);
    }
  }
}

TEST_CASE("Sort agrees with std::sort through nested radix passes") {
  const std::vector<Target> targets = NativeTargets();
  for (const Shape& shape : kShapes) CheckSort(targets, shape, 4'099);
  CheckSort(targets, kRandom, 66'001);
}

TEST_CASE("Sort fits in a small stack however deep its passes go") {
  // Each pass peels a few keys off the rest.
  std::vector<Pair> input(5'000);
  for (size_t i = 0; i < input.size(); ++i) input[i] = {i < 64 ? UINT64_MAX >> i : i % 2, kRecords + i};
  const std::vector<Pair> expected = Sorted(input);

  for (const Target& target : NativeTargets()) {
    CAPTURE(target.name);
    std::vector<Pair> pairs = input;
    std::vector<Pair> scratch(pairs.size());
    auto sort = [&] { target.kernels.sort(pairs.data(), scratch.data(), pairs.size()); };
    const auto run = [](void* function) -> void* {
      (*static_cast<decltype(sort)*>(function))();
      return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, size_t{256} << 10) == 0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, run, &sort) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
    REQUIRE(CountCorrect(pairs, expected) == pairs.size());
  }
}

TEST_CASE("Merge agrees with std::merge around the size of a block") {
  const std::vector<Target> targets = AllTargets();
  constexpr size_t kCounts[] = {0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 41};
  for (const Shape& shape : {kRandom, kFewKeys, kAllOnes, kExtremes}) {
    for (size_t left : kCounts) {
      for (size_t right : kCounts) CheckMerge(targets, shape, left, shape, right);
    }
  }
}

TEST_CASE("Merge agrees with std::merge on long, lopsided and disjoint runs") {
  const std::vector<Target> targets = AllTargets();
  for (const Shape& shape : kShapes) {
    CheckMerge(targets, shape, 301, shape, 258);
    CheckMerge(targets, shape, 5, shape, 200);
    CheckMerge(targets, shape, 400, shape, 19);
    CheckMerge(targets, shape, 70, kAscending, 50);
    CheckMerge(targets, shape, 50, kDescending, 70);
  }
}

TEST_CASE("Kernels take arrays that have only Pair's alignment") {
  struct alignas(64) Arrays {
    uint64_t offset;
    Pair pairs[300];
    Pair scratch[300];
  };
  Random random(1);
  const std::vector<Pair> input = MakePairs(kRandom, 300, random, kRecords);
  for (const Target& target : AllTargets()) {
    CAPTURE(target.name);
    Arrays arrays;
    std::copy(input.begin(), input.end(), arrays.pairs);
    target.kernels.sort(arrays.pairs, arrays.scratch, 270);
    target.kernels.sort(arrays.pairs + 270, arrays.scratch, 30);
    target.kernels.merge(arrays.pairs, 270, arrays.pairs + 270, 30, arrays.scratch);
    REQUIRE(CountCorrect({arrays.scratch, arrays.scratch + 300}, Sorted(input)) == 300);
  }
}

TEST_CASE("The best instruction set is the widest that the CPU supports") {
  CHECK(CpuSupports(Simd::kScalar));
  CHECK(SimdName(BestSimd()) == NativeTargets().back().name);
}

TEST_CASE("Instruction sets are spelled as engine.simd spells them") {
  CHECK(ParseSimd("scalar") == Simd::kScalar);
  CHECK(ParseSimd("avx2") == Simd::kAvx2);
  CHECK(ParseSimd("avx512") == Simd::kAvx512);
  CHECK_FALSE(ParseSimd("auto").has_value());
  CHECK_FALSE(ParseSimd("").has_value());
}

}  // namespace
}  // namespace penstock::engine
