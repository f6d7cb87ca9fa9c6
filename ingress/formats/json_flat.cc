#include "ingress/formats/json_flat.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "ingress/formats/format.h"
#include "ingress/formats/quick_values.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

constexpr size_t kLeadWordBytes = 16;
constexpr size_t kJsonReach = 2 * kQuickReach + kLeadWordBytes;

bool IsJsonDigit(char c) { return c >= '0' && c <= '9'; }

// From 1 to 24 of them.
const char* SkipJsonDigits(const char* at) {
  if (!IsJsonDigit(*at)) return nullptr;
  for (int word = 0; word < 3; ++word, at += 8) {
    const uint64_t stop = FirstByteAboveNine(LoadWord(at) ^ EveryByte('0'));
    if (stop != 0) return at + std::countr_zero(stop) / 8;
  }
  return at;
}

bool HasLeadingZero(const char* number) {
  if (*number == '-') ++number;
  return number[0] == '0' && IsJsonDigit(number[1]);
}

// A number that is too short to be beyond the range of DOUBLE. Of a longer one it passes only the start,
// and no member can follow that.
const char* SkipJsonNumber(const char* at) {
  if (HasLeadingZero(at)) return nullptr;
  at = SkipJsonDigits(at + (*at == '-' ? 1 : 0));
  if (at != nullptr && *at == '.') at = SkipJsonDigits(at + 1);
  if (at == nullptr || (*at != 'e' && *at != 'E')) return at;
  at += at[1] == '+' || at[1] == '-' ? 2 : 1;
  if (!IsJsonDigit(*at)) return nullptr;
  return at + (IsJsonDigit(at[1]) ? 2 : 1);
}

}  // namespace

FlatJsonReader::FlatJsonReader(const JsonSettings& settings, const ColumnsByName& names,
                               std::string_view payload, engine::BundleBuilder& builder)
    : settings_(settings),
      names_(names),
      limit_(payload.data() + payload.size() - std::min(payload.size(), kJsonReach)),
      builder_(builder),
      line_of_value_(settings.columns.size()) {}

const char* FlatJsonReader::SkipSpaces(const char* at) const {
  while (at < limit_ && (*at == ' ' || *at == '\t' || *at == '\r')) ++at;
  return at;
}

inline const char* FlatJsonReader::ReadString(const char* at, std::string_view& text) const {
  const char* const start = at + 1;
  uint64_t seen = 0;
  for (at = start; at < limit_; at += 8) {
    const uint64_t word = LoadWord(at);
    const uint64_t stop = FirstByteBelow(word ^ EveryByte('"'), 1) |
                          FirstByteBelow(word ^ EveryByte('\\'), 1) | FirstByteBelow(word, ' ');
    seen |= word;
    if (stop == 0) continue;
    at += std::countr_zero(stop) / 8;
    text = {start, at};
    return *at == '"' && ((seen & EveryByte(0x80)) == 0 || IsUtf8(text)) ? at + 1 : nullptr;
  }
  return nullptr;
}

inline bool FlatJsonReader::Leads(const Member& member, const char* at) const {
  if (member.lead.size() > kLeadWordBytes) return std::string_view(at, limit_).starts_with(member.lead);
  return (((LoadWord(at) ^ member.words[0]) & member.masks[0]) |
          ((LoadWord(at + 8) ^ member.words[1]) & member.masks[1])) == 0;
}

bool FlatJsonReader::Learn(size_t place, const char* at) {
  constexpr size_t kMostMembers = 4096;
  const char* const start = at;
  at = SkipSpaces(at);
  if (place == kMostMembers || *at != (place == 0 ? '{' : ',')) return false;
  at = SkipSpaces(at + 1);
  std::string_view key;
  at = *at == '"' ? ReadString(at, key) : nullptr;
  if (at == nullptr) return false;
  at = SkipSpaces(at);
  if (*at != ':') return false;
  at = SkipSpaces(at + 1);
  if (at >= limit_) return false;

  const auto found = names_.find(key);
  const size_t column = found == names_.end() ? kNoColumn : found->second;
  const engine::Field* field = column == kNoColumn ? nullptr : &settings_.layout->fields[column];
  Member& member = place == members_.size() ? members_.emplace_back() : members_[place];
  member = {{start, at}, {LoadWord(start), LoadWord(start + 8)},     {}, column,
            field,       field != nullptr && field->type.IsInteger()};
  std::memset(member.masks.data(), 0xff, std::min(member.lead.size(), kLeadWordBytes));
  return true;
}

inline bool FlatJsonReader::StoreString(const engine::Field& field, std::string_view text,
                                        std::byte* record) {
  if (field.type.IsText()) {
    QuickString(text, builder_.texts(), record + field.offset);
    return true;
  }
  EventTime time = 0;
  const char* const start = text.data();
  if (field.type.IsTimestamp() && timestamps_.Read(start, time) == start + text.size())
    return StoreInteger(field, time, record);
  return StoreParsed(field, text, record, builder_.texts(), settings_.date_order);
}

[[gnu::always_inline]] inline const char* FlatJsonReader::ReadValue(const Member& member, const char* at,
                                                                    std::byte* record) {
  const engine::Field* const field = member.field;
  if (*at == 'n') {
    return std::memcmp(at, "null", 4) == 0 && (field == nullptr || StoreNull(*field, record)) ? at + 4
                                                                                              : nullptr;
  }
  if (field != nullptr) ClearNull(*field, record);
  if (*at == '"') {
    std::string_view text;
    at = ReadString(at, text);
    return at != nullptr && (field == nullptr || StoreString(*field, text, record)) ? at : nullptr;
  }
  if (member.is_integer) {
    int64_t value = 0;
    const char* const end = QuickInteger(at, value);
    return StoreInteger(*field, value, record) && !HasLeadingZero(at) ? end : nullptr;
  }
  if (*at > '9') {
    std::byte ignored{};
    if (field != nullptr && field->type.id != TypeId::kBoolean) return nullptr;
    return QuickBoolean(at, field == nullptr ? &ignored : record + field->offset);
  }
  const char* const end = SkipJsonNumber(at);
  if (end == nullptr || field == nullptr) return end;
  const std::string_view number(at, end);
  if (field->type.id != TypeId::kDouble)
    return StoreParsed(*field, number, record, builder_.texts()) ? end : nullptr;
  // As an integer, that has no sign.
  return number == "-0" ? nullptr : QuickReal<double>(at, end, record + field->offset);
}

bool FlatJsonReader::FillMissing(const char* line, std::byte* record) const {
  if (settings_.fail_on_missing_field) return false;
  for (size_t column = 0; column < line_of_value_.size(); ++column) {
    if (line_of_value_[column] != line && !StoreNull(settings_.layout->fields[column], record)) return false;
  }
  return true;
}

[[gnu::always_inline]] inline const char* FlatJsonReader::ReadRow(const char* at, std::byte* record) {
  const char* const line = at;
  size_t found = 0;
  for (size_t place = 0; place == 0 || *at != '}'; ++place) {
    if (place == members_.size() || !Leads(members_[place], at)) [[unlikely]] {
      if (const char* next = SkipSpaces(at); place != 0 && *next == '}') {
        at = next;
        break;
      }
      if (!Learn(place, at)) return nullptr;
    }
    const Member& member = members_[place];
    at = ReadValue(member, at + member.lead.size(), record);
    if (at == nullptr || at >= limit_) return nullptr;
    if (member.field != nullptr && std::exchange(line_of_value_[member.column], line) != line) ++found;
  }
  if (*++at != '\n') at = SkipSpaces(at);
  if (*at != '\n' || static_cast<size_t>(at - line) > kMostRowBytes) return nullptr;
  return found == line_of_value_.size() || (found != 0 && FillMissing(line, record)) ? at + 1 : nullptr;
}

size_t FlatJsonReader::Read(std::string_view& rest) {
  const char* at = rest.data();
  size_t rows = 0;
  for (; at < limit_ && *at == '{'; ++rows) {
    const char* const next = ReadRow(at, builder_.Append());
    if (next == nullptr) {
      builder_.DropLast();
      break;
    }
    at = next;
  }
  rest.remove_prefix(static_cast<size_t>(at - rest.data()));
  return rows;
}

}  // namespace penstock::ingress
