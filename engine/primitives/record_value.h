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

// Calls function(copy), where copy(from, to) copies a record of `stride` bytes. It moves two chunks of
// a fixed size, which may overlap, and so spares a call of memcpy for each record.
template <typename Function>
void WithCopier(size_t stride, Function function) {
  const auto in_chunks = [&]<size_t kChunk>() {
    function([rest = stride - kChunk](const std::byte* from, std::byte* to) {
      std::memcpy(to, from, kChunk);
      std::memcpy(to + rest, from + rest, kChunk);
    });
  };
  if (stride == 0) return function([](const std::byte* /*from*/, std::byte* /*to*/) {});
  if (stride == 8) return function([](const std::byte* from, std::byte* to) { std::memcpy(to, from, 8); });
  if (stride <= 2) return in_chunks.template operator()<1>();
  if (stride <= 4) return in_chunks.template operator()<2>();
  if (stride <= 8) return in_chunks.template operator()<4>();
  if (stride <= 16) return in_chunks.template operator()<8>();
  if (stride <= 32) return in_chunks.template operator()<16>();
  if (stride <= 64) return in_chunks.template operator()<32>();
  function([stride](const std::byte* from, std::byte* to) { std::memcpy(to, from, stride); });
}

}  // namespace penstock::engine
