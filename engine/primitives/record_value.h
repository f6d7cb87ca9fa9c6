#pragma once

#include "engine/base/error.h"
#include "engine/data/layout.h"
#include "engine/data/text.h"

namespace penstock::engine {

// Calls function(T{}, read), where T holds the field's lane and read(record) gives the field's
// value as a T. The choice is made once, outside the caller's loop. For native layouts only.
template <typename Function>
decltype(auto) WithReader(const Field& field, Function&& function) {
  const auto with = [&]<typename Stored, typename Held>(Stored, Held held) -> decltype(auto) {
    return function(held, [offset = field.offset](const std::byte* record) -> Held {
      return LoadUnaligned<Stored>(record + offset);
    });
  };
  switch (field.encoding) {
    case Encoding::kBool:
      return with(uint8_t{}, uint8_t{});
    case Encoding::kInt8:
      return with(int8_t{}, int64_t{});
    case Encoding::kInt16:
      return with(int16_t{}, int64_t{});
    case Encoding::kInt32:
      return with(int32_t{}, int64_t{});
    case Encoding::kInt64:
      return with(int64_t{}, int64_t{});
    case Encoding::kFloat:
      return with(float{}, double{});
    case Encoding::kDouble:
      return with(double{}, double{});
    case Encoding::kInt128:
      return with(Int128{}, Int128{});
    default:
      PENSTOCK_CHECK(field.encoding == Encoding::kText);
      return with(Text{}, Text{});
  }
}

}  // namespace penstock::engine
