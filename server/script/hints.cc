#include "server/script/hints.h"

#include <algorithm>
#include <set>
#include <utility>

#include "planner/planner.h"

namespace penstock::server {
namespace {

Startup StartupOfHint(const dsl::Hint& hint, const Table& table) {
  const Position position = planner::PositionOf(hint.position);
  std::vector<Option> given;
  given.reserve(hint.options.size());
  for (const auto& [key, value] : hint.options) given.push_back({key, value, position, position});
  Options options(std::move(given));
  Startup startup;
  if (table.fed)
    startup = ReadStartup(options, table.startup, table.log() && table.log()->config().retention);
  if (const Option* other = options.FirstUnknown()) {
    throw Error(
        "the option " + Quoted(other->key) + " is not supported in a hint on table " + Quoted(table.name()),
        Suggestion(other->key, options.known_keys(),
                   "a hint takes only the scan.startup.* options of a table that producers feed; put others "
                   "in its WITH clause"),
        position);
  }
  return startup;
}

}  // namespace

void RefuseStrayHints(const dsl::Statement& statement) {
  if (statement.hints.empty() || std::holds_alternative<dsl::Query>(statement.body) ||
      std::holds_alternative<dsl::Explain>(statement.body))
    return;
  throw Error("a hint is supported only in a query or an INSERT",
              "put it on the table's name where a job reads it",
              planner::PositionOf(statement.hints.front().position));
}

void ApplyHints(const std::vector<dsl::Hint>& hints, std::vector<PlannedInput>& inputs) {
  for (PlannedInput& input : inputs) input.startup = input.table->startup;
  std::set<std::string> hinted;
  for (const dsl::Hint& hint : hints) {
    const Position position = planner::PositionOf(hint.position);
    const auto input =
        std::ranges::find(inputs, hint.table, [](const PlannedInput& each) { return each.table->name(); });
    if (input == inputs.end()) {
      throw Error("the hint follows " + Quoted(hint.table) + ", which is no table that the job reads",
                  "put it right after the table's name, before any alias", position);
    }
    const Startup startup = StartupOfHint(hint, *input->table);
    if (!hinted.insert(hint.table).second && startup != input->startup)
      throw Error("the job reads table " + Quoted(hint.table) + " once, so its hints must agree", {},
                  position);
    input->startup = startup;
  }
  for (PlannedInput& input : inputs) {
    if (input.startup.mode == Startup::Mode::kTimestamp && input.table->definition->watermark)
      input.since = input.startup.timestamp;
  }
}

}  // namespace penstock::server
