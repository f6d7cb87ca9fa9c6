#include "ingress/formats/text_fields.h"

#include <fmt/core.h>

#include <simdjson.h>

#include <algorithm>
#include <cstring>

#include "engine/base/error.h"
#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "engine/data/decoded.h"
#include "engine/expression/json.h"
#include "ingress/formats/quick_parse.h"

namespace penstock::ingress {
namespace {

template <typename T>
bool StoreIfAny(const std::optional<T>& value, std::byte* at) {
  if (value) engine::StoreUnaligned(at, *value);
  return value.has_value();
}

bool IsWrittenAsNumber(std::string_view text, std::string_view characters) {
  // A double cannot tell "1e999" from nonsense, but every finite mantissa parses.
  const size_t exponent = text.find_first_of("eE");
  if (text.find_first_not_of(characters) != std::string_view::npos) return false;
  return ParseDouble(text.substr(0, std::min<size_t>(exponent, 300))) &&
         (exponent == std::string_view::npos || ParseInteger(text.substr(exponent + 1)));
}

}  // namespace

bool IsUtf8(std::string_view text) {
  // The library works on 64 bytes at a time, and copies a shorter rest.
  if (text.size() >= 64) return simdjson::validate_utf8(text.data(), text.size());
  const char* at = text.data();
  const char* const end = at + text.size();
  while (at != end) {
    while (end - at >= 16 && ((LoadWord(at) | LoadWord(at + 8)) & EveryByte(0x80)) == 0) at += 16;
    for (const char* stop = at + std::min<ptrdiff_t>(end - at, 16); at < stop;) {
      const size_t length = (*at & 0x80) == 0 ? 1 : Utf8SequenceLength({at, static_cast<size_t>(end - at)});
      if (length == 0) return false;
      at += length;
    }
  }
  return true;
}

bool IsUtf16(std::string_view bytes) {
  const bool every_other_byte_is_zero = bytes.size() >= 4 && (bytes[0] == 0) == (bytes[2] == 0) &&
                                        (bytes[1] == 0) == (bytes[3] == 0) &&
                                        (bytes[0] == 0) != (bytes[1] == 0);
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") || every_other_byte_is_zero;
}

std::string_view WhyNotText(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, kSignatureBytes);
  if (start == std::string_view("\0\0\xfe\xff", 4) || std::ranges::count(start, '\0') == 3) return kIsUtf32;
  if (IsUtf16(bytes))
    return "the rows are in UTF-16, as only a file or an HTTP body may be; convert them to UTF-8";
  if (bytes.starts_with("\x1f\x8b"))
    return "the rows are compressed with gzip, as only a file or an HTTP body may be, and once; decompress "
           "them";
  if (bytes.starts_with("PK\x03\x04")) return "the input is a ZIP archive or a spreadsheet, not text";
  return {};
}

uint64_t CountLineFeeds(std::string_view bytes) {
  // The compiler vectorises a loop of a fixed length whose count fits a byte.
  constexpr size_t kBlockBytes = 128;
  uint64_t count = 0;
  for (; bytes.size() >= kBlockBytes; bytes.remove_prefix(kBlockBytes)) {
    uint8_t in_block = 0;
    for (size_t i = 0; i < kBlockBytes; ++i) in_block += bytes[i] == '\n' ? 1 : 0;
    count += in_block;
  }
  return count + static_cast<uint64_t>(std::count(bytes.begin(), bytes.end(), '\n'));
}

void ReserveForLines(std::string_view bytes, engine::BundleBuilder& builder) {
  constexpr size_t kSampleBytes = 2048;
  // Short bad lines must not claim much room for wide records. Good ones can grow the bundle.
  constexpr size_t kMostExpansion = 8;
  const std::string_view sample = bytes.substr(0, kSampleBytes);
  const size_t estimate = CountLineFeeds(sample) * bytes.size() / std::max<size_t>(sample.size(), 1);
  builder.Reserve(
      1 + std::min(estimate + estimate / 16, kMostExpansion * bytes.size() / builder.layout().stride));
}

bool StoreNull(const engine::Field& field, std::byte* record) {
  if (!field.nullable()) return false;
  std::memset(record + field.offset, 0, field.width);
  record[field.null_offset] = std::byte{1};
  return true;
}

std::optional<int64_t> ReadDate(std::string_view text, DateOrder order) {
  if (const std::optional<int64_t> days = ParseDate(text)) return days;
  const std::optional<std::string> iso = AsIsoTime(text, order);
  return iso ? ParseDate(*iso) : std::nullopt;
}

std::optional<int64_t> ReadTimestamp(std::string_view text, DateOrder order) {
  if (const std::optional<int64_t> time = ParseTimestamp(text)) return time;
  // Eight digits may be a date, but may as well be seconds since the epoch.
  const std::optional<std::string> iso = ParseInteger(text) ? std::nullopt : AsIsoTime(text, order);
  return iso ? ParseTimestamp(*iso) : std::nullopt;
}

bool StoreParsed(const engine::Field& field, std::string_view text, std::byte* record,
                 engine::TextArena& texts, DateOrder order) {
  std::byte* at = record + field.offset;
  std::optional<int64_t> integer;
  switch (field.type.id) {
    case TypeId::kChar:
    case TypeId::kVarchar:
      engine::StoreUnaligned(at, texts.Copy(text));
      return true;
    case TypeId::kBoolean:
      return StoreIfAny(ParseBoolean(text), at);
    case TypeId::kDecimal:
      return StoreIfAny(ParseDecimal(text, field.type), at);
    case TypeId::kFloat:
      return StoreIfAny(ParseFloat(text), at);
    case TypeId::kDouble:
      return StoreIfAny(ParseDouble(text), at);
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return StoreIfAny(ReadTimestamp(text, order), at);
    case TypeId::kNull:
    case TypeId::kArray:
    case TypeId::kMap:
    case TypeId::kRow:
      return false;
    case TypeId::kDate:
      integer = ReadDate(text, order);
      break;
    default:
      integer = ParseInteger(text);
  }
  return integer && StoreInteger(field, *integer, record);
}

std::string WhyNotParsed(Type type, std::string_view text, std::string_view format) {
  if ((type.IsTimestamp() || type.id == TypeId::kDate) && IsAmbiguousDate(text) &&
      ReadTimestamp(text, DateOrder::kDayFirst) &&
      (type.IsTimestamp() || ReadDate(text, DateOrder::kDayFirst))) {
    return Quoted(text) + " may have the day or the month first; set '" + std::string(format) +
           ".date-order' = 'dmy' or 'mdy'";
  }
  const std::string name = type.ToString();
  if (type.IsNumeric() &&
      IsWrittenAsNumber(Trimmed(text), type.IsInteger() ? "+-0123456789" : "+-.eE0123456789")) {
    return Quoted(text) + " is out of range for " + name;
  }
  std::string cause = Quoted(text) + (type.id == TypeId::kInt ? " is not an " : " is not a ") + name;
  if (type.IsTimestamp() && ParseDouble(text)) {
    return cause + "; read an epoch time as a BIGINT and convert it with TO_TIMESTAMP_LTZ";
  }
  if (type.IsTimestamp()) return cause + " such as 2024-01-31 09:00:00";
  if (type.id == TypeId::kDate) return cause + " such as 2024-01-31";
  return cause;
}

std::string HexText(std::string_view row) {
  if (!engine::FullDetail::is_wanted()) row = row.substr(0, Rejection::kBriefTextBytes / 2);
  std::string text;
  for (const char byte : row) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

void AppendValue(Type type, const engine::Vector& values, size_t row, std::string& out) {
  switch (type.id) {
    case TypeId::kNull:
      return;
    case TypeId::kBoolean:
      out += values.values<uint8_t>()[row] != 0 ? "true" : "false";
      return;
    case TypeId::kDecimal:
      return AppendDecimal(values.values<Int128>()[row], type.scale, out);
    case TypeId::kFloat:
      return AppendFloat(static_cast<float>(values.values<double>()[row]), out);
    case TypeId::kDouble:
      return AppendDouble(values.values<double>()[row], out);
    case TypeId::kChar:
    case TypeId::kVarchar:
      out += values.values<engine::Text>()[row].view();
      return;
    case TypeId::kDate:
      return AppendDate(values.values<int64_t>()[row], out);
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return AppendTimestamp(values.values<int64_t>()[row], 3, out);
    case TypeId::kArray:
    case TypeId::kMap:
    case TypeId::kRow:
      return engine::AppendJson(type, engine::MemberAt(values, row), {}, out);
    default:
      return AppendInteger(values.values<int64_t>()[row], out);
  }
}

}  // namespace penstock::ingress
