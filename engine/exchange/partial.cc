#include "engine/exchange/partial.h"

namespace penstock::engine {

std::optional<PartialHeader> PeekPartial(std::string_view bytes) {
  if (bytes.size() < sizeof(PartialHeader)) return std::nullopt;
  const auto header = LoadUnaligned<PartialHeader>(reinterpret_cast<const std::byte*>(bytes.data()));
  const bool is_whole = header.magic == PartialHeader::kMagic && header.version == PartialHeader::kVersion &&
                        header.total_bytes() <= bytes.size() &&
                        RangeOf(Type::kTimestamp).Contains(header.time);
  return is_whole ? std::optional(header) : std::nullopt;
}

const Schema& PartialColumns() {
  static const Schema columns = {{"state", Type::kString, false}, {"time", Type::kTimestamp, false}};
  return columns;
}

const LayoutPtr& PartialLayout() {
  static const LayoutPtr layout = Layout::Native(PartialColumns());
  return layout;
}

std::shared_ptr<const EventTimeReader> PartialTime() {
  return std::make_shared<const EventTimeReader>("time", std::chrono::milliseconds(0),
                                                 std::vector<SlotSpec>{{Lane::kInt}},
                                                 Program{{PartialLayout()->fields[1], 0}}, 0, true);
}

}  // namespace penstock::engine
