#include "ingress/formats/format.h"

#include <strings.h>

#include <algorithm>

#include "engine/base/value_text.h"
#include "ingress/formats/formats.h"
#include "ingress/formats/protobuf_wire.h"

namespace penstock::ingress {
namespace {

struct FormatEntry {
  std::string_view name;
  FormatPtr (*make)(const Schema&, Options&, bool has_event_time);
  std::string_view skip_option;
  bool holds_nested = false;
  SettledOptions (*settle)(Options&, const ReadWholeFile&) = nullptr;  // If its options name files.
};

// The first is the default.
constexpr FormatEntry kFormats[] = {
    {"csv", MakeCsvFormat, "csv.ignore-parse-errors"},
    {"json", MakeJsonFormat, "json.ignore-parse-errors", true},
    {"packed", MakePackedFormat, ""},
    {"protobuf", MakeProtobufFormat, "protobuf.ignore-parse-errors", true, SettleProtobufOptions},
};

const FormatEntry& ChosenFormat(Options& options) {
  const std::string name = options.String("format").value_or(std::string(kFormats[0].name));
  const FormatEntry* chosen = nullptr;
  std::string hint;
  for (const FormatEntry& entry : kFormats) {
    if (EqualsIgnoringCase(entry.name, name)) chosen = &entry;
    hint += (hint.empty() ? "the formats are " : ", ") + std::string(entry.name);
  }
  if (chosen == nullptr) options.Refuse("format", "there is no format " + Quoted(name), hint);
  return *chosen;
}

}  // namespace

size_t Format::FirstRowBytes(std::string_view rows) const {
  const RowBounds bounds = row_bounds();
  if (bounds == RowBounds::kFixedSize) return FixedRowBytes().value();
  if (bounds != RowBounds::kLineEnd) return LengthOfDelimited(rows, 1);
  // The first line may end within quotes. Trying each line in turn would then take quadratic time.
  size_t end = 0;
  for (size_t tried = std::min(rows.find('\n'), rows.size()) + 1; end == 0; tried *= 2)
    end = tried >= rows.size() ? rows.size() : WholeRows(rows.substr(0, tried), "");
  while (const size_t earlier = WholeRows(rows.substr(0, end - 1), "")) end = earlier;
  return end;
}

void RequireIfGiven(Options& options, std::string_view key, bool supported) {
  if (options.Boolean(key).value_or(supported) == supported) return;
  options.Refuse(key,
                 "'" + std::string(key) + "' = '" + (supported ? "false" : "true") + "' is not supported");
}

std::optional<bool> IgnoresParseErrors(Options& options) {
  const std::string_view key = ChosenFormat(options).skip_option;
  return key.empty() ? std::nullopt : options.Boolean(key);
}

std::vector<Option> FormatOptions(Options& options) {
  const std::string prefix = options.String("format").value_or("csv") + ".";
  std::vector<Option> chosen;
  for (const Option& option : options.all()) {
    if (option.key == "format" || ::strncasecmp(option.key.c_str(), prefix.c_str(), prefix.size()) == 0)
      chosen.push_back(option);
  }
  return chosen;
}

SettledOptions SettleFormatOptions(Options& options, const ReadWholeFile& read) {
  // An unknown format is left for the connector to refuse, since it may take none at all.
  const std::string name = options.String("format").value_or("");
  for (const FormatEntry& entry : kFormats) {
    if (entry.settle != nullptr && EqualsIgnoringCase(entry.name, name)) return entry.settle(options, read);
  }
  return {};
}

Options WithSettled(const Options& options, const SettledOptions& settled) {
  std::vector<Option> all = options.all();
  std::erase_if(all, [&](const Option& option) { return settled.contains(option.key); });
  for (const auto& [key, value] : settled) {
    if (value) all.push_back({key, *value});
  }
  return Options(std::move(all));
}

FormatPtr MakeFormat(const Schema& columns, Options& options, bool has_event_time) {
  if (columns.empty()) throw Error("a table with a format needs a column that is not computed");
  IgnoresParseErrors(options);  // The connector acts on it, but it is one of the format's options.
  const FormatEntry& format = ChosenFormat(options);
  for (const Column& column : columns) {
    if (!column.type.IsNested() || format.holds_nested) continue;
    throw Error("the " + std::string(format.name) + " format cannot hold column " + Quoted(column.name) +
                    " of type " + column.type.ToString(),
                "arrays, maps and rows need 'format' = 'json' or 'protobuf'");
  }
  return format.make(columns, options, has_event_time);
}

FormatPtr MakeResultFormat(const Schema& columns, ResultStyle style) {
  Options options({Option{"csv.header", "true"}});
  return (style == ResultStyle::kCsv ? MakeCsvFormat : MakeJsonFormat)(columns, options, false);
}

}  // namespace penstock::ingress
