#pragma once

#include "dsl/ast.h"
#include "planner/planner.h"
#include "server/script/set_options.h"
#include "server/state/instance.h"

// What a statement means under its SET keys, which must be the same when it is carried out again after a
// restart. These change nothing, and throw Error for a mistake.
namespace penstock::server {

// With `restored`, a path that now leads outside files.root fails the jobs that use it rather than this.
Catalog::Entry DefineTable(const dsl::CreateTable& create, DefinitionPtr origin, Instance& instance,
                           bool restored = false);
// But for its origin, which holds what it looks up.
Catalog::Entry DefineView(const dsl::CreateView& create, const SetOptions& options,
                          const planner::Catalog& names);

planner::PlanSettings PlanSettingsOf(const SetOptions& options, Instance& instance);

}  // namespace penstock::server
