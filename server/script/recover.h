#pragma once

#include "server/state/instance.h"

namespace penstock::server {

// Brings back the tables, views and jobs of the instance's data folder, before any script or producer comes.
// It returns once the jobs that are near the ends of their logs have got there, or have stopped moving, so
// that their sinks hold again what they held before. Throws Error if a table or a job's statement cannot be
// read. A job that cannot go on for another reason is listed as failed, and is dormant.
void Recover(Instance& instance);

}  // namespace penstock::server
