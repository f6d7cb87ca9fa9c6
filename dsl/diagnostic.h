#pragma once

#include <string>
#include <string_view>

#include "dsl/position.h"

namespace penstock::dsl {

// An error as a terminal should show it, every line ended by LF:
//
//   error: table "plugs" has no column "hous_id"
//     line 2, column 10:  GROUP BY hous_id, window_start, window_end
//                                  ^^^^^^^
//   hint: did you mean "house_id"?
//
// The source is left out when `position` is not in `script`, and the hint when it is empty. A long
// line is cut to the part around the position. `script` may hold any bytes. Thread-safe.
std::string RenderDiagnostic(std::string_view script, Position position, std::string_view message,
                             std::string_view hint);

}  // namespace penstock::dsl
