#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "engine/base/type.h"

namespace penstock::engine {

// How a field's bytes lie in a record. kBool is one byte, true unless 0; kChars is zero-padded text
// of the field's width; DATE is kInt32, timestamps are kInt64 and DECIMAL is kInt128.
enum class Encoding : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat,
  kDouble,
  kInt128,
  kText,
  kChars
};

struct Field {
  static constexpr uint32_t kNeverNull = UINT32_MAX;

  Type type;
  Encoding encoding;
  uint32_t offset;
  uint32_t width;
  uint32_t null_offset = kNeverNull;  // Of a byte that is 1 for NULL, and else 0.

  bool nullable() const { return null_offset != kNeverNull; }
  bool IsNull(const std::byte* record) const { return nullable() && record[null_offset] != std::byte{0}; }
};

// Where the fields of a record are. Nothing is padded, so fields are read and written unaligned. A
// record of all zero bytes is valid, and the value under a NULL must be valid too.
struct Layout {
  std::vector<Field> fields;
  uint32_t stride = 0;

  // Our own layout, which takes every type and NULLs.
  static std::shared_ptr<const Layout> Native(const Schema& schema);
  // The `packed` format, in which no field is nullable. Throws Error for a type that it lacks.
  static std::shared_ptr<const Layout> Packed(const Schema& schema);

  // Appends a field in its native encoding.
  Field Add(Type type, bool nullable);
};
using LayoutPtr = std::shared_ptr<const Layout>;

template <typename T>
T LoadUnaligned(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof(T));
  return value;
}

template <typename T>
void StoreUnaligned(std::byte* at, const T& value) {
  std::memcpy(at, &value, sizeof(T));
}

}  // namespace penstock::engine
