#include "ingress/formats/partial_states.h"

#include <utility>

#include "engine/exchange/partial.h"
#include "ingress/formats/framed_format.h"

namespace penstock::ingress {
namespace {

class PartialStates final : public FramedFormat {
 public:
  const engine::LayoutPtr& layout() const override { return engine::PartialLayout(); }

  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const override {
    uint64_t rows = 0;
    for (; const auto header = engine::PeekPartial(bytes); ++rows) bytes.remove_prefix(header->total_bytes());
    return rows + (bytes.empty() ? 0 : 1);
  }

  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> /*header*/,
                         memory::Pool& pool) const override {
    const std::vector<engine::Field>& fields = layout()->fields;
    engine::Decoded decoded;
    engine::BundleBuilder builder(layout(), {&pool});
    std::string_view rest = payload.bytes;
    while (const std::optional<engine::PartialHeader> header = engine::PeekPartial(rest)) {
      std::byte* record = builder.Append();
      engine::StoreUnaligned(record + fields[0].offset, engine::Text(rest.substr(0, header->total_bytes())));
      engine::StoreUnaligned(record + fields[1].offset, header->time);
      rest.remove_prefix(header->total_bytes());
    }
    decoded.line_count = builder.size();
    if (!rest.empty())
      decoded.Reject({.line = ++decoded.line_count,
                      .cause = "this is no partial state of a version that is known here"});
    if (builder.size() == 0) return decoded;
    const engine::BundleRef rows = builder.Finish();
    decoded.bundle = std::make_shared<engine::Bundle>(
        layout(), rows->record(0), rows->size(),
        std::make_shared<std::pair<engine::BundleRef, std::shared_ptr<const void>>>(rows, payload.owner));
    return decoded;
  }

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    for (size_t row = 0; row < rows; ++row) out += columns[0]->values<engine::Text>()[row].view();
  }
};

}  // namespace

FormatPtr PartialStatesFormat() { return std::make_shared<PartialStates>(); }

std::vector<Option> PartialStatesOptions() { return {{"format", "partial-states"}}; }

}  // namespace penstock::ingress
