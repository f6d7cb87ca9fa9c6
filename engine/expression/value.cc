#include "engine/expression/value.h"

#include <algorithm>

#include "engine/base/value_text.h"
#include "engine/expression/json.h"
#include "engine/expression/nested.h"

namespace penstock::engine {
namespace {

void AppendValue(uint8_t value, Type /*type*/, std::string& out) { out += value != 0 ? "TRUE" : "FALSE"; }
void AppendValue(Int128 value, Type type, std::string& out) { AppendDecimal(value, type.scale, out); }
void AppendValue(double value, Type type, std::string& out) {
  type.id == TypeId::kFloat ? AppendFloat(static_cast<float>(value), out) : AppendDouble(value, out);
}
void AppendValue(int64_t value, Type type, std::string& out) {
  if (type.IsTimestamp()) {
    AppendTimestamp(value, std::min(type.precision, 3), out);
    out.append(static_cast<size_t>(std::max(type.precision - 3, 0)), '0');
  } else if (type.id == TypeId::kDate) {
    AppendDate(value, out);
  } else {
    AppendInteger(value, out);
    if (type.id == TypeId::kInterval) out += " ms";
    if (type.id == TypeId::kMonths) out += " months";
  }
}

}  // namespace

void Fill(Vector& vector, const Value& value) {
  WithLane(vector.lane(), [&]<typename T>(T filler) {
    if constexpr (std::is_same_v<T, Text>) {
      if (const auto* text = std::get_if<std::string>(&value)) filler = Text(*text);
    } else if (const auto* number = std::get_if<T>(&value)) {
      filler = *number;
    }
    std::fill_n(vector.values<T>(), kBatchRows, filler);
  });
  vector.ClearNulls();
  if (std::holds_alternative<std::monostate>(value)) std::fill_n(vector.OverwriteNulls(), kBatchRows, 1);
}

Value ValueAt(const Vector& vector, size_t row) {
  if (vector.IsNull(row)) return {};
  return WithLane(vector.lane(), [&]<typename T>(T) -> Value {
    if constexpr (std::is_same_v<T, Text>) {
      return std::string(vector.values<T>()[row].view());
    } else {
      return vector.values<T>()[row];
    }
  });
}

void AppendAsString(Member member, Type type, const TimeZone& zone, std::string& out) {
  if (!member || type.IsText()) {
    out += member.value_or("NULL");
  } else if (type.IsNested()) {
    const Nested members(*member);
    const bool is_map = type.id == TypeId::kMap;
    const std::string_view brackets = is_map ? "{}" : type.id == TypeId::kRow ? "()" : "[]";
    out += brackets[0];
    for (size_t i = 0; i < members.size(); ++i)
      AppendAsString(members[i], type.member(i), zone,
                     out += i == 0                 ? ""
                            : is_map && i % 2 == 1 ? "="
                                                   : ", ");
    out += brackets[1];
  } else if (type.id == TypeId::kTimestampLtz && !zone.is_utc()) {
    AppendValue(zone.ToLocal(MemberAs<int64_t>(*member)), type, out);
  } else {
    WithLane(type.lane(), [&]<typename T>(T) {
      if constexpr (!std::is_same_v<T, Text>) AppendValue(MemberAs<T>(*member), type, out);
    });
  }
}

std::string ValueText(const Value& value, Type type) {
  return std::visit(
      [&]<typename T>(const T& held) -> std::string {
        std::string text;
        if constexpr (std::is_same_v<T, std::monostate>) {
          text = "NULL";
        } else if constexpr (std::is_same_v<T, std::string>) {
          if (!type.IsNested()) return held;
          AppendJson(type, held, {}, text);
        } else {
          AppendValue(held, type, text);
        }
        return text;
      },
      value);
}

}  // namespace penstock::engine
