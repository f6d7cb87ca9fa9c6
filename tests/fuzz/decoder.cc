// Any bytes, as a file in the format that PENSTOCK_FUZZ_FORMAT names. The first two choose the table and
// where the file is cut. Whatever the cuts, it unwraps to the same text, and every row is either taken or
// rejected.

#include <cstdlib>

#include "dsl/parser.h"
#include "engine/data/fields.h"
#include "ingress/formats/protobuf_wire.h"
#include "ingress/transports/row_cutter.h"
#include "planner/planner.h"

namespace {

using namespace penstock;

struct Table {
  std::vector<Option> options;
  ingress::FormatPtr format;
};

std::vector<Table> TablesOf(const std::string& format) {
  std::vector<std::string> columns = {"ts TIMESTAMP(3), n INT, x DOUBLE, b BOOLEAN, s CHAR(4)", "s CHAR(3)"};
  if (format != "packed")
    columns.emplace_back("s STRING, m DECIMAL(9, 2), d DATE, t TINYINT NOT NULL, f FLOAT");
  if (format == "json") columns.emplace_back("a ARRAY<ROW<n BIGINT, d DATE>>, m MAP<STRING, DOUBLE>");
  std::vector<std::vector<Option>> choices = {{}};
  if (format == "protobuf") {
    columns = {
        "ts TIMESTAMP(3), n INT NOT NULL, u DECIMAL(20, 0), x DOUBLE, s STRING, b STRING, e STRING, w FLOAT",
        "a ARRAY<TINYINT>, es ARRAY<INT>, m MAP<STRING, ROW<s STRING, a ARRAY<INT>>>, g ROW<f BOOLEAN>, "
        "r ROW<ts TIMESTAMP(3), r ROW<n INT>, rs ARRAY<ROW<u BIGINT>>>"};
    const char* const base64 = std::getenv("PENSTOCK_FUZZ_DESCRIPTOR");  // Of message.proto.
    const Option descriptor{"protobuf.descriptor-base64", base64 != nullptr ? base64 : ""};
    const Option message{"protobuf.message-class-name", "M"};
    choices = {{descriptor, message},
               {descriptor, message, {"protobuf.read-default-values", "true"}},
               {descriptor, message, {"protobuf.framing", "none"}}};
  }
  if (format == "csv") {
    choices.push_back({{"csv.header", "true"}, {"csv.allow-comments", "true"}, {"csv.trim-spaces", "true"}});
    choices.push_back(
        {{"csv.escape-character", "\\"}, {"csv.null-literal", "NA"}, {"csv.date-order", "mdy"}});
    choices.push_back(
        {{"csv.field-delimiter", " "}, {"csv.charset", "latin1"}, {"csv.decimal-separator", ","}});
  }
  std::vector<Table> tables;
  for (const std::string& list : columns) {
    const auto create = std::get<dsl::CreateTable>(dsl::ParseScript("CREATE TABLE t (" + list + ")")[0].body);
    for (std::vector<Option> given : choices) {
      given.push_back({"format", format});
      Options options(given);
      tables.push_back(
          {given, ingress::MakeFormat(planner::BindTable(create).stored, options, tables.size() % 2 == 0)});
    }
  }
  return tables;
}

// Up to a fault, or to a size that keeps the search quick.
std::optional<std::string> Unwrapped(const Table& table, std::string_view bytes, size_t step) {
  constexpr size_t kMostBytes = size_t{1} << 20;
  ingress::Unwrapper unwrapper(table.format->wrapping());
  std::string text;
  try {
    for (bool more = true; more; bytes.remove_prefix(std::min(step, bytes.size()))) {
      more = !bytes.empty();
      more ? unwrapper.Put(bytes.substr(0, step)) : unwrapper.End();
      for (std::string_view piece; !(piece = unwrapper.Next()).empty();) {
        if (text.append(piece).size() > kMostBytes) return std::nullopt;
      }
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return text;
}

engine::Decoded Decode(const ingress::Format& format, const ingress::RowCutter::Piece& piece) {
  static memory::Pool pool({.limit_bytes = size_t{1} << 30, .hbm_mode = memory::HbmMode::kOff});
  // A copy of its own, so that reading past it is caught.
  const auto copy = std::make_shared<std::vector<char>>(piece.bytes.begin(), piece.bytes.end());
  const std::string_view bytes(copy->data(), copy->size());
  engine::Decoded decoded = format.Decode({bytes, copy}, piece.header, pool);
  const uint64_t taken = decoded.bundle != nullptr ? decoded.bundle->size() : 0;
  const uint64_t rows = format.CountRows(bytes, piece.header);
  PENSTOCK_CHECK(taken <= rows && taken + decoded.rejected >= rows);
  return decoded;
}

// The good rows of `bytes`, written again.
std::string Rewritten(const ingress::Format& format, std::string_view bytes) {
  const engine::BundleRef bundle = Decode(format, {bytes}).bundle;
  std::vector<engine::Vector> values;
  std::vector<const engine::Vector*> columns;
  values.reserve(format.layout()->fields.size());
  for (const engine::Field& field : format.layout()->fields)
    columns.push_back(&values.emplace_back(field.type.lane()));
  std::string out;
  for (size_t row = 0; bundle != nullptr && row < bundle->size(); ++row) {
    for (size_t i = 0; i < values.size(); ++i)
      engine::LoadField(format.layout()->fields[i], bundle->record(row), format.layout()->stride, 1,
                        values[i]);
    format.Encode(columns, 1, out);
  }
  return out;
}

// Short messages alone never take the quick way, which must give the same rows.
void CompareWithOneByOne(const ingress::Format& format, std::string_view run) {
  const std::string together = Rewritten(format, run);
  std::string apart;
  for (size_t length = 0; (length = ingress::LengthOfDelimited(run, 1)) != 0; run.remove_prefix(length))
    apart += Rewritten(format, run.substr(0, length));
  PENSTOCK_CHECK(apart == together);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const format = std::getenv("PENSTOCK_FUZZ_FORMAT");
  static const std::vector<Table> tables = TablesOf(format != nullptr ? format : "csv");
  if (size < 2) return 0;
  const Table& table = tables[data[0] % tables.size()];
  const size_t step = 1 + size_t{data[1]} * data[1] / 16;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 2, size - 2);
  const std::optional<std::string> text = Unwrapped(table, bytes, step);
  PENSTOCK_CHECK(text == Unwrapped(table, bytes, SIZE_MAX));
  Decode(*table.format, {bytes});
  if (table.format->row_bounds() == ingress::RowBounds::kLength) CompareWithOneByOne(*table.format, bytes);
  if (!text) return 0;

  ingress::RowCutter cutter(table.format, table.options);
  const size_t text_step = std::max(step, text->size() / 64);
  for (size_t at = 0; at < text->size(); at += text_step) {
    try {
      cutter.Append(std::string_view(*text).substr(at, text_step));
    } catch (const Error&) {
      PENSTOCK_CHECK(table.format->row_bounds() == ingress::RowBounds::kLength);
      break;
    }
    Decode(*table.format, cutter.Cut());
  }
  Decode(*table.format, cutter.CutRest());
  return 0;
}
