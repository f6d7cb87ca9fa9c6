#include "ingress/storage/raw_rows.h"

#include <cstring>
#include <utility>

#include "engine/data/fields.h"

namespace penstock::storage {
namespace {

void AppendRows(const engine::Decoded& part, engine::BundleBuilder& builder, engine::Decoded& all) {
  const engine::Layout& layout = builder.layout();
  for (size_t row = 0; row < part.bundle->size(); ++row) {
    std::byte* record = builder.Append();
    std::memcpy(record, part.bundle->record(row), layout.stride);
    engine::CopyTexts(layout, record, 1, builder.texts());
    all.lines.Note(builder.size() - 1, part.lines.LineOf(row), all.texts.size());
  }
  all.texts.push_back(part.texts.empty() ? nullptr : part.texts[0]);
}

}  // namespace

engine::Decoded RawRows::Decode(const ingress::Format& format, memory::Pool& pool) const {
  if (payloads.size() == 1) return format.Decode(payloads[0], ingress::HeaderView(header), pool);
  engine::Decoded all;
  engine::BundleBuilder builder(format.layout(), {&pool});
  for (const ingress::Payload& payload : payloads) {
    engine::Decoded part = format.Decode(payload, ingress::HeaderView(header), pool);
    if (part.bundle != nullptr) AppendRows(part, builder, all);
    all.rejected += part.rejected - part.rejections.size();
    for (Rejection& rejection : part.rejections) all.Reject(std::move(rejection));
  }
  if (builder.size() != 0) all.bundle = builder.Finish();
  return all;
}

uint64_t RawRows::Count(const ingress::Format& format) const {
  uint64_t rows = 0;
  for (const ingress::Payload& payload : payloads)
    rows += format.CountRows(payload.bytes, ingress::HeaderView(header));
  return rows;
}

}  // namespace penstock::storage
