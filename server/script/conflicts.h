#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/script/planned_job.h"

// What jobs cannot do side by side. These look at files, and change nothing.
namespace penstock::server {

// Whether they are one file, or one is a folder that holds the other.
bool Overlap(const std::optional<std::filesystem::path>& a, const std::optional<std::filesystem::path>& b);
bool Overlap(const std::vector<std::filesystem::path>& any, const std::optional<std::filesystem::path>& path);

// For an error that the job is to blame for.
std::string StopHint(const std::string& job);

// Throws Error if the INSERT would get in its own way, or in that of a running job or an earlier one of its
// statement set.
void RefuseConflicts(const PlannedJob& insert, std::span<const JobOutline* const> running,
                     std::span<const PlannedJob> same_set);

}  // namespace penstock::server
