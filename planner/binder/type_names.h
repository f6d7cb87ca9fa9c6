#pragma once

#include "dsl/ast.h"
#include "engine/base/type.h"

namespace penstock::planner {

// Mistakes are thrown as Error. A timestamp finer than milliseconds is one, unless it
// `holds_whole_milliseconds`.
Type BindType(const dsl::TypeName& name, bool holds_whole_milliseconds = false);

}  // namespace penstock::planner
