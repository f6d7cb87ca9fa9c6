#pragma once

#include "server/process/command_line.h"

namespace penstock::server {

// Runs the statements on standard input one at a time, and returns the exit status. On a terminal it prompts,
// and carries on after an error. Otherwise the first error ends it. Throws OutputClosed.
int Shell(const SqlCommand& command);

}  // namespace penstock::server
