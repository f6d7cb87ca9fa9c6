#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include <optional>
#include <string_view>
#include "engine/base/type.h"
#include "engine/data/time_zone.h"
#include "engine/data/vector.h"

namespace penstock::engine {

// One constant, at planning time: NULL, or a value in its type's lane.
using Value = std::variant<std::monostate, uint8_t, int64_t, double, Int128, std::string>;

// Sets every row. Strings borrow from `value`.
void Fill(Vector& vector, const Value& value);
Value ValueAt(const Vector& vector, size_t row);

// A Member (see nested.h) as CAST to STRING writes it, and "NULL" for NULL. `zone` is that of any instants.
void AppendAsString(std::optional<std::string_view> member, Type type, const TimeZone& zone,
                    std::string& out);

// For plans and errors: a scalar as CAST to STRING writes it in UTC, "NULL" for NULL, and JSON for the rest.
std::string ValueText(const Value& value, Type type);

}  // namespace penstock::engine
