#include <bit>
#include <cmath>
#include <random>

#include "engine/base/options.h"
#include "engine/base/value_text.h"
#include "tests/support/catch.h"

namespace penstock {
namespace {

template <typename Append, typename... Values>
std::string TextOf(Append append, Values... values) {
  std::string text;
  append(values..., text);
  return text;
}

std::string AsDecimal(std::string_view text, int precision, int scale) {
  const std::optional<Int128> value = ParseDecimal(text, {TypeId::kDecimal, precision, scale});
  return value ? TextOf(AppendDecimal, *value, scale) : "none";
}

std::string AsTimestamp(std::string_view text) {
  const std::optional<EventTime> time = ParseTimestamp(text);
  return time ? TimestampText(*time) : "none";
}

TEST_CASE("integers are parsed whole and within BIGINT") {
  CHECK(ParseInteger(" +15\t") == 15);
  CHECK(ParseInteger("-9223372036854775808") == INT64_MIN);
  for (const char* text : {"", "+", "+-1", "--1", "1 2", "1.0", "1e3", "0x10", "9223372036854775808"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseInteger(text));
  }
}

TEST_CASE("reals are written as Java writes them") {
  const std::pair<double, const char*> cases[] = {
      {100, "100.0"},           {-0.0, "-0.0"},           {1e-3, "0.001"},
      {5e-4, "5.0E-4"},         {9999999, "9999999.0"},   {1e7, "1.0E7"},
      {-1.25e100, "-1.25E100"}, {-HUGE_VAL, "-Infinity"}, {std::nan(""), "NaN"}};
  for (const auto& [value, text] : cases) CHECK(TextOf(AppendDouble, value) == text);
  CHECK(TextOf(AppendFloat, 0.1F) == "0.1");
  CHECK(TextOf(AppendFloat, 0.001F) == "0.001");
}

TEST_CASE("a real beyond its type's range is no value, but an infinity is") {
  CHECK(ParseDouble("+Infinity") == HUGE_VAL);
  CHECK(ParseDouble("1e-999") == 0.0);
  CHECK_FALSE(ParseFloat("1e39"));
  for (const char* text : {"", ".", "1e999", "1e", "1,5", "nan(1)", "+-1"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseDouble(text));
  }
}

TEST_CASE("decimals round half away from zero, within their precision") {
  CHECK(AsDecimal("1.005", 5, 2) == "1.01");
  CHECK(AsDecimal("-1.005", 5, 2) == "-1.01");
  CHECK(AsDecimal("-.004", 5, 2) == "0.00");
  CHECK(AsDecimal("5e-3", 2, 2) == "0.01");
  CHECK(AsDecimal("000012.5E+1", 3, 0) == "125");
  CHECK(AsDecimal("0e999999999999999999999", 5, 2) == "0.00");
  CHECK(AsDecimal(std::string(38, '9'), 38, 0) == std::string(38, '9'));
  CHECK(AsDecimal(std::string(39, '9'), 38, 0) == "none");
  for (const char* text : {"999.995", "1000", "1e999999999999999999999", ".", "1e", "NaN", "1 2"}) {
    CHECK(AsDecimal(text, 5, 2) == "none");
  }
}

TEST_CASE("timestamps take SQL and ISO spellings, and apply an offset") {
  CHECK(AsTimestamp("2024-03-01T00:30:00+02:00") == "2024-02-29 22:30:00.000");
  CHECK(AsTimestamp("2024-02-29 17:50-05:00") == "2024-02-29 22:50:00.000");
  CHECK(AsTimestamp("2024-02-29 17:50:01.5 +0530") == "2024-02-29 12:20:01.500");
  CHECK(AsTimestamp("1969-12-31t23:59:59.999999z") == "1969-12-31 23:59:59.999");
  CHECK(AsTimestamp(" 2024-1-5 ") == "2024-01-05 00:00:00.000");
  for (const char* text :
       {"2023-02-29", "2024-01-01 24:00", "2024-01-01 10", "2024-01-01 10:00:60", "01/02/2024",
        "2024-01-01 10:00 PM", "2024-01-01 10:00+25", "0000-01-01 00:00+01", "1700000000"}) {
    CHECK(AsTimestamp(text) == "none");
  }
  CHECK(TextOf(AppendTimestamp, EventTime{1999}, 0) == "1970-01-01 00:00:01");
  CHECK(TimestampText(kLatestTimestamp + 1) == "10000-01-01 00:00:00.000");
  CHECK(TimestampText(kBeforeTime) == "-292275055-05-16 16:47:04.192");
}

TEST_CASE("every value reads back as it was written") {
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    const auto real = std::bit_cast<double>(random());
    if (!std::isnan(real)) REQUIRE(ParseDouble(TextOf(AppendDouble, real)) == real);
    const auto single = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (!std::isnan(single)) REQUIRE(ParseFloat(TextOf(AppendFloat, single)) == single);
    const EventTime time = std::uniform_int_distribution(kEarliestTimestamp, kLatestTimestamp)(random);
    REQUIRE(ParseTimestamp(TimestampText(time)) == time);
    const Type type{TypeId::kDecimal, 38, i % 39};
    const Int128 unscaled =
        Int128{static_cast<int64_t>(random())} * static_cast<int64_t>(random() >> (1 + i % 63));
    REQUIRE((ParseDecimal(TextOf(AppendDecimal, unscaled, type.scale), type) == unscaled));
  }
}

TEST_CASE("options are read with their units") {
  Options options({{"a", "1"}, {"a", "2 min"}, {"b", "1.5s"}, {"c", "250"}, {"d", "TRUE"}, {"e", "Skip"}});
  CHECK(options.Duration("a") == std::chrono::minutes(2));
  CHECK(options.Duration("b") == std::chrono::milliseconds(1500));
  CHECK(options.Duration("c") == std::chrono::milliseconds(250));
  CHECK(options.Boolean("d") == true);
  CHECK_FALSE(options.Size("absent"));
  CHECK(options.FirstUnknown()->key == "e");
  CHECK(options.Choice("e", {"fail", "skip"}) == 1U);
  CHECK(options.FirstUnknown() == nullptr);
  CHECK(ParseSize("1.5 GiB") == 3U << 29);
  CHECK(ParseSize("80GB") == 80'000'000'000U);
  for (const char* text : {"", "MiB", "-1", "1 parsec", "99999999TiB"}) CHECK_FALSE(ParseSize(text));
}

TEST_CASE("a malformed option is refused by name, at its value") {
  Options options({Option{"size", "11", {1, 2}, {3, 4}}});
  CHECK_THROWS_WITH(options.Boolean("size"), R"('size' must be 'true' or 'false', not "11")");
  try {
    options.Integer("size", 1, 10);
    FAIL("11 was accepted");
  } catch (const Error& error) {
    CHECK(std::string(error.what()) == R"('size' must be a whole number from 1 to 10, not "11")");
    CHECK(error.position().line == 3);
  }
}

}  // namespace
}  // namespace penstock
