// Compares each instruction set's Sort and Merge with the standard library's and with Highway's
// vqsort. Names are sort/SHAPE/PAIRS/SORTER and merge/SHAPE/PAIRS_PER_INPUT/MERGER.

#include <benchmark/benchmark.h>
#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "../unit/kernels/key_shapes.h"
#include "engine/kernels/kernels.h"

namespace penstock::engine {
namespace {

using namespace key_shapes;

// Small inputs come in batches of this many pairs, too many for the branch predictor to learn.
constexpr size_t kMinBatchPairs = size_t{1} << 17;

constexpr auto kKeyLess = [](const Pair& a, const Pair& b) { return a.key < b.key; };

// Whole inputs of `count` pairs each, end to end.
std::vector<Pair> MakeBatch(const Shape& shape, size_t count) {
  Random random(1);
  std::vector<Pair> batch(std::max(kMinBatchPairs / count, size_t{1}) * count);
  for (size_t i = 0; i < batch.size(); ++i) batch[i].key = shape.key(random, i % count, count);
  return batch;
}

// Times `work` alone, and reports the time it takes a pair.
void Measure(benchmark::State& state, size_t pairs, const std::function<void()>& prepare,
             const std::function<void()>& work) {
  while (state.KeepRunning()) {
    prepare();
    const auto start = std::chrono::steady_clock::now();
    work();
    benchmark::ClobberMemory();
    state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  state.counters["per_pair"] = {static_cast<double>(pairs),
                                benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void Sort(benchmark::State& state, const Shape& shape, size_t count, const Kernels& kernels) {
  const std::vector<Pair> input = MakeBatch(shape, count);
  std::vector<Pair> pairs(input.size());
  std::vector<Pair> scratch(count);
  Measure(
      state, input.size(), [&] { pairs = input; },
      [&] {
        for (size_t i = 0; i < pairs.size(); i += count) kernels.sort(&pairs[i], scratch.data(), count);
      });
}

// vqsort keeps the key in the second word, so it gets the same keys in its own layout.
void Vqsort(benchmark::State& state, const Shape& shape, size_t count) {
  std::vector<hwy::K64V64> input;
  for (const Pair& pair : MakeBatch(shape, count)) input.push_back({.value = input.size(), .key = pair.key});
  std::vector<hwy::K64V64> pairs(input.size());
  const hwy::Sorter sorter;
  Measure(
      state, input.size(), [&] { pairs = input; },
      [&] {
        for (size_t i = 0; i < pairs.size(); i += count) sorter(&pairs[i], count, hwy::SortAscending());
      });
}

void Merge(benchmark::State& state, const Shape& shape, size_t count, const Kernels& kernels) {
  std::vector<Pair> runs = MakeBatch(shape, 2 * count);
  std::vector<Pair> out(runs.size());
  for (size_t i = 0; i < runs.size(); i += count) KernelsFor(BestSimd()).sort(&runs[i], out.data(), count);
  Measure(
      state, runs.size(), [] {},
      [&] {
        for (size_t i = 0; i < runs.size(); i += 2 * count)
          kernels.merge(&runs[i], count, &runs[i + count], count, &out[i]);
      });
}

constexpr Kernels kStandardLibrary = {
    .sort = [](Pair* pairs, Pair*, size_t count) { std::sort(pairs, pairs + count, kKeyLess); },
    .merge =
        [](const Pair* left, size_t left_count, const Pair* right, size_t right_count, Pair* out) {
          std::merge(left, left + left_count, right, right + right_count, out, kKeyLess);
        }};

std::string Name(const std::string& operation, const Shape& shape, size_t count) {
  return operation + "/" + std::string(shape.name) + "/" + std::to_string(count) + "/";
}

template <typename... Arguments>
void Register(const std::string& name, const Arguments&... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), arguments...)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

void RegisterKernels(const std::string& name, decltype(&Sort) function, const Shape& shape, size_t count) {
  Register(name + "std", function, shape, count, kStandardLibrary);
  for (Simd simd : {Simd::kScalar, Simd::kAvx2, Simd::kAvx512}) {
    if (CpuSupports(simd))
      Register(name + std::string(SimdName(simd)), function, shape, count, KernelsFor(simd));
  }
}

void RegisterSort(const Shape& shape, size_t count) {
  const std::string name = Name("sort", shape, count);
  RegisterKernels(name, Sort, shape, count);
  Register(name + "vqsort", &Vqsort, shape, count);
}

void RegisterAll() {
  for (const Shape& shape : {kRandom, kHundredCopies, kFewKeys, kZipf, kMixedZipf}) {
    for (size_t count : {32'768, 130'000}) RegisterSort(shape, count);
  }
  for (const Shape& shape : {kSmallIntegers, kDoubles}) {
    for (size_t count : {2, 5, 10, 30, 100, 300}) RegisterSort(shape, count);
  }
  RegisterSort(kRandom, 10'000'000);
  for (const Shape& shape : {kRandom, kHundredCopies}) {
    for (size_t count : {4, 32, 1'000, 32'768, 2'000'000})
      RegisterKernels(Name("merge", shape, count), Merge, shape, count);
  }
}

}  // namespace
}  // namespace penstock::engine

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  penstock::engine::RegisterAll();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
