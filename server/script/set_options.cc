#include "server/script/set_options.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>
#include <vector>

#include "engine/base/options.h"
#include "engine/primitives/grouping.h"
#include "planner/planner.h"
#include "server/results/suggestion.h"
#include "server/settings/settings.h"

namespace penstock::server {
namespace {

constexpr const char* kDmlSync = "table.dml-sync";
constexpr const char* kLocalTimeZone = "table.local-time-zone";
constexpr const char* kRuntimeMode = "execution.runtime-mode";
constexpr const char* kGroup = "scale-out.group";
constexpr const char* kRanges = "scale-out.ranges";
constexpr const char* kCommitInterval = "scale-out.commit-interval";
constexpr auto kHonouredKeys =
    std::to_array<std::string_view>({kPipelineName, kDmlSync, kLocalTimeZone, kRuntimeMode,
                                     kSourceIdleTimeout, kStateTtl, kGroup, kRanges, kCommitInterval});
constexpr size_t kLongestJobName = 100;

// They say where and how Flink runs a job, never what it computes. Each also stands for the keys below it.
constexpr auto kIgnoredKeys = std::to_array<std::string_view>({
    "akka",
    "blob",
    "classloader",
    "cluster",
    "env",
    "execution.attached",
    "execution.batch",
    "execution.batch-shuffle-mode",
    "execution.buffer-timeout",
    "execution.checkpointing",
    "execution.savepoint.ignore-unclaimed-state",
    "execution.shutdown-on-attached-exit",
    "execution.sorted-inputs",
    "execution.state-recovery.claim-mode",
    "execution.state-recovery.from-local",
    "execution.state-recovery.ignore-unclaimed-state",
    "execution.target",
    "heartbeat",
    "high-availability",
    "io.tmp.dirs",
    "jobmanager",
    "kubernetes",
    "metrics",
    "parallelism.default",
    "pekko",
    "pipeline.auto-generate-uids",
    "pipeline.auto-watermark-interval",
    "pipeline.classpaths",
    "pipeline.closure-cleaner-level",
    "pipeline.generic-types",
    "pipeline.jars",
    "pipeline.jobvertex-parallelism-overrides",
    "pipeline.max-parallelism",
    "pipeline.object-reuse",
    "pipeline.operator-chaining",
    "pipeline.vertex-description-mode",
    "pipeline.vertex-name-include-index-prefix",
    "pipeline.watermark-alignment",
    "resourcemanager",
    "rest",
    "restart-strategy",
    "slotmanager",
    "sql-client",
    "sql-gateway",
    "state",
    "table.display",
    "table.dynamic-table-options.enabled",
    "table.exec.async-lookup",
    "table.exec.async-scalar",
    "table.exec.async-state",
    "table.exec.deduplicate",
    "table.exec.disabled-operators",
    "table.exec.emit.early-fire.delay",
    "table.exec.emit.late-fire.delay",
    "table.exec.interval-join.min-cleanup-interval",
    "table.exec.local-hash-agg",
    "table.exec.mini-batch",
    "table.exec.operator-fusion-codegen",
    "table.exec.rank.topn-cache-size",
    "table.exec.resource",
    "table.exec.simplify-operator-name-enabled",
    "table.exec.sink.keyed-shuffle",
    "table.exec.sink.upsert-materialize",
    "table.exec.sort.async-merge-enabled",
    "table.exec.sort.max-num-file-handles",
    "table.exec.source.cdc-events-duplicate",
    "table.exec.spill-compression",
    "table.exec.uid",
    "table.exec.window-agg.buffer-size-limit",
    "table.generated-code",
    "table.optimizer",
    "table.plan",
    "taskmanager",
    "web",
    "yarn",
});

// These do change results, so they take only the values that say what happens here anyway.
struct FixedKey {
  std::string_view key;
  const char* value;  // Null if there is none.
  const char* hint;
};
constexpr const char* kEmittedOnce = "a window is emitted once, when it closes; CUMULATE gives early results";
constexpr const char* kAllowDisorder = "a longer delay in the WATERMARK allows for more disorder";
constexpr auto kFixedKeys = std::to_array<FixedKey>({
    {"execution.savepoint.path", nullptr,
     "a new job starts with no state, and one that was running resumes by itself"},
    {"execution.state-recovery.path", nullptr,
     "a new job starts with no state, and one that was running resumes by itself"},
    {"pipeline.time-characteristic", "EventTime", "a PROCTIME() column gives processing time"},
    {"table.exec.emit.allow-lateness", nullptr, kAllowDisorder},
    {"table.exec.emit.early-fire.enabled", "false", kEmittedOnce},
    {"table.exec.emit.late-fire.enabled", "false", kAllowDisorder},
    {"table.exec.legacy-cast-behaviour", "disabled", "TRY_CAST gives NULL where CAST fails"},
    {"table.exec.sink.not-null-enforcer", "error", "leave such rows out with WHERE ... IS NOT NULL"},
    {"table.exec.sink.type-length-enforcer", "ignore", "CAST trims or pads a string to its type's length"},
    {"table.sql-dialect", "default", "the dialect is Flink's own"},
});

bool Spells(const std::string& text, const char* word) {
  return word != nullptr && ::strcasecmp(text.c_str(), word) == 0;
}

bool IsSetTo(const SetOptions& options, const char* key, const char* word) {
  const auto found = options.find(key);
  return found != options.end() && Spells(found->second, word);
}

std::optional<std::chrono::milliseconds> DurationOf(const SetOptions& options, const char* key) {
  const auto found = options.find(key);
  if (found == options.end()) return std::nullopt;
  return Options({Option{key, found->second}}).Duration(key);
}

bool IsIgnored(std::string_view key) {
  return std::ranges::any_of(kIgnoredKeys, [&](std::string_view ignored) {
    return key.starts_with(ignored) && (key.size() == ignored.size() || key[ignored.size()] == '.');
  });
}

const FixedKey* FindFixed(std::string_view key) {
  const auto* found = std::ranges::find(kFixedKeys, key, &FixedKey::key);
  return found == kFixedKeys.end() ? nullptr : found;
}

void CheckJobName(const dsl::Name& name) {
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
  if (name.text.empty() || name.text.size() > kLongestJobName || std::ranges::any_of(name.text, is_control)) {
    throw Error(
        "a job's name has 1 to " + std::to_string(kLongestJobName) + " bytes and no control characters", {},
        planner::PositionOf(name.position));
  }
}

ScaleOut ReadScaleOut(Options& options) {
  constexpr size_t kLongestGroupName = 200;
  ScaleOut read;
  read.group = options.String(kGroup).value_or("");
  // It is part of a topic's name.
  const auto is_plain = [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-');
  };
  if (options.String(kGroup) == "" || read.group.size() > kLongestGroupName ||
      !std::ranges::all_of(read.group, is_plain))
    options.Refuse(kGroup, "a group's name has 1 to 200 letters, digits, dots, dashes and underscores");
  read.ranges =
      static_cast<size_t>(options.Integer(kRanges, 1, engine::kPartitionCount).value_or(read.ranges));
  read.commit_interval = options.Duration(kCommitInterval).value_or(read.commit_interval);
  if (read.commit_interval > std::chrono::seconds(10))
    options.Refuse(kCommitInterval, "a transaction cannot wait for more than 10 s");
  return read;
}

}  // namespace

void CheckResetKey(const dsl::Name& key) {
  if (std::ranges::count(kHonouredKeys, key.text) != 0 || IsIgnored(key.text) || FindFixed(key.text)) return;
  const Position position = planner::PositionOf(key.position);
  if (std::ranges::count(SettingNames(), key.text) != 0) {
    throw Error(Quoted(key.text) + " is a setting of the process, which a script cannot change",
                "start the program with --set " + key.text + "=VALUE", position);
  }
  std::vector<std::string> known(kHonouredKeys.begin(), kHonouredKeys.end());
  std::string honoured;
  for (const std::string& each : known) honoured += (honoured.empty() ? "'" : ", '") + each + "'";
  known.insert(known.end(), kIgnoredKeys.begin(), kIgnoredKeys.end());
  for (const FixedKey& fixed : kFixedKeys) known.emplace_back(fixed.key);
  throw Error("SET knows no key " + Quoted(key.text),
              Suggestion(key.text, known, "the keys that take effect are " + honoured), position);
}

std::optional<std::string> CheckSetOption(const dsl::Option& option) {
  const std::string& key = option.key.text;
  const std::string& value = option.value.text;
  const Position position = planner::PositionOf(option.value.position);
  CheckResetKey(option.key);
  if (IsIgnored(key)) return Quoted(key) + " has no effect here, and is ignored";
  if (key == kPipelineName) CheckJobName(option.value);
  if (key == kDmlSync && !Spells(value, "true") && !Spells(value, "false"))
    throw Error("'" + key + "' must be true or false, not " + Quoted(value), {}, position);
  if (key == kLocalTimeZone && TimeZone::Find(value) == nullptr) {
    throw Error("there is no time zone " + Quoted(value),
                "write a name such as 'Europe/Berlin' or 'UTC', or an offset such as 'GMT+08:00'", position);
  }
  Options parsed({Option{key, value, planner::PositionOf(option.key.position), position}});
  parsed.Choice(kRuntimeMode, {"streaming", "batch"});
  parsed.Duration(kSourceIdleTimeout);
  ReadScaleOut(parsed);
  if (parsed.Duration(kStateTtl).value_or(std::chrono::milliseconds(0)).count() != 0)
    return Quoted(key) +
           " has no effect on state that the watermark frees, and a query with other state is refused";
  const FixedKey* fixed = FindFixed(key);
  if (fixed && !Spells(value, fixed->value))
    throw Error("'" + key + "' = " + Quoted(value) + " is not supported", fixed->hint, position);
  return std::nullopt;
}

bool WaitsForInserts(const SetOptions& options) { return IsSetTo(options, kDmlSync, "true"); }

bool IsBatchMode(const SetOptions& options) { return IsSetTo(options, kRuntimeMode, "batch"); }

std::optional<std::chrono::milliseconds> SourceIdleTimeout(const SetOptions& options) {
  return DurationOf(options, kSourceIdleTimeout);
}

bool ExpiresState(const SetOptions& options) {
  return DurationOf(options, kStateTtl).value_or(std::chrono::milliseconds(0)).count() != 0;
}

std::optional<ScaleOut> ScaleOutOf(const SetOptions& options) {
  if (!options.contains(kGroup)) return std::nullopt;
  std::vector<Option> all;
  all.reserve(options.size());
  for (const auto& [key, value] : options) all.push_back({key, value});
  Options parsed(std::move(all));
  return ReadScaleOut(parsed);
}

const TimeZone& LocalTimeZone(const SetOptions& options) {
  const auto found = options.find(kLocalTimeZone);
  return found == options.end() ? TimeZone::Utc() : *TimeZone::Find(found->second);
}

}  // namespace penstock::server
