// How fast each format decodes a piece that is in cache. Names are FORMAT/TABLE/SIMD.

#include <benchmark/benchmark.h>

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "engine/base/value_text.h"
#include "engine/data/fields.h"
#include "engine/kernels/vectorised.h"
#include "ingress/formats/format.h"

namespace penstock::ingress {
namespace {

using Random = std::mt19937_64;

// Too many for the branch predictor to learn.
constexpr size_t kRows = 16 * engine::kBatchRows;
constexpr EventTime kStart = 1'700'000'000'000;

struct Table {
  std::string name;
  Schema columns;
  std::function<std::string(Random&, EventTime)> csv_row;
};

std::string Below(uint64_t limit, Random& random) { return std::to_string(random() % limit); }

std::vector<Table> Tables() {
  const Type chars{TypeId::kChar, 20};
  return {
      {"integers",
       {{"ms", Type::kBigInt}, {"k", Type::kBigInt}, {"v", Type::kBigInt}},
       [](Random& random, EventTime time) {
         return std::to_string(time) + "," + Below(INT64_MAX, random) + "," + Below(1'000'000, random);
       }},
      {"readings",
       {{"ts", Type::kTimestamp}, {"house", Type::kInt}, {"watts", Type::kDouble}, {"on", Type::kBoolean}},
       [](Random& random, EventTime time) {
         return TimestampText(time) + "," + Below(40, random) + "," + Below(3000, random) + "." +
                Below(1000, random) + (random() % 2 == 0 ? ",true" : ",false");
       }},
      {"strings",
       {{"ts", Type::kTimestamp}, {"user", chars}, {"city", chars}},
       [](Random& random, EventTime time) {
         return TimestampText(time) + ",user-" + Below(100'000, random) +
                (random() % 4 == 0 ? ",\"Washington, D.C.\"" : ",Oslo");
       }},
  };
}

FormatPtr FormatOf(const Table& table, const std::string& name) {
  Options options({Option{"format", name}});
  return MakeFormat(table.columns, options, true);
}

std::string BytesOf(const Table& table, const Format& format, memory::Pool& pool) {
  Random random(1);
  std::string bytes;
  for (size_t first = 0; first < kRows; first += engine::kBatchRows) {
    std::string csv;
    for (size_t row = first; row < first + engine::kBatchRows; ++row)
      csv.append(table.csv_row(random, kStart + static_cast<EventTime>(row))).append("\n");
    const engine::BundleRef bundle = FormatOf(table, "csv")->Decode({csv, nullptr}, "", pool).bundle;
    std::vector<engine::Vector> vectors;
    vectors.reserve(table.columns.size());
    std::vector<const engine::Vector*> columns;
    for (const engine::Field& field : bundle->layout().fields) {
      columns.push_back(&vectors.emplace_back(field.type.lane()));
      engine::LoadField(field, bundle->record(0), bundle->layout().stride, bundle->size(), vectors.back());
    }
    format.Encode(columns, bundle->size(), bytes);
  }
  return bytes;
}

void Decode(benchmark::State& state, const Table& table, const std::string& format_name, engine::Simd simd) {
  memory::Pool pool({.hbm_mode = memory::HbmMode::kOff});
  const FormatPtr format = FormatOf(table, format_name);
  const std::string bytes = BytesOf(table, *format, pool);
  engine::thread_simd = simd;
  while (state.KeepRunning()) {
    const engine::Decoded decoded = format->Decode({bytes, nullptr}, "", pool);
    if (decoded.rejected != 0) state.SkipWithError("a row was rejected");
  }
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kRows));
  state.SetBytesProcessed(state.iterations() * std::ssize(bytes));
}

void RegisterAll() {
  for (const std::string format : {"csv", "json", "packed"}) {
    for (const Table& table : Tables()) {
      for (const engine::Simd simd : {engine::Simd::kScalar, engine::Simd::kAvx2}) {
        // The other formats have one way for every CPU.
        if (!engine::CpuSupports(simd) || (simd != engine::Simd::kScalar && format != "csv")) continue;
        const std::string name = format + "/" + table.name + "/" + std::string(engine::SimdName(simd));
        benchmark::RegisterBenchmark(name.c_str(), Decode, table, format, simd);
      }
    }
  }
}

}  // namespace
}  // namespace penstock::ingress

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  penstock::ingress::RegisterAll();
  benchmark::RunSpecifiedBenchmarks();
}
