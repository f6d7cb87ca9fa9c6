#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "engine/base/type.h"
#include "engine/data/vector.h"

namespace penstock::engine {

// One constant, at planning time: NULL, or a value in its type's lane.
using Value = std::variant<std::monostate, uint8_t, int64_t, double, Int128, std::string>;

// Sets every row. Strings borrow from `value`.
void Fill(Vector& vector, const Value& value);
Value ValueAt(const Vector& vector, size_t row);

}  // namespace penstock::engine
