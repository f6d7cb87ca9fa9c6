#include "engine/state/record_shape.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/primitives/maintenance.h"

namespace penstock::engine {

RecordShape::RecordShape(const KeyedSchema& schema, size_t column_count, Grouping grouping)
    : layout(std::make_shared<Layout>()),
      key(schema.codec, *layout),
      key_name(schema.key_name),
      sorts_runs(grouping == Grouping::kSort && keyed()) {
  for (size_t i = 0; i < column_count; ++i) {
    if (i >= key_count()) values.push_back(layout->Add(schema.columns[i].type, schema.columns[i].nullable));
    const auto is_namesake = [&](const Column& column) { return column.name == schema.columns[i].name; };
    if (i < key_count() ||
        std::none_of(schema.columns.data(), schema.columns.data() + key_count(), is_namesake))
      column_names += (i == 0 ? "" : ", ") + schema.columns[i].name;
  }
}

void RecordShape::Store(Columns columns, std::span<const uint32_t> rows, std::byte* first,
                        TextArena& texts) const {
  key.Store(columns, rows, first, stride(), texts);
  for (size_t v = 0; v < values.size(); ++v)
    StoreField(values[v], *columns[key_count() + v], rows, first, stride(), texts);
}

std::span<Vector> RecordShape::Load(std::span<const Pair> pairs, Frame& frame) const {
  uint64_t* keys = frame[Operator::kKeySlot].values<uint64_t>();
  for (size_t i = 0; i < pairs.size(); ++i) keys[i] = pairs[i].key;
  const std::span<Vector> out = frame.slots().subspan(Operator::kFirstColumnSlot);
  key.Load(pairs, out);
  Materialize(pairs, values, out.subspan(key_count()));
  return out.subspan(key_count() + values.size());
}

void RecordShape::ExplainAppend(const std::string& what, std::vector<PlanLine>& lines) const {
  lines.push_back(
      {"Materialize", (what.empty() ? "no columns" : what) + " [fused with Extract]", &meters->append});
  if (!keyed()) return;
  lines.push_back({sorts_runs ? "Sort" : "Partition", "each run, by " + key_name, &meters->arrange});
}

void RecordShape::ExplainGather(std::vector<PlanLine>& lines) const {
  if (!keyed()) return;
  if (sorts_runs) {
    lines.push_back({"Merge", "the runs of each partition, by " + key_name, &meters->gather});
  } else {
    lines.push_back({"Sort", "each partition, by " + key_name, &meters->gather});
  }
}

}  // namespace penstock::engine
