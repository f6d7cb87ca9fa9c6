#pragma once

#include <vector>

#include "dsl/ast.h"
#include "server/script/planned_job.h"

// OPTIONS hints, which say where a job starts in a table. Both throw Error, with a position.
namespace penstock::server {

// Unless the statement is one that reads tables at once.
void RefuseStrayHints(const dsl::Statement& statement);

// Sets where each input starts, by its table's options and the hints on its name.
void ApplyHints(const std::vector<dsl::Hint>& hints, std::vector<PlannedInput>& inputs);

}  // namespace penstock::server
