#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/base/type.h"
#include "engine/data/layout.h"
#include "engine/pipeline/event_time.h"

// A partial state, as it travels from the daemon that reduced some rows to the one that merges them: this
// header, and then a saved run (state/saved_run.h) of one slice and one range of keys. Pure functions.
namespace penstock::engine {

// Little-endian.
struct PartialHeader {
  static constexpr uint32_t kMagic = 0x5054'5350;  // "PSTP"
  static constexpr uint16_t kVersion = 1;

  uint32_t magic = kMagic;
  uint16_t version = kVersion;
  uint16_t operator_index = 0;
  uint32_t range = 0;
  uint32_t run_bytes = 0;
  uint64_t query = 0;      // Its fingerprint.
  EventTime time = 0;      // An event time that is in the same last window as its rows.
  EventTime spent_at = 0;  // The watermark that closes that window.

  size_t total_bytes() const { return sizeof(PartialHeader) + run_bytes; }
};
static_assert(std::has_unique_object_representations_v<PartialHeader>);

// Of the partial state that `bytes` start with. Nothing unless all of one is there, of a version that we
// read.
std::optional<PartialHeader> PeekPartial(std::string_view bytes);

// The rows of a table of partial states: the bytes of one, and its header's time.
const Schema& PartialColumns();
const LayoutPtr& PartialLayout();
std::shared_ptr<const EventTimeReader> PartialTime();

}  // namespace penstock::engine
