#include <bit>
#include <random>

#include "decoding.h"
#include "engine/base/value_text.h"

namespace penstock::ingress::testing {
namespace {

using namespace std::string_literals;

const Schema kPlugs = {{"ts", Type::kTimestamp}, {"house", Type::kInt}, {"room", Type::kString}};
const Schema kWords = {{"name", Type::kString}, {"city", Type::kString}};
const Option kJson{"format", "json"};
const Option kPacked{"format", "packed"};

Strings Rows(const FormatPtr& format, std::string_view bytes) {
  const Outcome outcome = Read(format, bytes);
  CAPTURE(outcome.rejections);
  CHECK(outcome.rejected == 0);
  return outcome.rows;
}

std::string FirstRejection(const FormatPtr& format, std::string_view bytes) {
  const Outcome outcome = Read(format, bytes);
  return outcome.rejections.empty() ? "none" : outcome.rejections.front();
}

// As a file is read when the first read ends after `available` bytes.
Outcome ReadInTwo(const Format& format, std::string_view bytes, size_t available) {
  const std::string_view first = bytes.substr(0, format.WholeRows(bytes.substr(0, available), std::nullopt));
  Outcome outcome;
  outcome.Add(DecodeCopy(format, first));
  const std::optional<FileHeader> header = format.Header(first);
  outcome.Add(DecodeCopy(format, bytes.substr(first.size()),
                         header ? std::optional<std::string_view>(header->text) : std::nullopt));
  return outcome;
}

std::string Write(const FormatPtr& format, const engine::BundleRef& bundle) {
  std::string bytes = format->Preamble();
  format->Encode(Batch(*bundle).columns(), bundle->size(), bytes);
  return bytes;
}

template <typename... Values>
std::string Pack(Values... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof(values)) + ...);
}

TEST_CASE("the first encoded row ends at the first line end outside quotes") {
  Options options(std::vector<Option>{});
  const FormatPtr format = MakeFormat(kWords, options);
  for (const std::string& first : {"a,b\n"s, "\"a\nb\r\",c\n"s, '"' + std::string(1000, '\n') + "\",c\n"}) {
    CHECK(format->FirstRowBytes(first) == first.size());
    CHECK(format->FirstRowBytes(first + "d,e\nf,g\n") == first.size());
  }
}

TEST_CASE("CSV follows RFC 4180, with any line end") {
  const FormatPtr csv = Make(kWords);
  CHECK(Rows(csv, "\xef\xbb\xbf\"a,b\",\"c\"\"d\"\r\n\r\n  \n\"e\r\nf\",\rg\"h,\"\" \n i ,j") ==
        Strings{"a,b|c\"d", "e\r\nf|", "g\"h|", " i |j"});
  CHECK(Read(csv, "a,b\n\n\"c\n\",d\ne,f").lines == std::vector<uint64_t>{1, 3, 5});
}

TEST_CASE("an empty CSV field is NULL unless it is a string, and the null literal is NULL even quoted") {
  const std::string rows = ",,\n ,\"\",\"\"\n";
  CHECK(Rows(Make(kPlugs), rows) == Strings(2, "<null>|<null>|"));
  CHECK(Rows(Make(kPlugs, {{"csv.null-literal", ""}}), rows) == Strings(2, "<null>|<null>|<null>"));
  const std::string padding(40, 'x');
  CHECK(Rows(Make(kPlugs, {{"csv.null-literal", "-1"}}), ",-1," + padding + "\n,-10,\"-1\"") ==
        Strings{"<null>|<null>|" + padding, "<null>|-10|<null>"});
}

TEST_CASE("a row of separators is blank only in a table with event time") {
  CHECK(Rows(Make(kPlugs, {}, true), ",,\nts,house,room\n,,,,\n , ,\n2024-01-01,1,a\n").size() == 1);
  CHECK(Rows(Make(kPlugs), ",,\n").size() == 1);
  CHECK(Rows(Make({{"s", Type::kString}}), "a\n\nb\n") == Strings{"a", "", "b"});
}

TEST_CASE("CSV honours Flink's options") {
  CHECK(Rows(Make(kWords, {{"csv.field-delimiter", "\\t"}, {"csv.quote-character", "'"}}), "'a\tb'\t\"c") ==
        Strings{"a\tb|\"c"});
  CHECK(Rows(Make(kWords, {{"csv.disable-quote-character", "true"}}), "\"a,b\"") == Strings{"\"a|b\""});
  CHECK(Rows(Make(kWords, {{"csv.escape-character", "\\"}}), "a\\,b,\"c\\\"d\"\nx\\ny,\\\\") ==
        Strings{"a,b|c\"d", "x\ny|\\"});
  CHECK(Rows(Make(kWords, {{"csv.allow-comments", "true"}}), "#c,\"\n  #d\na,#b\n") == Strings{"a|#b"});
  CHECK(Rows(Make(kWords, {{"csv.allow-trailing-comma", "true"}}), "a,b,\n") == Strings{"a|b"});
  CHECK(Rows(Make(kWords,
                  {{"csv.ignore-trailing-unmappable", "true"}, {"csv.fail-on-missing-columns", "false"}}),
             "a,b,c,d\ne\n") == Strings{"a|b", "e|<null>"});
  CHECK_HAS(ErrorOf([] { Make(kWords, {{"csv.field-delimiter", "||"}}); }), "one ASCII character");
  CHECK(Rows(Make(kWords, {{"csv.trim-spaces", "true"}}), " a , \" b,\" \n") == Strings{"a| b,"});
  CHECK_HAS(ErrorOf([] { Make(kWords, {{"csv.write-bigdecimal-in-scientific-notation", "true"}}); }),
            "notation' = 'true' is not supported");
  CHECK_HAS(ErrorOf([] { Make(kWords, {{"format", "avro"}}); }), "there is no format \"avro\"");
}

TEST_CASE("a CSV header is recognised by its names") {
  const FormatPtr csv = Make(kPlugs);
  CHECK(Rows(csv, "\n Room ,extra,\"HOUSE\",ts\nhall,\xff,7,2024-01-01\n") ==
        Strings{"2024-01-01 00:00:00.000|7|hall"});
  CHECK(Rows(csv, "2024-01-01,7,room\n").size() == 1);
  CHECK(Rows(Make({{"a", Type::kString}, {"b", Type::kString}}), "a,x\na,b\n").size() == 2);
  CHECK(Rows(Make({{"a", Type::kInt}, {"A", Type::kInt}}), "A,a\n1,2\n") == Strings{"2|1"});
  CHECK(Rows(Make(kWords, {{"csv.header", "false"}}), "city,name\n") == Strings{"city|name"});
  CHECK(Rows(Make(kWords, {{"csv.ignore-first-line", "true"}}), "city,who\na,b\n") == Strings{"a|b"});
}

TEST_CASE("no row is taken under a header that cannot be used") {
  const Outcome outcome = Read(Make(kPlugs), "ts,flat,room\n2024-01-01,7,a\n2024-01-01,8,b\n");
  CHECK(outcome.rows.empty());
  CHECK(outcome.rejected == 2);
  CHECK_HAS(outcome.rejections.at(0), "line 1, column \"house\": the header has no such column");
  CHECK_HAS(FirstRejection(Make(kWords), "name,town\na,b\n"), "column \"city\"");
  CHECK_HAS(FirstRejection(Make(kWords, {{"csv.header", "true"}}), "who,where\na,b\n"), "column \"name\"");
  CHECK_HAS(FirstRejection(Make(kWords), "name,city,NAME,name\n"), "more than once");
  CHECK(Read(Make(kWords), "People,\ncity,name\na,b\n").rows == Read(Make(kWords), "b,a\n").rows);
  CHECK_HAS(FirstRejection(Make(kWords), "\xff\xfe"s + "a\0,\0b\0"s), "UTF-16");
  CHECK(DecodeCopy(*Make(kPlugs), "2024-01-01,7,a\n", "ts,flat,room\n").rejected == 1);
}

TEST_CASE("bad CSV rows are rejected one by one") {
  const FormatPtr csv = Make({{"n", {TypeId::kTinyInt}, false}, {"s", Type::kString}});
  const std::string_view rows = "1,a\n128,a\n1x,a\n,a\n1\n1,a,b\n1,\xc3\n1,\"a\"b\n1;a\nNA,a\n1,\"a\n2,b\n";
  const Outcome outcome = Read(csv, rows);
  CHECK(outcome.rows == Strings{"1|a", "2|b"});
  const Strings causes = {R"(line 2, column "n": "128" is out of range for TINYINT)",
                          R"(line 3, column "n": "1x" is not a TINYINT)",
                          "NOT NULL",
                          "line 5: the row has 1 field, but the table has 2",
                          "has 3 fields",
                          "not valid UTF-8",
                          "closing quote",
                          "'csv.field-delimiter' = ';'",
                          "'csv.null-literal' = 'NA'",
                          R"(line 11, column "s": a quote opens the field and is never closed)"};
  REQUIRE(outcome.rejected == causes.size());
  for (size_t i = 0; i < causes.size(); ++i) CHECK_HAS(outcome.rejections[i], causes[i]);
  CHECK(DecodeCopy(*csv, rows).rejections[0].text == "128,a");
}

TEST_CASE("CSV gives the same rows wherever the bytes are cut") {
  const Settings settings =
      GENERATE(Settings{}, Settings{{"csv.allow-comments", "true"}},
               Settings{{"csv.escape-character", "\\"}, {"csv.allow-comments", "true"}},
               Settings{{"csv.trim-spaces", "true"}}, Settings{{"csv.disable-quote-character", "true"}});
  const FormatPtr csv = Make(kWords, settings);
  const Strings tokens = {",", ",",         "\"", "\"", "\n", "\r\n",        "\r",
                          "x", "long text", " ",  "\\", "#",  "\xef\xbb\xbf"};
  std::mt19937_64 random(2);
  for (int round = 0; round < 200; ++round) {
    std::string bytes = round % 2 == 0 ? "\r\ncity,\"name\"\r\n" : "p,q\n";
    for (int i = 0; i < 24; ++i) bytes += tokens[random() % tokens.size()];
    CAPTURE(bytes);
    const Outcome whole = Read(csv, bytes);
    for (size_t cut = 0; cut <= bytes.size(); ++cut) {
      if (ReadInTwo(*csv, bytes, cut) != whole) FAIL("cut at " << cut);
    }
  }
  CHECK(csv->WholeRows("a\"b,c\nd,e\r\nf,g\r", "") == 11);
}

TEST_CASE("the quick parsers agree with the general ones") {
  const auto [type, model] =
      GENERATE(table<Type, std::string>({{Type::kBigInt, "-9223372036854775807"},
                                         {Type::kInt, "2147483647"},
                                         {Type::kDouble, "-1.25e307"},
                                         {{TypeId::kFloat}, "3.25e37"},
                                         {Type::kTimestamp, "2024-02-29 23:59:59.123456Z"}}));
  const std::string_view alphabet = "01234567890123456789+-.:eTZ /\xb5";
  std::mt19937_64 random(3);
  std::string plain, quoted;
  for (int row = 0; row < 5000; ++row) {
    std::string text = model;
    if (random() % 2 == 0) text.resize(1 + random() % (model.size() + 3), '1');
    for (size_t edits = random() % 3; edits != 0; --edits)
      text[random() % text.size()] = alphabet[random() % alphabet.size()];
    plain.append(text).append(",1\n");
    quoted.append("\"").append(text).append("\",1\n");
  }
  const FormatPtr csv = Make({{"v", type}, {"n", Type::kInt}});
  const Outcome quick = Read(csv, plain);
  CHECK(quick.rows.size() > 500);
  CHECK(quick.rejected > 500);
  CHECK(quick == Read(csv, quoted));
}

TEST_CASE("JSON takes an object a line, and coerces only what loses nothing") {
  const FormatPtr json =
      Make({{"s", Type::kString}, {"i", Type::kInt}, {"m", {TypeId::kDecimal, 38, 10}}}, {kJson});
  CHECK(Rows(json, R"({"x": {"s": ",}"}, "m": 1234567890123456789012345678, "s": "\u00fc\n", "i": "12"}

{"s": 1.50, "i": 1e2, "m": 123456789.0123456789}
{"s": {"a": [1, " "]}, "i": null, "i": 3}
{})") == Strings{"ü\n|12|1234567890123456789012345678.0000000000", "1.50|100|123456789.0123456789",
                 R"({"a":[1," "]}|3|<null>)", "<null>|<null>|<null>"});
  const std::pair<const char*, const char*> bad_rows[] = {
      {R"({"i": 1.5})", R"(line 1, column "i": "1.5" is not an INT)"},
      {R"({"i": 2147483648})", "out of range"},
      {R"({"i": true})", "not an INT"},
      {R"({"i": 1, "x": [tru]})", "not valid JSON"},
      {R"({"i": 1} {"i": 2})", "not valid JSON"},
      {"{\"s\": \"\xff\"}", "UTF-8"},
      {R"([{"i": 1}])", "array"},
      {R"({"i": NaN})", "must be in quotes"},
      {"{}\r{}", "not CR alone"},
      {"7", "not a JSON object"}};
  for (const auto& [row, cause] : bad_rows) {
    const Outcome outcome = Read(json, row + "\n{}\n"s);
    CHECK(outcome.lines == std::vector<uint64_t>{2});
    CHECK_HAS(outcome.rejections.at(0), cause);
  }
  CHECK_HAS(
      FirstRejection(Make(kWords, {kJson, {"json.fail-on-missing-field", "true"}}), R"({"name": null})"),
      "column \"city\": the field is missing");
}

TEST_CASE("results are written as the client documents them") {
  const Schema schema = {
      {"t", {TypeId::kTimestampLtz, 0}}, {"a,b", Type::kString}, {"d", Type::kDouble}, {"n", {}}};
  const engine::BundleRef bundle =
      DecodeCopy(*Make(schema, {kJson}), R"({"t": "2024-01-31T09:00Z", "a,b": "", "d": 1e10}
{"a,b": "\"\u0001\n", "d": "NaN"})")
          .bundle;
  CHECK(Write(MakeResultFormat(schema, ResultStyle::kCsv), bundle) ==
        "t,\"a,b\",d,n\n2024-01-31 09:00:00.000,\"\",1.0E10,\n,\"\"\"\x01\n\",NaN,\n");
  CHECK(Write(MakeResultFormat(schema, ResultStyle::kJson), bundle) ==
        R"({"t":"2024-01-31 09:00:00.000","a,b":"","d":1.0E10,"n":null}
{"t":null,"a,b":"\"\u0001\n","d":"NaN","n":null}
)");
  CHECK_HAS(ErrorOf([&] { Write(Make(schema, {{"csv.disable-quote-character", "true"}}), bundle); }),
            "without quotes");
}

std::string RandomValue(Type type, std::mt19937_64& random) {
  const Strings pieces = {"a", " ",   ",",  "\"", "\n",           "\r", "\\",
                          "#", "\0"s, "\t", "é",  "\xef\xbb\xbf", "😀", "long piece"};
  const IntRange range = RangeOf(type);
  const int64_t integer =
      std::uniform_int_distribution(range.least, range.greatest)(random) >> (random() % 64);
  std::string text;
  if (type.IsText()) {
    for (size_t count = random() % 5; count != 0; --count) text += pieces[random() % pieces.size()];
  }
  if (type.IsInteger()) AppendInteger(integer, text);
  if (type.IsTimestamp()) AppendTimestamp(integer, 3, text);
  if (type.id == TypeId::kDate) AppendDate(integer, text);
  if (type.id == TypeId::kBoolean) text = integer < 0 ? "true" : "false";
  if (type.id == TypeId::kDecimal) AppendDecimal(Int128{integer} * (INT64_MAX / 3), type.scale, text);
  if (type.id == TypeId::kDouble) AppendDouble(std::bit_cast<double>(random()), text);
  if (type.id == TypeId::kFloat) AppendFloat(std::bit_cast<float>(static_cast<uint32_t>(random())), text);
  return text;
}

TEST_CASE("random rows of every type survive a round trip") {
  const Option null{"csv.null-literal", "NULL"};
  const Settings settings = GENERATE_COPY(
      Settings{null}, Settings{null, {"csv.trim-spaces", "true"}},
      Settings{null, {"csv.header", "true"}, {"csv.field-delimiter", " "}},
      Settings{null, {"csv.escape-character", "\\"}, {"csv.allow-comments", "true"}},
      Settings{null, {"csv.escape-character", "\\"}, {"csv.disable-quote-character", "true"}},
      Settings{kJson},
      Settings{
          kJson, {"json.timestamp-format.standard", "ISO-8601"}, {"json.encode.ignore-null-fields", "true"}});
  Schema schema;
  for (const Type type :
       {Type::kString, Type::kBoolean, Type{TypeId::kTinyInt}, Type{TypeId::kSmallInt}, Type::kInt,
        Type::kBigInt, Type{TypeId::kDecimal, 38, 0}, Type{TypeId::kDecimal, 38, 20}, Type{TypeId::kFloat},
        Type::kDouble, Type{TypeId::kChar, 3}, Type::kDate, Type::kTimestamp,
        Type{TypeId::kTimestampLtz, 3}}) {
    schema.push_back({"c" + std::to_string(schema.size()), type, schema.size() % 4 != 1});
  }
  const FormatPtr format = Make(schema, settings);
  std::mt19937_64 random(4);
  engine::BundleBuilder builder(format->layout(), {&TestPool()});
  for (int row = 0; row < 1000; ++row) {
    std::byte* record = builder.Append();
    for (const engine::Field& field : format->layout()->fields) {
      ClearNull(field, record);
      if (random() % 8 == 0 && StoreNull(field, record)) continue;
      if (!StoreParsed(field, RandomValue(field.type, random), record, builder.texts()))
        FAIL(field.type.ToString());
    }
  }
  const engine::BundleRef bundle = builder.Finish();
  Strings written;
  AppendRows(bundle, written);
  const Strings read = Rows(format, Write(format, bundle));
  REQUIRE(read.size() == written.size());
  for (size_t row = 0; row < read.size(); ++row) REQUIRE(read[row] == written[row]);
}

TEST_CASE("packed rows are used where they lie") {
  const Schema schema = {{"ts", Type::kTimestamp}, {"tag", {TypeId::kChar, 2}}, {"v", {TypeId::kFloat}}};
  const FormatPtr packed = Make(schema, {kPacked});
  const std::string good = Pack(int64_t{1000}, 'a', '\0', 1.5F);
  const std::string two = good + good;
  const engine::BundleRef bundle = packed->Decode({two, nullptr}, std::nullopt, TestPool()).bundle;
  CHECK(static_cast<const void*>(bundle->record(0)) == two.data());
  CHECK(Write(packed, bundle) == two);

  SECTION("a message of the wrong length is refused whole, but a truncated file keeps its rows") {
    const Outcome message = Read(packed, two + "x");
    CHECK(message.rows.empty());
    CHECK(message.rejected == 3);
    CHECK_HAS(message.rejections.at(0), "29 bytes is no multiple of the row size, 14 bytes");
    const Outcome file = ReadInTwo(*packed, two + "x", 20);
    CHECK(file.rows == Strings(2, "1970-01-01 00:00:01.000|a|1.5"));
    CHECK(file.rejections == Strings{"line 3: the last row has only 1 of its 14 bytes"});
  }
  SECTION("bytes that are no value make a bad row") {
    const Outcome outcome =
        Read(packed, Pack(INT64_MIN, 'a', 'b', 0.F) + good + Pack(int64_t{0}, 'a', '\xc3', 0.F));
    CHECK(outcome.lines == std::vector<uint64_t>{2});
    CHECK_HAS(outcome.rejections.at(0), "line 1, column \"ts\"");
    CHECK_HAS(outcome.rejections.at(1), "line 3, column \"tag\"");
  }
  SECTION("what does not fit is not written") {
    CHECK_HAS(ErrorOf([&] { Write(packed, DecodeCopy(*Make(schema), "2024-01-01,a,").bundle); }),
              "\"v\" is NULL");
    CHECK_HAS(ErrorOf([&] { Write(packed, DecodeCopy(*Make(schema), "2024-01-01,aé,1").bundle); }),
              "3 bytes");
  }
}

}  // namespace
}  // namespace penstock::ingress::testing
