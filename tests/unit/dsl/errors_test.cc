#include <optional>
#include <string>
#include <vector>

#include "dsl/diagnostic.h"
#include "dsl/parser.h"
#include "dsl/spelling.h"
#include "repeat.h"
#include "tests/support/catch.h"

namespace penstock::dsl {
namespace {

SyntaxError ErrorOf(const std::string& script) {
  try {
    ParseScript(script);
  } catch (const SyntaxError& error) {
    return error;
  }
  return {"no error", {}};
}

struct Case {
  std::string script;  // One line of ASCII, with the place of the error between { and }.
  std::string message;
  std::string hint;  // Part of it; if empty, there must be none.
};

void CheckErrors(const std::vector<Case>& cases) {
  for (const Case& expected : cases) {
    INFO(expected.script);
    std::string script = expected.script;
    const size_t begin = script.find('{');
    const size_t end = script.erase(begin, 1).find('}');
    const SyntaxError error = ErrorOf(script.erase(end, 1));
    CHECK(error.what() == expected.message);
    CHECK(error.position() == Position{1, static_cast<int>(begin + 1), static_cast<int>(end - begin)});
    INFO(error.hint());
    CHECK(error.hint().empty() == expected.hint.empty());
    CHECK(error.hint().find(expected.hint) != std::string::npos);
  }
}

TEST_CASE("an error says briefly what was expected") {
  CheckErrors({
      {"{hello} world", R"(expected a statement, found "hello")"},
      {"SELECT a b {c}", R"(expected ",", FROM, WHERE, GROUP BY or ";", found "c")"},
      {"SELECT {FROM} t", R"(expected an expression, found "FROM")"},
      {"SELECT a FROM{}  -- t", "expected a table, found the end of the script"},
      {"SELECT (a + 1 {FROM} t", R"x(expected "," or ")", found "FROM")x"},
      {"SELECT * FROM TABLE(TUMBLE {TABLE} t)", R"(expected "(", found "TABLE")"},
      {"SELECT a BETWEEN 1 {OR} 2", R"(expected AND, found "OR")"},
      {"SELECT CASE WHEN a THEN b{;}", R"(expected WHEN, ELSE or END, found ";")"},
      {"SELECT CAST(a {INT})", R"(expected AS, found "INT")"},
      {"CREATE TABLE t (a{,} b INT)", R"(expected AS or a type, found ",")"},
      {"SET 'k' = {3}", R"(expected a string in single quotes, found "3")", "single quotes"},
      {"SELECT INTERVAL {10} SECOND", R"(expected a string in single quotes, found "10")",
       "INTERVAL '10' SECOND"},
      {"SELECT INTERVAL '1 day'{;}", R"(expected a time unit, found ";")", "INTERVAL '10' SECOND"},
      {"CREATE TABLE t (a INT) {SELECT} 1", R"(expected WITH or ";", found "SELECT")", "semicolon"},
  });
}

TEST_CASE("a misspelt keyword is found even when it passes for an alias") {
  CheckErrors({
      {"{selec} 1", R"(expected a statement, found "selec")", R"(did you mean "SELECT"?)"},
      {"SELECT a {FORM} t", R"(expected FROM, found "FORM")", R"(did you mean "FROM"?)"},
      {"SELECT a, b FROM t {WERE} a > 1", R"(expected WHERE, found "WERE")", "WHERE"},
      {"SELECT a FROM ({SELCT} a, b FROM t)", R"(expected SELECT, found "SELCT")", "SELECT"},
      {"SHOW {TABLE}", R"(expected TABLES, found "TABLE")", "TABLES"},
      {"SELECT INTERVAL '1' {MINTUE}", R"(expected a time unit, found "MINTUE")", "MINUTE"},
  });
}

TEST_CASE("reserved words and trailing commas are told apart") {
  CheckErrors({
      {"SELECT a, {order} FROM t", R"(expected an expression, found "order")", "write `order`"},
      {"SELECT a AS {Group} FROM t", R"(expected a name, found "Group")", "write `Group`"},
      {"CREATE TABLE t (a INT, {from} INT)", R"(expected a column definition, found "from")", "write `from`"},
      {"SELECT a{,} FROM t", R"(trailing comma before "FROM")", "remove"},
      {"CREATE TABLE t (a INT{,})", R"x(trailing comma before ")")x", "remove"},
  });
}

TEST_CASE("malformed tokens") {
  CheckErrors({
      {"SELECT {'}it''s; SELECT 1", "unterminated string", "close it"},
      {"SELECT {`}a", "unterminated quoted name", "close it"},
      {"SELECT 1 {/*} a", "unterminated comment", "*/"},
      {R"(SELECT {"a b"})", "double quotes are not used in this dialect", "'a b' for a string, or `a b`"},
      {"SELECT 1 {#} a", R"(unexpected character "#")", "--"},
      {std::string("SELECT {\0}", 10), "unexpected character U+0000"},
      {"SELECT {10s}", R"("10s" is not a number)", "back quotes"},
      {"SELECT {``}", "a name cannot be empty"},
      {"SELECT {x'abc'}", "a binary string needs two hexadecimal digits for each byte"},
      {"SELECT '{\xFF}'", "invalid UTF-8 (byte 0xFF)", "UTF-8"},
      {"SELECT '{\xC0}\xAF'", "invalid UTF-8 (byte 0xC0)", "UTF-8"},
      {"SELECT '{\xED}\xA0\x80'", "invalid UTF-8 (byte 0xED)", "UTF-8"},
      {"SELECT 1 -- {\xE2}\x82", "invalid UTF-8 (byte 0xE2)", "UTF-8"},
      {"SELECT {)} 'the first mistake wins", R"x(expected an expression, found ")")x"},
  });
  CHECK(ErrorOf("SELECT 'é';\nSELECT 'é'\u00A0").position() == Position{2, 11, 1});
}

TEST_CASE("what the grammar lets through is refused after it") {
  CheckErrors({
      {"SELECT * FROM a {LEFT JOIN} b", "this join needs ON or USING", "CROSS JOIN"},
      {"SELECT * FROM a {CROSS JOIN} b ON p", "a CROSS join cannot have ON or USING"},
      {"SELECT t.* {a} FROM t", "* cannot have an alias"},
      {"SELECT 1 LIMIT 1 {FETCH NEXT ROW ONLY}", "a query cannot have both LIMIT and FETCH"},
      {"SELECT CAST(a AS CHAR({99999999999}))", "99999999999 is too large for a length or a precision"},
      {"CREATE TABLE t (a INT {PRIMARY KEY})", "an enforced primary key is not supported", "NOT ENFORCED"},
      {"CREATE TABLE t (WATERMARK FOR a AS a, {WATERMARK FOR b AS b})",
       "a table can have only one watermark"},
  });
}

TEST_CASE("unsupported SQL is refused by name") {
  CheckErrors({
      {"{alter table} t RENAME TO u", "ALTER TABLE is not supported", "drop"},
      {"SET; {UPDATE} t SET a = 1", "UPDATE is not supported", "append-only"},
      {"{CREATE TEMPORARY FUNCTION} f AS 'F'", "CREATE FUNCTION is not supported"},
      {"{SHOW CREATE CATALOG} c", "SHOW CREATE CATALOG is not supported", "namespace"},
      {"{EXPLAIN ANALYZE INSERT} INTO t SELECT 1", "EXPLAIN ANALYZE INSERT is not supported", "JOB"},
      {"CREATE TABLE t WITH ('a' = 'b') {AS} SELECT 1", "CREATE TABLE AS is not supported", "INSERT INTO"},
      {"CREATE TABLE t (a INT) {LIKE} u", "CREATE TABLE LIKE is not supported", "columns"},
      {"CREATE TABLE t (a INT) {PARTITIONED BY} (a)", "PARTITIONED BY is not supported"},
      {"SELECT * FROM t {MATCH_RECOGNIZE} (ORDER BY a)", "MATCH_RECOGNIZE is not supported", "LAG"},
      {"SELECT * FROM t, {LATERAL TABLE}(f(a))", "LATERAL TABLE is not supported", "UNNEST"},
      {"SELECT * FROM t {/*+ BROADCAST(t) */}",
       "SQL hints are not supported, but for OPTIONS after the name of a table", "WITH"},
      {"SELECT * FROM t {/*+ OPTIONS('a' = b) */}", "the hint is malformed", "OPTIONS('key' = 'value'"},
      {"SELECT * FROM {db.t}", "catalogs and databases are not supported", "namespace"},
  });
}

TEST_CASE("a statement set is closed, and holds only INSERTs") {
  CheckErrors({
      {"{EXECUTE STATEMENT SET BEGIN} INSERT INTO t SELECT 1;", "the statement set has no END", "END;"},
      {"{BEGIN STATEMENT SET}", "the statement set has no END", "END;"},
      {"{BEGIN STATEMENT SET}; END", "a statement set needs at least one INSERT"},
      {"BEGIN STATEMENT SET {INSERT} INTO t SELECT 1; END",
       R"(expected ";" after BEGIN STATEMENT SET, found "INSERT")"},
      {"EXECUTE STATEMENT SET {INSERT} INTO t SELECT 1", "expected BEGIN after STATEMENT SET", "END"},
      {"BEGIN STATEMENT SET; {SELECT} 1; END", R"(expected INSERT or END, found "SELECT")", "only INSERTs"},
      {"BEGIN STATEMENT SET; INSERT INTO t SELECT 1; END {SHOW} JOBS",
       R"(expected ";" after END, found "SHOW")"},
      {"SHOW JOBS; {END};", "END has no statement set to close"},
  });
}

TEST_CASE("limits") {
  const auto refuses = [](const std::string& rest, const std::string& reason) {
    const std::string message = ErrorOf("SELECT " + rest).what();
    INFO(rest.substr(0, 40) << ": " << message);
    CHECK(message.find(reason) != std::string::npos);
  };
  refuses("1" + std::string(kMaxScriptBytes, ' '), "too large");
  refuses(Repeat("1,", kMaxStatementTokens / 2) + "1", "tokens");
  for (const char* opening : {"(", "f(", "a[", "(SELECT ", "CASE WHEN ", "* FROM (SELECT "}) {
    refuses(Repeat(opening, 5000), "nested more than 100");
  }
  refuses("CAST(a AS " + Repeat("ARRAY<", 5000), "nested more than 100");
  for (const char* prefix : {"NOT ", "- "}) refuses(Repeat(prefix, 5000) + "a", "too complex");
  for (const char* link :
       {" + 1", " || a", " = a", " IS NULL", ".a", "[1]", " UNION SELECT 1 EXCEPT SELECT 1"}) {
    refuses("a" + Repeat(link, 1000), "too complex");
  }
  for (const char* join : {", t", " CROSS JOIN t"}) refuses("* FROM t" + Repeat(join, 1000), "too complex");
  refuses("CAST(a AS INT" + Repeat(" ARRAY", 1000) + ")", "too complex");
  // No one chain is too long, but each lies at the bottom of the next.
  refuses(Repeat("(", 50) + "1" + Repeat(Repeat(" + 1", 50) + ")", 50), "too complex");
}

TEST_CASE("Nearest offers only plausible matches") {
  const std::vector<std::string> names = {"ts", "house_id", "watts", "watt", "größe"};
  CHECK(Nearest("hous_id", names) == "house_id");
  CHECK(Nearest("HOUSE_DI", names) == "house_id");
  CHECK(Nearest("TS", names) == "ts");
  CHECK(Nearest("wtat", names) == "watt");
  CHECK(Nearest("wattz", names) == "watts");
  CHECK(Nearest("große", names) == "größe");
  CHECK(!Nearest("id", names));
  CHECK(!Nearest("voltage", names));
  CHECK(!Nearest("", names));
  CHECK(!Nearest("watts", {}));
}

TEST_CASE("a diagnostic points at its place") {
  CHECK(RenderDiagnostic("SELECT 1\r\nGROUP BY hous_id, x\r\n", {2, 10, 7}, "no column", "did you mean?") ==
        "error: no column\n"
        "  line 2, column 10:  GROUP BY hous_id, x\n"
        "                               ^^^^^^^\n"
        "hint: did you mean?\n");
  CHECK(RenderDiagnostic("\xEF\xBB\xBF\té漢\xFF ab\ncd", {1, 6, 99}, "m", "") ==
        "error: m\n"
        "  line 1, column 6:   é漢\uFFFD ab\n"
        "                           ^^\n");
  CHECK(RenderDiagnostic("ab", {1, 3, 0}, "m", "") ==
        "error: m\n"
        "  line 1, column 3:  ab\n"
        "                       ^\n");
  CHECK(RenderDiagnostic("ab", {}, "m", "h") == "error: m\nhint: h\n");
  CHECK(RenderDiagnostic("ab", {7, 1, 1}, "m", "") == "error: m\n");
}

TEST_CASE("a diagnostic shows only part of a long line") {
  const std::string label = "  line 1, column 501:  ...";
  CHECK(RenderDiagnostic(Repeat("a", 500) + "X" + Repeat("b", 500), {1, 501, 1}, "m", "") ==
        "error: m\n" + label + Repeat("a", 40) + "X" + Repeat("b", 59) + "...\n" +
            std::string(label.size() + 40, ' ') + "^\n");
}

}  // namespace
}  // namespace penstock::dsl
