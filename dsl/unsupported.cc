#include "dsl/unsupported.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace penstock::dsl {
namespace {

struct Feature {
  std::string_view phrase;  // The tokens that give it away, separated by spaces.
  std::string_view hint = {};
  std::string_view name = {};  // If not the phrase itself.
};

constexpr std::string_view kOneNamespace = "all tables and views share one namespace";
constexpr std::string_view kAppendOnly = "tables are append-only";
constexpr std::string_view kPlainExplain = "plain EXPLAIN prints the plan that runs";
constexpr std::string_view kUseUnnest = "to expand an array, write CROSS JOIN UNNEST(array) AS t (item)";
constexpr std::string_view kCreateThenInsert = "declare the table's columns, then fill it with INSERT INTO";

// The first match wins. TEMPORARY and SYSTEM are skipped.
constexpr Feature kStatements[] = {
    {"ADD JAR"},
    {"ALTER TABLE", "drop the table and create it again"},
    {"ALTER VIEW", "drop the view and create it again"},
    {"ALTER"},
    {"ANALYZE TABLE"},
    {"CALL"},
    {"COMPILE"},
    {"CREATE CATALOG", kOneNamespace},
    {"CREATE DATABASE", kOneNamespace},
    {"CREATE FUNCTION"},
    {"CREATE MATERIALIZED TABLE", kCreateThenInsert},
    {"CREATE MATERIALIZED VIEW", kCreateThenInsert},
    {"CREATE MODEL"},
    {"CREATE OR ALTER", "write DROP ... IF EXISTS, then CREATE"},
    {"CREATE OR REPLACE", "write DROP ... IF EXISTS, then CREATE"},
    {"DELETE", kAppendOnly},
    {"DROP CATALOG", kOneNamespace},
    {"DROP DATABASE", kOneNamespace},
    {"DROP FUNCTION"},
    {"DROP MATERIALIZED TABLE"},
    {"DROP MODEL"},
    {"EXECUTE PLAN"},
    {"EXPLAIN ANALYZE INSERT", "start the job, and then write EXPLAIN ANALYZE JOB 'name'"},
    {"EXPLAIN CHANGELOG_MODE", kPlainExplain},
    {"EXPLAIN ESTIMATED_COST", kPlainExplain},
    {"EXPLAIN JSON_EXECUTION_PLAN", kPlainExplain},
    {"EXPLAIN PLAN_ADVICE", kPlainExplain},
    {"LOAD MODULE"},
    {"MERGE", kAppendOnly},
    {"REMOVE JAR"},
    {"REPLACE TABLE", kCreateThenInsert},
    {"SHOW CATALOGS", kOneNamespace},
    {"SHOW COLUMNS", "DESCRIBE lists a table's columns"},
    {"SHOW CREATE CATALOG", kOneNamespace},
    {"SHOW CREATE MATERIALIZED TABLE"},
    {"SHOW CREATE MODEL"},
    {"SHOW CURRENT", kOneNamespace},
    {"SHOW DATABASES", kOneNamespace},
    {"SHOW FULL MODULES"},
    {"SHOW FUNCTIONS"},
    {"SHOW JARS"},
    {"SHOW MODELS"},
    {"SHOW MODULES"},
    {"SHOW PARTITIONS"},
    {"SHOW PROCEDURES"},
    {"SHOW TABLES FROM", kOneNamespace},
    {"SHOW TABLES IN", kOneNamespace},
    {"SHOW TABLES LIKE"},
    {"SHOW USER FUNCTIONS"},
    {"TRUNCATE TABLE", kAppendOnly},
    {"UNLOAD MODULE"},
    {"UPDATE", kAppendOnly},
    {"UPSERT", kAppendOnly},
    {"USE", kOneNamespace},
};

constexpr Feature kClauses[] = {
    {"LATERAL TABLE", kUseUnnest},
    {"LATERAL UNNEST", kUseUnnest, "LATERAL"},
    {"LATERAL (", kUseUnnest, "LATERAL"},
    {"CROSS APPLY", kUseUnnest},
    {"OUTER APPLY", kUseUnnest},
    {"MATCH_RECOGNIZE (", "LAG over a window compares a row with those before it", "MATCH_RECOGNIZE"},
    {"PIVOT (", "write an aggregate with FILTER (WHERE ...) for each column", "PIVOT"},
    {"UNPIVOT (", {}, "UNPIVOT"},
    {"TABLESAMPLE"},
    {"WITH RECURSIVE"},
    {"WITHIN GROUP"},
    {"WITH WRAPPER )", {}, "WITH WRAPPER"},
    {"WITH ARRAY WRAPPER"},
    {"WITH CONDITIONAL", {}, "WITH WRAPPER"},
    {"WITH UNCONDITIONAL", {}, "WITH WRAPPER"},
    {"IGNORE NULLS"},
    {"RESPECT NULLS"},
    {"ILIKE", "write LOWER(text) LIKE pattern"},
    {"ALL (", {}, "a comparison with ALL"},
    {"ANY (", {}, "a comparison with ANY"},
    {"SOME (", {}, "a comparison with SOME"},
    {"JSON_OBJECTAGG (", {}, "JSON_OBJECTAGG"},
    {"U &", "write the characters themselves, in UTF-8", "a U&'...' string"},
    {"PARTITIONED BY"},
    {"DISTRIBUTED BY"},
    {"DISTRIBUTED INTO"},
    {"PARTITION (", {}, "INSERT with PARTITION"},
    {"UNIQUE (", {}, "a UNIQUE constraint"},
    {"WITH SAVEPOINT"},
    {"DESCRIBE CATALOG", kOneNamespace},
    {"DESCRIBE DATABASE", kOneNamespace},
    {"DESCRIBE EXTENDED"},
    {"DESCRIBE FUNCTION"},
};

// These count only in CREATE TABLE, and only as the very token that failed.
constexpr Feature kTableSources[] = {
    {"AS", kCreateThenInsert, "CREATE TABLE AS"},
    {"LIKE", "declare the table's columns in full", "CREATE TABLE LIKE"},
};

// A clause's first words can pass for an alias and its columns, so the parse fails a little later.
constexpr size_t kMaxTokensBeforeFailure = 3;

// How many of `tokens` spell `phrase`; 0 if they start otherwise.
size_t Match(std::span<const Token> tokens, std::string_view phrase) {
  for (size_t i = 0; i < tokens.size(); ++i) {
    const size_t space = phrase.find(' ');
    if (tokens[i].upper != phrase.substr(0, space)) {
      if (i > 0 && (tokens[i].upper == "TEMPORARY" || tokens[i].upper == "SYSTEM")) continue;
      return 0;
    }
    if (space == std::string_view::npos) return i + 1;
    phrase.remove_prefix(space + 1);
  }
  return 0;
}

std::optional<SyntaxError> Find(std::span<const Feature> features, std::span<const Token> tokens) {
  for (const Feature& feature : features) {
    size_t count = Match(tokens, feature.phrase);
    if (count == 0) continue;
    if (tokens[count - 1].text == "(") --count;
    return SyntaxError(
        fmt::format("{} is not supported", feature.name.empty() ? feature.phrase : feature.name),
        Span(tokens.front(), tokens[count - 1]), std::string(feature.hint));
  }
  return std::nullopt;
}

bool InsideParentheses(std::span<const Token> before) {
  return std::ranges::count(before, "(", &Token::text) > std::ranges::count(before, ")", &Token::text);
}

}  // namespace

std::optional<SyntaxError> NameUnsupported(std::span<const Token> statement, size_t failed) {
  if (auto error = Find(kStatements, statement)) return error;
  for (size_t back = 0; back <= std::min(failed, kMaxTokensBeforeFailure); ++back) {
    if (auto error = Find(kClauses, statement.subspan(failed - back))) return error;
  }
  if (Match(statement, "CREATE TABLE") > 0 && !InsideParentheses(statement.first(failed))) {
    // Flink allows options between the name and the AS or LIKE that supplies the columns.
    if (statement[failed].upper == "WITH") {
      while (failed + 1 < statement.size() && statement[failed].text != ")") ++failed;
      if (failed + 1 < statement.size()) ++failed;
    }
    return Find(kTableSources, statement.subspan(failed));
  }
  return std::nullopt;
}

}  // namespace penstock::dsl
