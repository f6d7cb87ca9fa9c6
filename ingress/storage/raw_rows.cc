#include "ingress/storage/raw_rows.h"

#include <cstring>
#include <utility>

namespace penstock::storage {
namespace {

void AppendRows(const engine::Decoded& part, engine::BundleBuilder& builder, engine::Decoded& all) {
  const engine::Layout& layout = builder.layout();
  for (size_t row = 0; row < part.bundle->size(); ++row) {
    std::byte* record = builder.Append();
    std::memcpy(record, part.bundle->record(row), layout.stride);
    for (const engine::Field& field : layout.fields) {
      if (field.encoding != engine::Encoding::kText) continue;
      const auto text = engine::LoadUnaligned<engine::Text>(record + field.offset);
      engine::StoreUnaligned(record + field.offset, builder.texts().Copy(text.view()));
    }
    all.lines.Note(builder.size() - 1, part.lines.LineOf(row), all.texts.size());
  }
  all.texts.push_back(part.texts.empty() ? nullptr : part.texts[0]);
}

std::optional<std::string_view> ViewOf(const std::shared_ptr<const std::string>& header) {
  return header ? std::optional<std::string_view>(*header) : std::nullopt;
}

}  // namespace

engine::Decoded RawRows::Decode(const ingress::Format& format, memory::Pool& pool) const {
  if (payloads.size() == 1) return format.Decode(payloads[0], ViewOf(header), pool);
  engine::Decoded all;
  engine::BundleBuilder builder(format.layout(), {&pool});
  for (const ingress::Payload& payload : payloads) {
    engine::Decoded part = format.Decode(payload, ViewOf(header), pool);
    if (part.bundle != nullptr) AppendRows(part, builder, all);
    all.rejected += part.rejected - part.rejections.size();
    for (Rejection& rejection : part.rejections) all.Reject(std::move(rejection));
  }
  if (builder.size() != 0) all.bundle = builder.Finish();
  return all;
}

uint64_t RawRows::Count(const ingress::Format& format) const {
  uint64_t rows = 0;
  for (const ingress::Payload& payload : payloads) rows += format.CountRows(payload.bytes, ViewOf(header));
  return rows;
}

}  // namespace penstock::storage
