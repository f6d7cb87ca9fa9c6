#include "ingress/connectors/basic_connector.h"

#include <algorithm>
#include <chrono>

#include "engine/base/value_text.h"
#include "ingress/connectors/filesystem/location.h"
#include "ingress/connectors/group_job.h"
#include "ingress/connectors/remote/intake.h"

namespace penstock::ingress {

engine::ErrorPolicy ReadErrorPolicy(Options& options, engine::ErrorPolicy fallback,
                                    std::optional<bool> ignore_parse_errors) {
  std::optional<bool> skip = ignore_parse_errors;
  if (const std::optional<size_t> choice = options.Choice("errors", {"fail", "skip"})) {
    if (skip && *skip != (*choice == 1)) {
      options.Refuse("errors", "'errors' contradicts the format's ignore-parse-errors option",
                     "remove one of them");
    }
    skip = *choice == 1;
  }
  if (!skip) return fallback;
  return *skip ? engine::ErrorPolicy::kSkip : engine::ErrorPolicy::kFail;
}

engine::FeedConfig ReadStreamConfig(Options& options) {
  constexpr std::chrono::seconds kDefaultIdleTimeout{30};
  return {.errors = ReadErrorPolicy(options, engine::ErrorPolicy::kSkip, IgnoresParseErrors(options)),
          .idle_timeout = options.Duration("scan.watermark.idle-timeout").value_or(kDefaultIdleTimeout)};
}

std::string RequiredOption(Options& options, const std::string& key) {
  const std::optional<std::string> value = options.String(key);
  if (!value) throw MissingOption(options, "'" + key + "'");
  if (value->empty()) options.Refuse(key, "'" + key + "' is empty");
  return *value;
}

MissingOption::MissingOption(const Options& options, const std::string& what)
    : Error("the table needs " + what, {}, options.PositionOf("connector")) {}

std::vector<std::string> ReadList(Options& options, const std::string& key) {
  const std::optional<std::string> text = options.String(key);
  std::vector<std::string> parts;
  for (size_t start = 0; text && start <= text->size();) {
    const size_t end = std::min(text->find(';', start), text->size());
    const std::string_view part = Trimmed(std::string_view(*text).substr(start, end - start));
    if (!part.empty() && std::ranges::count(parts, part) == 0) parts.emplace_back(part);
    start = end + 1;
  }
  if (text && parts.empty()) options.Refuse(key, "'" + key + "' is empty");
  return parts;
}

std::optional<std::string> ReadPath(Options& options, const std::string& key, const FileRoot& root) {
  const std::optional<std::string> text = options.String(key);
  try {
    return text ? std::optional(Location(*text, root).Resolve().string()) : std::nullopt;
  } catch (const Error& error) {
    options.Refuse(key, error.what(), error.hint());
  }
}

std::unique_ptr<Intake> BasicConnector::MakeIntake(FedTablePtr /*table*/,
                                                   const std::string& /*identity*/) const {
  return nullptr;
}

std::vector<std::string> BasicConnector::CheckGroup(const GroupSpec& spec) const {
  throw NotInKafka(spec.inputs.at(spec.streams.front()).feed.table);
}

std::shared_ptr<GroupJob> BasicConnector::JoinGroup(GroupSpec spec,
                                                    std::unique_ptr<engine::Sink> /*sink*/) const {
  throw NotInKafka(spec.inputs.at(spec.streams.front()).feed.table);
}

}  // namespace penstock::ingress
