#pragma once

#include <optional>
#include <string>

#include "engine/data/time_zone.h"
#include "engine/expression/kernel.h"
#include "engine/expression/value.h"

namespace penstock::engine {

struct Conversion {
  Kernel kernel;  // Empty if the value stays as it is.
  bool fallible = false;
};

// CAST between two types, or nothing if SQL has no such cast. A value that the new type cannot
// hold is an error, or NULL if `lenient`, as for TRY_CAST.
std::optional<Conversion> FindConversion(Type from, Type to, bool lenient,
                                         const TimeZone& zone = TimeZone::Utc());
// Of a cast that exists.
bool DependsOnZone(Type from, Type to);

}  // namespace penstock::engine
