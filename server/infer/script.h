#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/infer/event_time.h"
#include "server/infer/survey.h"

// What has been found, as SQL. Pure functions.
namespace penstock::server::infer {

// In back quotes, if the parser needs them.
std::string SqlName(const std::string& name);
std::string SqlString(std::string_view text);

struct Destination {
  std::string table;
  std::optional<std::string> path;  // None if producers feed it.
};

// The survey's columns and options, and after them a computed column for each candidate.
std::string TrialStatement(const Survey& survey, const std::vector<TimeCandidate>& times);

// `times` are measured and ranked.
std::string WriteScript(const Survey& survey, const std::vector<TimeCandidate>& times,
                        const Destination& destination);

}  // namespace penstock::server::infer
