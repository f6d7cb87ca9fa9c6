#include "server/script/hints.h"

#include <set>
#include <utility>

#include "planner/planner.h"
#include "server/results/suggestion.h"

namespace penstock::server {
namespace {

// Sets where the input starts, which with no hint is where its table says.
void ReadStart(const dsl::Hint* hint, PlannedInput& input) {
  const Table& table = *input.table;
  const Position position = hint != nullptr ? planner::PositionOf(hint->position) : Position();
  std::vector<Option> given;
  for (size_t i = 0; hint != nullptr && i < hint->options.size(); ++i) {
    const auto& [key, value] = hint->options[i];
    given.push_back({key, value, position, position});
  }
  Options options(std::move(given));
  input.startup = table.startup;
  if (table.fed && hint != nullptr)
    input.startup = ReadStartup(options, table.startup, table.log() && table.log()->config().retention);
  input.start = table.connector->StartOfSource(options);
  if (const Option* other = options.FirstUnknown()) {
    throw Error(
        "the option " + Quoted(other->key) + " is not supported in a hint on table " + Quoted(table.name()),
        Suggestion(other->key, options.known_keys(),
                   "a hint takes only the scan.startup.* options of a table that has them; put others in its "
                   "WITH clause"),
        position);
  }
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
  std::set<std::string> hinted;
  for (const dsl::Hint& hint : hints) {
    const Position position = planner::PositionOf(hint.position);
    const bool is_first = hinted.insert(hint.table).second;
    bool is_read = false;
    for (PlannedInput& input : inputs) {
      if (input.table->name() != hint.table) continue;
      is_read = true;
      const PlannedInput earlier = input;
      ReadStart(&hint, input);
      if (!is_first && (input.startup != earlier.startup || input.start != earlier.start))
        throw Error("the job reads table " + Quoted(hint.table) + " once, so its hints must agree", {},
                    position);
    }
    if (is_read) continue;
    throw Error("the hint follows " + Quoted(hint.table) + ", which is no table that the job reads",
                "put it right after the table's name, before any alias", position);
  }
  for (PlannedInput& input : inputs) {
    if (!hinted.contains(input.table->name())) ReadStart(nullptr, input);
    if (input.startup.mode == Startup::Mode::kTimestamp && input.table->definition->watermark)
      input.since = input.startup.timestamp;
  }
}

}  // namespace penstock::server
