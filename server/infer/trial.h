#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/infer/event_time.h"
#include "server/infer/sample_file.h"

// Tries what has been inferred on the parser, binder, format and expressions that a job would use.
namespace penstock::server::infer {

// Decodes the whole file, measures the disorder of each of `times`, and returns the number of rows. Throws
// Error for the first row that is rejected.
uint64_t TryReading(const SampleFile& file, const Survey& survey, std::vector<TimeCandidate>& times);

// Throws Error unless the table that the script ends with can be created.
void TryCreating(const std::string& script);

}  // namespace penstock::server::infer
