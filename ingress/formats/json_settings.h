#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "engine/data/layout.h"
#include "ingress/formats/spellings.h"

namespace penstock::ingress {

// A table's columns and its json.* options.
struct JsonSettings {
  Schema columns;
  engine::LayoutPtr layout;
  bool fail_on_missing_field = false;
  bool write_iso_timestamps = false;
  bool omit_nulls = false;
  DateOrder date_order = DateOrder::kUnknown;
};

using ColumnsByName = std::unordered_map<std::string_view, size_t>;
inline constexpr size_t kNoColumn = SIZE_MAX;

}  // namespace penstock::ingress
