// Any bytes, as a file in the format that PENSTOCK_FUZZ_FORMAT names. The first two choose the table and
// where the file is cut. Whatever the cuts, it unwraps to the same text, and every row is either taken or
// rejected.

#include <cstdlib>

#include "dsl/parser.h"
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

void Decode(const ingress::Format& format, const ingress::RowCutter::Piece& piece) {
  static memory::Pool pool({.limit_bytes = size_t{1} << 30, .hbm_mode = memory::HbmMode::kOff});
  // A copy of its own, so that reading past it is caught.
  const auto copy = std::make_shared<std::vector<char>>(piece.bytes.begin(), piece.bytes.end());
  const std::string_view bytes(copy->data(), copy->size());
  const engine::Decoded decoded = format.Decode({bytes, copy}, piece.header, pool);
  const uint64_t taken = decoded.bundle != nullptr ? decoded.bundle->size() : 0;
  const uint64_t rows = format.CountRows(bytes, piece.header);
  PENSTOCK_CHECK(taken <= rows && taken + decoded.rejected >= rows);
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
  if (!text) return 0;

  ingress::RowCutter cutter(table.format, table.options);
  const size_t text_step = std::max(step, text->size() / 64);
  for (size_t at = 0; at < text->size(); at += text_step) {
    cutter.Append(std::string_view(*text).substr(at, text_step));
    Decode(*table.format, cutter.Cut());
  }
  Decode(*table.format, cutter.CutRest());
  return 0;
}
