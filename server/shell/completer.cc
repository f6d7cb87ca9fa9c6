#include "server/shell/completer.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "dsl/parser.h"
#include "engine/base/value_text.h"
#include "planner/planner.h"
#include "server/state/system_tables.h"

namespace penstock::server {
namespace {

// The grammar takes these as any other word.
constexpr auto kOtherWords = std::to_array<std::string_view>(
    {"BEGIN",   "BIGINT",  "BOOLEAN", "CHAR",    "CUMULATE", "DAY",        "DECIMAL", "DESCRIPTOR",
     "DOUBLE",  "EXECUTE", "FLOAT",   "HOP",     "HOUR",     "INT",        "INTEGER", "MAP",
     "MINUTE",  "MONTH",   "SECOND",  "SESSION", "SMALLINT", "STATEMENT",  "STRING",  "TIMESTAMP_LTZ",
     "TINYINT", "TUMBLE",  "UNNEST",  "VARCHAR", "YEAR",     "ROW_NUMBER", "LAG"});
constexpr auto kWindowColumns =
    std::to_array<std::string_view>({"window_start", "window_end", "window_time"});
constexpr auto kBeforeTables = std::to_array<std::string_view>(
    {"FROM", "JOIN", "TABLE", "INTO", "OVERWRITE", "DESCRIBE", "DESC", "VIEW"});

bool IsWordByte(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

std::string_view LastWord(std::string_view text) {
  const auto start = std::find_if_not(text.rbegin(), text.rend(), IsWordByte).base();
  return {start, text.end()};
}

bool StartsAlike(std::string_view word, std::string_view typed) {
  return EqualsIgnoringCase(word.substr(0, typed.size()), typed);
}

std::string InQuotes(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

// Whether it needs back quotes is for the parser to say.
std::string AsName(const std::string& name) {
  if (dsl::IsSystemName(name)) return name;
  if (name.empty() || !std::ranges::all_of(name, IsWordByte)) return InQuotes(name, '`');
  try {
    dsl::ParseScript("DESCRIBE " + name);
    return name;
  } catch (const std::exception&) {
    return InQuotes(name, '`');
  }
}

bool Mentions(std::string_view statement, std::string_view name) {
  for (size_t at = 0; (at = statement.find(name, at)) != std::string_view::npos; ++at) {
    const size_t end = at + name.size();
    if ((at == 0 || !IsWordByte(statement[at - 1])) &&
        (end == statement.size() || !IsWordByte(statement[end])))
      return true;
  }
  return false;
}

// Where the string or the quoted name starts that `text` ends within.
size_t OpenQuote(std::string_view text) {
  size_t open = std::string_view::npos;
  for (size_t at = 0; at < text.size(); ++at) {
    if (open != std::string_view::npos) {
      if (text[at] == text[open]) open = std::string_view::npos;
    } else if (text[at] == '\'' || text[at] == '`') {
      open = at;
    } else if (text.substr(at).starts_with("--")) {
      at = std::min(text.find('\n', at), text.size());
    }
  }
  return open;
}

// In the case that the user has begun in.
void AddWords(std::string_view typed, std::set<std::string>& choices) {
  std::vector<std::string> words = dsl::Keywords();
  std::ranges::move(planner::FunctionNames(), std::back_inserter(words));
  words.insert(words.end(), kOtherWords.begin(), kOtherWords.end());
  const bool is_lower = std::ranges::none_of(typed, [](unsigned char c) { return std::isupper(c) != 0; });
  for (std::string& word : words) {
    if (!StartsAlike(word, typed) || !std::ranges::all_of(word, IsWordByte)) continue;
    for (char& c : word) c = is_lower ? static_cast<char>(std::tolower(static_cast<unsigned char>(c))) : c;
    choices.insert(std::move(word));
  }
}

}  // namespace

const std::vector<std::string>& Completer::Listed(const std::string& statement) {
  std::vector<std::string>& names = listed_[statement];
  if (names.empty()) names = list_(statement);
  return names;
}

std::vector<std::string> Completer::Tables() {
  std::vector<std::string> tables = Listed("SHOW TABLES");
  std::ranges::move(SystemTables::Names(), std::back_inserter(tables));
  return tables;
}

// A SELECT's columns are typed before its tables, and then those of any table will do.
std::vector<std::string> Completer::ColumnsFor(const std::string& statement) {
  constexpr size_t kMostTables = 100;
  std::vector<std::string> tables = Tables();
  std::erase_if(tables, [&](const std::string& table) { return !Mentions(statement, table); });
  if (tables.empty()) tables = Listed("SHOW TABLES");
  tables.resize(std::min(tables.size(), kMostTables));
  std::vector<std::string> columns(kWindowColumns.begin(), kWindowColumns.end());
  for (const std::string& table : tables)
    std::ranges::copy(Listed("DESCRIBE " + InQuotes(table, '`')), std::back_inserter(columns));
  return columns;
}

Completion Completer::Complete(std::string_view before, std::string_view after) {
  const size_t open = OpenQuote(before);
  const char quote = open == std::string_view::npos ? '\0' : before[open];
  std::string_view typed = quote != '\0' ? before.substr(open + 1) : LastWord(before);
  std::string_view lead = before.substr(0, before.size() - typed.size() - (quote != '\0' ? 1 : 0));
  if (quote == '\0' && lead.ends_with('.') &&
      LastWord(lead.substr(0, lead.size() - 1)) == dsl::kSystemSchema) {
    lead.remove_suffix(dsl::kSystemSchema.size() + 1);
    typed = before.substr(lead.size());
  }
  const std::string_view previous = LastWord(Trimmed(lead));
  const auto is_previous = [&](std::string_view word) { return EqualsIgnoringCase(word, previous); };

  std::set<std::string> choices;
  const auto add_names = [&](const std::vector<std::string>& names, char quoted_by) {
    for (const std::string& name : names) {
      if (StartsAlike(name, typed))
        choices.insert(quoted_by != '\0' ? InQuotes(name, quoted_by) : AsName(name));
    }
  };
  if (is_previous("JOB")) {
    add_names(list_("SHOW JOBS"), '\'');
  } else if (quote == '\'') {
    return {};
  } else if (std::ranges::any_of(kBeforeTables, is_previous)) {
    add_names(Tables(), quote);
  } else if (!Trimmed(lead).empty()) {
    add_names(ColumnsFor(std::string(before).append(after)), quote);
    if (!lead.ends_with('.')) add_names(Listed("SHOW TABLES"), quote);
  }
  // A name that fits is likelier than a word, where a table is due.
  const bool wants_words = choices.empty() || std::ranges::none_of(kBeforeTables, is_previous);
  if (quote == '\0' && !typed.empty() && wants_words && !lead.ends_with('.') && !is_previous("JOB"))
    AddWords(typed, choices);
  return {before.size() - lead.size(), {choices.begin(), choices.end()}};
}

}  // namespace penstock::server
