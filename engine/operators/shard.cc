#include "engine/operators/shard.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/primitives/maintenance.h"

namespace penstock::engine {

RecordShape::RecordShape(const KeyedSchema& schema, size_t column_count, Grouping grouping)
    : layout(std::make_shared<Layout>()),
      key{schema.codec},
      key_name(schema.key_name),
      sorts_runs(grouping == Grouping::kSort) {
  for (size_t i = 0; i < column_count; ++i) {
    const Field field = layout->Add(schema.columns[i].type, schema.columns[i].nullable);
    if (i < schema.codec.column_count()) key.fields.push_back(field);
    column_names += (i == 0 ? "" : ", ") + schema.columns[i].name;
  }
}

void RecordShape::ExplainAppend(const std::string& what, std::vector<PlanLine>& lines) const {
  lines.push_back({"Materialize", (what.empty() ? "no columns" : what) + " [fused with Extract]"});
  if (!keyed()) return;
  if (sorts_runs) {
    lines.push_back({"Sort", "each run, by " + key_name});
  } else {
    lines.push_back({"Partition", "each run, by " + key_name});
  }
}

void RecordShape::ExplainGather(std::vector<PlanLine>& lines) const {
  if (!keyed()) return;
  if (sorts_runs) {
    lines.push_back({"Merge", "the runs of each partition, by " + key_name});
  } else {
    lines.push_back({"Sort", "each partition, by " + key_name});
  }
}

void Shard::Append(const KeyedRows& rows, Workspace& workspace) {
  if (records_.size() + rows.size() > kRunRows) Seal(workspace);
  Reserve(rows.size(), workspace);
  const Layout& layout = *shape_.layout;
  std::byte* first = records_.Append(rows.size());
  Extract(rows.keys, first, layout.stride, pairs_, workspace.allocator);
  for (size_t c = 0; c < rows.columns.size(); ++c) {
    StoreField(layout.fields[c], *rows.columns[c], rows.size(), first, layout.stride, records_.texts());
  }
  workspace.allocator.Touched(memory::Tier::kDram, rows.size() * layout.stride);
}

void Shard::Reserve(size_t count, Workspace& workspace) {
  const size_t needed = records_.size() + count;
  // A slice that has filled one run will probably fill the next.
  const size_t wanted = runs_.empty() ? std::bit_ceil(needed) : std::max(std::bit_ceil(needed), kRunRows);
  pairs_.Reserve(wanted, workspace.allocator);
  if (needed <= records_.capacity()) return;
  records_.Reserve(wanted);
  const std::span<Pair> pairs = pairs_.pairs();
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i].record = records_.record(i);
}

void Shard::AppendKeys(const KeyedRows& rows, std::span<const uint32_t> chosen, Workspace& workspace) {
  if (chosen.empty()) return;
  const size_t stride = shape_.layout->stride;
  std::byte* first = records_.Append(chosen.size());
  std::memset(first, 0, chosen.size() * stride);
  uint64_t keys[kBatchRows];
  for (size_t i = 0; i < chosen.size(); ++i) keys[i] = rows.keys[chosen[i]];
  Extract({keys, chosen.size()}, first, stride, pairs_, workspace.allocator);
  for (size_t c = 0; c < shape_.key.fields.size(); ++c) {
    StoreField(shape_.key.fields[c], *rows.columns[c], chosen, first, stride, records_.texts());
  }
  workspace.allocator.Touched(memory::Tier::kDram, chosen.size() * stride);
}

void Shard::Seal(Workspace& workspace, bool read_whole) {
  const size_t count = records_.size();
  if (count == 0) return;
  Run run;
  if (!shape_.keyed() || (read_whole && !shape_.sorts_runs)) {
    run.kpa = std::move(pairs_);
    run.kpa.Link(records_.Finish());
  } else {
    run.kpa = Kpa(count, workspace.allocator);
    const std::span<Pair> pairs = run.kpa.pairs();
    run.partitions = std::make_unique<PartitionOffsets>(Partition(pairs_.pairs(), pairs));
    if (shape_.sorts_runs) Sort(pairs, workspace);
    // The records follow their pairs, so that whoever closes a partition reads them in sequence.
    BundleBuilder ordered(shape_.layout, workspace.allocator);
    Materialize(pairs, ordered);
    std::swap(ordered.texts(), records_.texts());
    run.kpa.Link(ordered.Finish());
    records_.Finish();
    pairs_ = {};
    workspace.allocator.Touched(run.kpa.tier(), 2 * pairs.size_bytes());
    workspace.allocator.Touched(memory::Tier::kDram, 2 * count * shape_.layout->stride);
  }
  runs_.push_back(std::move(run));
  sealed_records_ += count;
  folding = {.rows_to_bypass = folding.rows_to_bypass};
}

void Shard::SealClosed(Workspace& workspace, bool read_whole) {
  const std::lock_guard lock(closing_mutex_);
  Seal(workspace, read_whole);
}

}  // namespace penstock::engine
