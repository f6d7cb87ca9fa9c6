#include "ingress/formats/json_nested.h"

#include "engine/base/error.h"
#include "engine/base/value_text.h"
#include "engine/expression/json.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

template <typename Held, typename Parsed>
bool AppendIfAny(const std::optional<Parsed>& parsed, std::string& out) {
  if (!parsed) return false;
  const Held value = *parsed;
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
  return true;
}

bool AppendParsed(Type type, std::string_view text, bool is_number, DateOrder order, std::string& out) {
  if (type.IsTimestamp()) return AppendIfAny<int64_t>(ReadTimestamp(text, order), out);
  switch (type.id) {
    case TypeId::kBoolean:
      return AppendIfAny<uint8_t>(ParseBoolean(text), out);
    case TypeId::kDecimal:
      return AppendIfAny<Int128>(ParseDecimal(text, type), out);
    case TypeId::kFloat:
      return AppendIfAny<double>(ParseFloat(text), out);
    case TypeId::kDouble:
      return AppendIfAny<double>(ParseDouble(text), out);
    case TypeId::kDate:
      return AppendIfAny<int64_t>(ReadDate(text, order), out);
    default:
      std::optional<int64_t> integer = ParseInteger(text);
      if (!integer && is_number) integer = ParseWholeNumber(text);
      return integer && RangeOf(type).Contains(*integer) && AppendIfAny<int64_t>(integer, out);
  }
}

}  // namespace

std::optional<int64_t> ParseWholeNumber(std::string_view text) {
  constexpr Type kExact{TypeId::kDecimal, kMaxDecimalPrecision, 19};
  const std::optional<Int128> unscaled = ParseDecimal(text, kExact);
  if (!unscaled || *unscaled % PowerOfTen(kExact.scale) != 0) return std::nullopt;
  const Int128 whole = *unscaled / PowerOfTen(kExact.scale);
  if (whole != static_cast<int64_t>(whole)) return std::nullopt;
  return static_cast<int64_t>(whole);
}

bool NestedJsonReader::Read(Type type, std::string_view json, std::string& out) {
  if (!type.IsNested()) return ReadScalar(type, json, out);
  const bool is_array = type.id == TypeId::kArray;
  if (json[0] != (is_array ? '[' : '{'))
    return Refuse(Quoted(json) + " is not a JSON " + (is_array ? "array" : "object"));
  if (is_array) return ReadArray(type, json, out);
  return type.id == TypeId::kMap ? ReadMap(type, json, out) : ReadRow(type, json, out);
}

bool NestedJsonReader::ReadMap(Type type, std::string_view json, std::string& out) {
  engine::NestedWriter writer(out);
  for (engine::JsonItems items(json); items.Next();) {
    if (!Read(type.member(0), items.key(), out)) return false;
    writer.EndMember();
    if (items.value() == "null") {
      writer.Add(std::nullopt);
    } else if (Read(type.member(1), items.value(), out)) {
      writer.EndMember();
    } else {
      place_.insert(0, "[" + Quoted(engine::JsonStringContent(items.key(), scratch_)) + "]");
      return false;
    }
  }
  writer.FinishMap(type.member(0).lane());
  return true;
}

bool NestedJsonReader::ReadScalar(Type type, std::string_view json, std::string& out) {
  const bool is_string = json[0] == '"';
  const std::string_view text = is_string ? engine::JsonStringContent(json, scratch_) : json;
  if (!type.IsText())
    return AppendParsed(type, text, !is_string, date_order_, out) || Refuse(WhyNotParsed(type, text, "json"));
  if (is_string) {
    out += text;
  } else {
    engine::AppendMinifiedJson(json, out);
  }
  return true;
}

bool NestedJsonReader::ReadArray(Type type, std::string_view json, std::string& out) {
  engine::NestedWriter writer(out);
  size_t place = 1;
  for (engine::JsonItems items(json); items.Next(); ++place) {
    if (items.value() == "null") {
      writer.Add(std::nullopt);
    } else if (Read(type.member(), items.value(), out)) {
      writer.EndMember();
    } else {
      place_.insert(0, "[" + std::to_string(place) + "]");
      return false;
    }
  }
  writer.Finish();
  return true;
}

bool NestedJsonReader::ReadRow(Type type, std::string_view json, std::string& out) {
  const Schema& fields = *type.members;
  const size_t first = fields_.size();
  fields_.resize(first + fields.size());
  // Keys mostly come in the order of the fields, so the search starts after the last one found.
  size_t next = 0;
  for (engine::JsonItems items(json); items.Next();) {
    const std::string_view key = engine::JsonStringContent(items.key(), scratch_);
    for (size_t tried = 0; tried < fields.size(); ++tried) {
      const size_t field = std::exchange(next, next + 1 == fields.size() ? 0 : next + 1);
      if (fields[field].name != key) continue;
      fields_[first + field] = items.value();
      break;
    }
  }
  engine::NestedWriter writer(out);
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string_view value = fields_[first + i];
    if (value == "null" || (value.empty() && !fail_on_missing_field_)) {
      writer.Add(std::nullopt);
    } else if (value.empty() ? Refuse("the field is missing, and 'json.fail-on-missing-field' is set")
                             : Read(fields[i].type, value, out)) {
      writer.EndMember();
    } else {
      place_.insert(0, "." + fields[i].name);
      return false;
    }
  }
  fields_.resize(first);
  writer.Finish();
  return true;
}

bool NestedJsonReader::Refuse(std::string cause) {
  cause_ = std::move(cause);
  place_.clear();
  fields_.clear();
  return false;
}

}  // namespace penstock::ingress
