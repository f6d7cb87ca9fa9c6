#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/data/bundle.h"
#include "engine/data/vector.h"
#include "ingress/formats/spellings.h"

// What the text formats share: one field of a native record from text, one value to text, and the
// words for what went wrong. Any thread may call.
namespace penstock::ingress {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
inline constexpr std::string_view kNullNotAllowed = "the value is NULL, but the column is NOT NULL";

bool IsUtf8(std::string_view text);

inline constexpr std::string_view kIsUtf32 = "the input is in UTF-32; convert it to UTF-8";

// If `bytes` start as something other than UTF-8 text does, such as gzip: the cause. Else empty.
// The first kSignatureBytes decide.
inline constexpr size_t kSignatureBytes = 4;
std::string_view WhyNotText(std::string_view bytes);
bool IsUtf16(std::string_view bytes);

uint64_t CountLineFeeds(std::string_view bytes);

// Makes room for about as many records as `bytes` has lines.
void ReserveForLines(std::string_view bytes, engine::BundleBuilder& builder);

// False, with nothing stored, if the field is not nullable.
bool StoreNull(const engine::Field& field, std::byte* record);

inline void ClearNull(const engine::Field& field, std::byte* record) {
  if (field.nullable()) record[field.null_offset] = std::byte{0};
}

template <typename Int>
bool StoreIfFits(int64_t value, std::byte* at) {
  engine::StoreUnaligned(at, static_cast<Int>(value));
  return static_cast<Int>(value) == value;
}

// For a field of Lane::kInt. False if the value is too wide for it. Like StoreParsed, it leaves
// the null flag alone.
inline bool StoreInteger(const engine::Field& field, int64_t value, std::byte* record) {
  std::byte* at = record + field.offset;
  if (field.width == 8) return StoreIfFits<int64_t>(value, at);
  if (field.width == 4) return StoreIfFits<int32_t>(value, at);
  return field.width == 2 ? StoreIfFits<int16_t>(value, at) : StoreIfFits<int8_t>(value, at);
}

// False if `text` is no value of the field's type. A string is taken as it is.
bool StoreParsed(const engine::Field& field, std::string_view text, std::byte* record,
                 engine::TextArena& texts, DateOrder order = DateOrder::kUnknown);

// Why StoreParsed refused `text`.
std::string WhyNotParsed(Type type, std::string_view text, std::string_view format);

// In any of the usual spellings.
std::optional<int64_t> ReadDate(std::string_view text, DateOrder order);
std::optional<int64_t> ReadTimestamp(std::string_view text, DateOrder order);

// For Rejection::text, of a row that is not text.
std::string HexText(std::string_view row);

// Appends a value that is not NULL, unquoted. Timestamps have three digits of a fraction, and an ARRAY
// or a ROW is JSON.
void AppendValue(Type type, const engine::Vector& values, size_t row, std::string& out);

inline bool IsNull(Type type, const engine::Vector& values, size_t row) {
  return values.IsNull(row) || type.id == TypeId::kNull;
}

}  // namespace penstock::ingress
