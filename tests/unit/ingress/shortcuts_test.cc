// Each format has a quick way for usual input. These tests hold it to the general way's results.

#include <random>

#include "decoding.h"
#include "engine/base/value_text.h"
#include "engine/kernels/vectorised.h"
#include "ingress/formats/csv_columns.h"
#include "ingress/formats/json_flat.h"

namespace penstock::ingress::testing {
namespace {

using Random = std::mt19937_64;

class UsingSimd {
 public:
  explicit UsingSimd(engine::Simd simd) : before_(std::exchange(engine::thread_simd, simd)) {}
  UsingSimd(const UsingSimd&) = delete;
  ~UsingSimd() { engine::thread_simd = before_; }

 private:
  engine::Simd before_;
};

template <typename T>
const T& OneOf(const std::vector<T>& choices, Random& random) {
  return choices[random() % choices.size()];
}

Schema RandomSchema(Random& random) {
  const std::vector<Type> types = {Type::kString,
                                   Type::kBoolean,
                                   {TypeId::kTinyInt},
                                   {TypeId::kSmallInt},
                                   Type::kInt,
                                   Type::kBigInt,
                                   Type::kBigInt,
                                   {TypeId::kFloat},
                                   Type::kDouble,
                                   Type::kDate,
                                   Type::kTimestamp,
                                   {TypeId::kDecimal, 7, 2},
                                   {TypeId::kDecimal, 38, 20}};
  Schema schema(1 + random() % 5);
  for (size_t i = 0; i < schema.size(); ++i) {
    schema[i] = {std::string(random() % 4 == 0 ? 14 : 1, 'c') + std::to_string(i), OneOf(types, random),
                 random() % 4 != 0};
  }
  return schema;
}

std::string RandomDigits(size_t most, Random& random) {
  std::string digits(1, static_cast<char>('1' + random() % 9));
  for (size_t more = random() % most; more != 0; --more) digits += static_cast<char>('0' + random() % 10);
  return digits;
}

// Spelled as both CSV and JSON allow, and nearly always a value of the type.
std::string UsualValue(Type type, Random& random) {
  std::string text = type.IsNumeric() && random() % 4 == 0 ? "-" : "";
  const auto time = static_cast<EventTime>(random() % (3 * kMillisPerDay));
  if (type.IsInteger()) {
    const auto greatest = static_cast<uint64_t>(RangeOf(type).greatest);
    text += std::to_string((random() % greatest) >> random() % std::bit_width(greatest));
  } else if (type.IsNumeric()) {
    text += random() % 4 == 0 ? "0" : RandomDigits(type.IsReal() ? 17 : 5, random);
    if (random() % 4 != 0)
      text += (random() % 4 == 0 ? ".00" : ".") + RandomDigits(random() % 2 == 0 ? 3 : 14, random);
  } else if (type.IsText()) {
    for (size_t count = random() % 8; count != 0; --count)
      text += OneOf<std::string>({"a", " ", "é", "word"}, random);
  } else if (type.IsTimestamp()) {
    AppendTimestamp(time, static_cast<int>(random() % 4), text);
  } else if (type.id == TypeId::kDate) {
    AppendDate(time / kMillisPerDay, text);
  } else {
    text = random() % 2 == 0 ? "true" : "false";
  }
  return text;
}

std::string OddValue(Random& random) {
  static const Strings odd = {"",
                              "",
                              " ",
                              "-",
                              "+",
                              ".",
                              "-.",
                              "+5",
                              "+-5",
                              "-0",
                              "-0.0",
                              "007",
                              "5.",
                              ".5",
                              "1.2.3",
                              "1.23456789.1",
                              "1e5",
                              "1E-7",
                              "1e999",
                              "1e-999",
                              "NaN",
                              "inf",
                              "null",
                              "NA",
                              "T",
                              "truer",
                              "127",
                              "128",
                              "-128",
                              "-129",
                              "32768",
                              "2147483648",
                              "-2147483648",
                              "16777217",
                              "99999.995",
                              "100000",
                              "9007199254740993",
                              "9223372036854775807",
                              "9223372036854775808",
                              "-9223372036854775808",
                              "18446744073709551617",
                              "000000000000000000000000001",
                              "123456789012345678901234567890",
                              "2023-02-29",
                              "1970-01-01T00:00:00Z",
                              "1970-01-01 24:00:00",
                              "1970-01-01 01:00:00+01",
                              "a,b",
                              "a\nb",
                              "a\"\"b",
                              "\\u00e9",
                              "\xff",
                              "[1]",
                              "{}"};
  return OneOf(odd, random);
}

void Mutate(std::string& bytes, size_t one_in, Random& random) {
  static const Strings insertions = {"",
                                     "",
                                     "\"",
                                     "\"\"",
                                     ",",
                                     ";",
                                     "\n",
                                     "\r",
                                     "\r\n",
                                     " ",
                                     "\t",
                                     "\\",
                                     "#",
                                     "\n#",
                                     "\n,,\n",
                                     "\n \n",
                                     "\n\xef\xbb\xbf",
                                     "\xc3",
                                     "0",
                                     "-",
                                     ".",
                                     "e",
                                     ":",
                                     "}",
                                     "{",
                                     std::string(1, '\0')};
  for (size_t edits = bytes.size() / one_in; edits != 0; --edits)
    bytes.replace(random() % bytes.size(), random() % 2, OneOf(insertions, random));
}

std::string RandomCsv(const Schema& schema, char delimiter, Random& random) {
  const std::string line_end = random() % 3 == 0 ? "\r\n" : "\n";
  const size_t one_quoted_in = size_t{1} << random() % 16, one_odd_in = size_t{8} << random() % 8;
  std::vector<Column> fields = schema;
  std::string bytes;
  if (random() % 3 == 0) {
    fields.push_back({"ignored", Type::kString});
    std::shuffle(fields.begin(), fields.end(), random);
    for (const Column& field : fields)
      bytes += field.name + (&field == &fields.back() ? line_end : std::string(1, delimiter));
  }
  for (size_t rows = 100 + random() % 500; rows != 0; --rows) {
    for (const Column& field : fields) {
      const std::string value =
          random() % one_odd_in == 0 ? OddValue(random) : UsualValue(field.type, random);
      bytes += random() % one_quoted_in == 0 ? '"' + value + '"' : value;
      bytes += &field == &fields.back() ? line_end : std::string(1, delimiter);
    }
  }
  Mutate(bytes, size_t{64} << random() % 10, random);
  return bytes;
}

std::string RandomJson(const Schema& schema, Random& random) {
  const std::string space = random() % 2 == 0 ? "" : " ";
  const size_t one_odd_in = size_t{4} << random() % 8;
  std::vector<Column> members = schema;
  members.push_back({"ignored", RandomSchema(random).front().type});
  if (random() % 8 == 0) members.push_back(members.front());
  std::string bytes;
  for (int row = 0; row < 150; ++row) {
    const auto odd = [&] { return random() % one_odd_in == 0; };
    if (odd()) std::shuffle(members.begin(), members.end(), random);
    bytes += '{';
    for (const Column& member : members) {
      if (odd()) continue;
      const std::string value = odd() ? OddValue(random) : UsualValue(member.type, random);
      const bool quoted = (member.type.IsNumeric() || member.type.id == TypeId::kBoolean) == odd();
      bytes.append(bytes.back() == '{' ? "" : "," + space).append('"' + member.name + "\":").append(space);
      bytes += odd() ? "null" : quoted ? '"' + value + '"' : value;
    }
    bytes += odd() ? " }\r\n" : "}\n";
  }
  Mutate(bytes, size_t{128} << random() % 8, random);
  return bytes;
}

// The bytes of the records, which tell 0.0 from -0.0 and show what lies under a NULL or after a short string.
void AppendRecords(const engine::BundleRef& bundle, std::string& bytes) {
  for (size_t row = 0; bundle != nullptr && row < bundle->size(); ++row) {
    const std::byte* record = bundle->record(row);
    const size_t start = bytes.size();
    bytes.append(reinterpret_cast<const char*>(record), bundle->layout().stride);
    for (const engine::Field& field : bundle->layout().fields) {
      if (!field.type.IsText() || engine::LoadUnaligned<engine::Text>(record + field.offset).is_inline())
        continue;
      bytes.replace(start + field.offset + field.width - sizeof(char*), sizeof(char*), sizeof(char*), '*');
    }
  }
}

void RequireAlike(const Outcome& quick, const Outcome& general) {
  REQUIRE(quick.rejections == general.rejections);
  for (size_t row = 0; row < std::min(quick.rows.size(), general.rows.size()); ++row) {
    if (quick.rows[row] != general.rows[row]) FAIL(quick.rows[row] << " is not " << general.rows[row]);
  }
  REQUIRE((quick == general));
}

TEST_CASE("CSV decodes alike by columns and by rows") {
  const std::vector<Settings> dialects = {
      {},
      {},
      {{"csv.field-delimiter", ";"}, {"csv.null-literal", "NA"}},
      {{"csv.field-delimiter", "\t"}, {"csv.empty-string-as-null", "true"}},
      {{"csv.field-delimiter", "-"}},
      {{"csv.null-literal", ""}, {"csv.allow-comments", "true"}},
      {{"csv.null-literal", "0"}},
      {{"csv.null-literal", "true"}},
      {{"csv.escape-character", "\\"}},
      {{"csv.disable-quote-character", "true"}},
      {{"csv.fail-on-missing-columns", "false"}, {"csv.ignore-trailing-unmappable", "true"}}};
  size_t rows = 0, rejected = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Schema schema = RandomSchema(random);
    const Settings& dialect = OneOf(dialects, random);
    const FormatPtr csv = Make(schema, dialect, random() % 2 == 0);
    const bool own_delimiter = !dialect.empty() && dialect[0].key == "csv.field-delimiter";
    const std::string bytes = RandomCsv(schema, own_delimiter ? dialect[0].value[0] : ',', random);
    const auto decode = [&](engine::Simd simd, std::string& records) {
      const UsingSimd using_simd(simd);
      const engine::Decoded decoded = DecodeCopy(*csv, bytes);
      AppendRecords(decoded.bundle, records);
      Outcome outcome;
      outcome.Add(decoded);
      return outcome;
    };
    std::string quick_records, general_records;
    const Outcome general = decode(engine::Simd::kScalar, general_records);
    RequireAlike(decode(engine::BestSimd(), quick_records), general);
    REQUIRE((quick_records == general_records));
    rows += general.rows.size();
    rejected += general.rejected;
  }
  CHECK(rows > 80'000);
  CHECK(rejected > 5000);
}

TEST_CASE("an irregular row is noticed wherever it falls among the blocks of 64 bytes") {
  const std::string odd = GENERATE("\"a\"b,c\n", "\"a\"\"b\",c\n", "a\"b,c\"\n", "\"a\nb\",c\n", "a\rb,c\n",
                                   "a,b\r\n", "\"a,b\",\"\"\r\n", "a\\,b\n");
  const FormatPtr csv = Make({{"s", Type::kString}, {"t", Type::kString}}, {{"csv.escape-character", "\\"}});
  std::string plain;
  for (int row = 0; row < 40; ++row) plain += "left,right\n";
  for (size_t shift = 0; shift < 64; ++shift) {
    CAPTURE(odd, shift);
    std::string bytes = plain;
    bytes.append(shift, 'x').append("x,y\n").append(odd).append(plain);
    const Outcome general = Read(csv, bytes);
    const UsingSimd using_simd(engine::BestSimd());
    RequireAlike(Read(csv, bytes), general);
  }
}

#if defined(__x86_64__)
TEST_CASE("usual CSV is read by columns, up to a row that is not") {
  if (!engine::CpuSupports(engine::Simd::kAvx2)) return;
  const std::string row = GENERATE("-12,a,1.5\n", "9223372036854775807,\"a,b\",\"1e3\"\r\n", ",a,\n");
  const std::string odd =
      GENERATE("x,a,1\n", "1,a\n", "1,a,1,1\n", "1,\"a\nb\",1\n", "1,a\"b,1\n", ",,\n", "1,a,1\r");
  Options options({});
  const CsvSettings settings =
      ReadCsvSettings({{"n", Type::kBigInt}, {"s", Type::kString}, {"d", Type::kDouble}}, options, true)
          .front();
  std::string forty;
  for (int i = 0; i < 40; ++i) forty += row;
  const std::string bytes = forty + forty + odd + forty;
  const CsvFields fields(settings, {}, bytes);
  engine::BundleBuilder builder(settings.layout, {&TestPool()});
  const CsvColumnReader::Stretch stretch =
      CsvColumnReader(settings, fields, bytes, builder).Read(&bytes[forty.size()]);
  CHECK(stretch.rows == 40);
  CHECK(builder.size() == 40);
  CHECK(stretch.end - bytes.data() == 2 * std::ssize(forty));
}
#endif

// A payload's last line always goes to the full parser.
TEST_CASE("JSON decodes alike whole and a line at a time") {
  size_t rows = 0, rejected = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Schema schema = RandomSchema(random);
    const FormatPtr json =
        Make(schema, {{"format", "json"}, {"json.fail-on-missing-field", seed % 4 == 0 ? "true" : "false"}});
    const std::string bytes = RandomJson(schema, random);
    Outcome quick, general;
    std::string quick_records, general_records;
    const auto add = [&](std::string_view part, Outcome& outcome, std::string& records) {
      const engine::Decoded decoded = DecodeCopy(*json, part, "");
      outcome.Add(decoded);
      AppendRecords(decoded.bundle, records);
    };
    add(bytes, quick, quick_records);
    for (std::string_view rest = bytes; !rest.empty();) {
      const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
      add(rest.substr(0, length), general, general_records);
      rest.remove_prefix(length);
    }
    general.rejections.resize(std::min(general.rejections.size(), engine::Decoded::kMostRejections));
    RequireAlike(quick, general);
    REQUIRE((quick_records == general_records));
    rows += general.rows.size();
    rejected += general.rejected;
  }
  CHECK(rows > 15'000);
  CHECK(rejected > 2000);
}

TEST_CASE("flat JSON is read without the full parser, however its keys are ordered") {
  const Schema schema = {{"n", Type::kBigInt}, {"a rather long name", Type::kString}, {"d", Type::kDouble}};
  const JsonSettings settings{schema, engine::Layout::Native(schema)};
  const ColumnsByName names = {{schema[0].name, 0}, {schema[1].name, 1}, {schema[2].name, 2}};
  const std::string nested = "{\"n\": [1]}\n" + std::string(100, '\n');
  const std::string bytes = R"({"n":-1,"a rather long name":"é","d":1.5e10}
{"n":2,"a rather long name":null,"d":2}
{ "d" : 0.25, "other": true, "n": "3" } 
)" + nested;
  engine::BundleBuilder builder(settings.layout, {&TestPool()});
  std::string_view rest = bytes;
  CHECK(FlatJsonReader(settings, names, bytes, builder).Read(rest) == 3);
  CHECK(rest == nested);
  Strings rows;
  AppendRows(builder.Finish(), rows);
  CHECK(rows == Strings{"-1|é|1.5E10", "2|<null>|2.0", "3|<null>|0.25"});
}

TEST_CASE("one bad byte is found wherever it is among packed rows") {
  Random random(5);
  for (int round = 0; round < 300; ++round) {
    CAPTURE(round);
    const size_t width = 1 + random() % 20, rows = 1 + random() % (round % 2 == 0 ? 10 : 3000);
    const bool timed = random() % 2 == 0;
    Schema schema = {{"n", {TypeId::kTinyInt}}, {"tag", {TypeId::kChar, static_cast<uint8_t>(width)}}};
    if (timed) schema.insert(schema.begin(), {"ts", Type::kTimestamp});
    const FormatPtr packed = Make(schema, {{"format", "packed"}});
    const std::string row =
        std::string(timed ? 8 : 0, '\0') + '\xff' + (width >= 2 && round % 3 == 0 ? "é" : "");
    const size_t stride = packed->layout()->stride;
    std::string bytes;
    for (size_t i = 0; i < rows; ++i) bytes.append(row).append(stride - row.size(), 'a');
    REQUIRE(DecodeCopy(*packed, bytes).rejected == 0);

    const size_t bad_row = random() % rows;
    const EventTime bad_time = random() % 2 == 0 ? kEarliestTimestamp - 1 : kLatestTimestamp + 1;
    if (timed && random() % 2 == 0) {
      std::memcpy(&bytes[bad_row * stride], &bad_time, sizeof(bad_time));
    } else {
      bytes[(bad_row + 1) * stride - 1 - random() % width] = '\xff';
    }
    const engine::Decoded decoded = DecodeCopy(*packed, bytes);
    REQUIRE(decoded.rejected == 1);
    REQUIRE(decoded.rejections.at(0).line == bad_row + 1);
  }
}

}  // namespace
}  // namespace penstock::ingress::testing
