#include <simdjson.h>

#include <algorithm>

#include "engine/base/value_text.h"
#include "engine/data/source_text.h"
#include "engine/expression/json.h"
#include "ingress/formats/formats.h"
#include "ingress/formats/json_flat.h"
#include "ingress/formats/json_nested.h"
#include "ingress/formats/quick_parse.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

using simdjson::dom::element_type;

// simdjson pads the strings that it hands out.
static_assert(simdjson::SIMDJSON_PADDING >= kQuickReach);

// Takes the first line off `text`. Empty if it is blank.
std::string_view TakeJsonLine(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line.starts_with('{') ? line : Trimmed(line);
}

// Decodes one payload. simdjson gets the lines that FlatJsonReader leaves, the last among them.
class JsonDecoder {
 public:
  JsonDecoder(const JsonSettings& settings, const ColumnsByName& names, std::string_view bytes,
              memory::Pool& pool)
      : settings_(settings),
        names_(names),
        bytes_(bytes),
        line_of_value_(settings.columns.size()),
        nested_(settings.fail_on_missing_field, settings.date_order),
        builder_(settings.layout, {&pool}) {}

  // No row is read if there is a `fault`.
  engine::Decoded Run(std::string_view fault) {
    ReserveForLines(bytes_, builder_);
    FlatJsonReader flat(settings_, names_, bytes_, builder_);
    for (std::string_view rest = bytes_; !rest.empty();) {
      if (const size_t rows = fault.empty() ? flat.Read(rest) : 0; rows != 0) {
        decoded_.lines.Note(builder_.size() - rows, decoded_.line_count + 1);
        decoded_.line_count += rows;
      }
      row_ = TakeJsonLine(rest);
      ++decoded_.line_count;
      if (row_.empty()) continue;
      if (!fault.empty()) {
        Reject(kNoColumn, [&] { return fault; });
      } else if (ReadRow(builder_.Append())) {
        decoded_.lines.Note(builder_.size() - 1, decoded_.line_count);
      } else {
        builder_.DropLast();
      }
    }
    if (builder_.size() != 0) decoded_.bundle = builder_.Finish();
    return std::move(decoded_);
  }

 private:
  struct KnownKey {
    std::string name;
    size_t column;
  };

  // Always false. The cause is worked out only for the rejections that are kept.
  template <typename Cause>
  bool Reject(size_t column, const Cause& cause) {
    if (!decoded_.wants_reasons()) {
      ++decoded_.rejected;
      return false;
    }
    decoded_.Reject({.line = decoded_.line_count,
                     .column = column == kNoColumn ? "" : settings_.columns[column].name,
                     .cause = std::string(cause()),
                     .text = engine::ShownText(row_)});
    return false;
  }

  simdjson::error_code ParsePadded(simdjson::dom::element& root) {
    const size_t size = padded_.size();
    padded_.append(simdjson::SIMDJSON_PADDING, ' ');
    return parser_.parse(padded_.data(), size, false).get(root);
  }

  simdjson::error_code Parse(simdjson::dom::element& root) {
    const auto bytes_after = static_cast<size_t>(bytes_.data() + bytes_.size() - (row_.data() + row_.size()));
    simdjson::error_code error{};
    if (bytes_after >= simdjson::SIMDJSON_PADDING) {
      error = parser_.parse(row_.data(), row_.size(), false).get(root);
    } else {
      padded_ = row_;
      error = ParsePadded(root);
    }
    if (error == simdjson::NUMBER_ERROR) {
      padded_.clear();
      engine::WidenLongIntegers(row_, padded_);
      error = ParsePadded(root);
    }
    if (error == simdjson::MEMALLOC) throw memory::OutOfMemory("the system has no memory to parse JSON");
    return error;
  }

  std::string WhyNotJson(simdjson::error_code error) const {
    if (error == simdjson::UTF8_ERROR) return "the line is not valid UTF-8; convert the input to UTF-8";
    std::string cause = "the line is not valid JSON: ";
    switch (error) {
      case simdjson::NUMBER_ERROR:
        return cause + "a number is malformed or beyond the range of DOUBLE";
      case simdjson::STRING_ERROR:
        return cause + "a string has a bad escape";
      case simdjson::UNESCAPED_CHARS:
        return cause + "a string holds a control character";
      case simdjson::UNCLOSED_STRING:
        return cause + "a string is not closed";
      case simdjson::DEPTH_ERROR:
        return "the object is nested too deeply";
      default:
        break;
    }
    const std::string_view row = Trimmed(row_);
    const auto holds = [&](std::string_view part) { return row.find(part) != std::string_view::npos; };
    if (holds("}\r{")) return cause + "lines must end with LF or CRLF, not CR alone";
    if (holds("NaN") || holds("Infinity")) cause += "NaN and Infinity must be in quotes, and ";
    if (row.ends_with(',') || holds(",}") || holds(", }") || holds(",]"))
      cause += "no comma may come last, and ";
    return cause + "each line must hold one whole object";
  }

  bool ReadRow(std::byte* record) {
    if (row_.front() != '{') {
      return Reject(kNoColumn, [&] {
        return row_.front() == '[' ? "the line is a JSON array; write one object a line"
                                   : "the line is not a JSON object";
      });
    }
    if (row_.size() > kMostRowBytes) {
      return Reject(kNoColumn,
                    [] { return "the line is longer than " + std::to_string(kMostRowBytes >> 20) + " MiB"; });
    }
    simdjson::dom::element root;
    if (const simdjson::error_code error = Parse(root))
      return Reject(kNoColumn, [&] { return WhyNotJson(error); });

    raw_values_.clear();
    const simdjson::dom::object object = root.get_object().value_unsafe();
    member_ = 0;
    size_t found = 0;
    for (auto at = object.begin(), end = object.end(); at != end; ++at, ++member_) {
      const size_t column = ColumnOf(at.key());
      if (column == kNoColumn) continue;
      if (std::exchange(line_of_value_[column], decoded_.line_count) != decoded_.line_count) ++found;
      if (!Store(settings_.layout->fields[column], at.value(), record)) {
        return Reject(column, [&] { return WhyNotStored(settings_.columns[column].type, at.value()); });
      }
    }
    if (found == 0 && !IsOnlyEmpty(object)) return false;
    return found == settings_.columns.size() || FillMissing(object, record);
  }

  // For an object with none of the columns. It is rejected if they are there after all, and would be missed.
  bool IsOnlyEmpty(simdjson::dom::object object) {
    for (const simdjson::dom::key_value_pair member : object) {
      const auto column = std::ranges::find_if(
          settings_.columns, [&](const Column& each) { return EqualsIgnoringCase(member.key, each.name); });
      if (column != settings_.columns.end())
        return Reject(column - settings_.columns.begin(), [&] {
          return "the object has no column, and names must match in case: it has " + Quoted(member.key);
        });
      if (NamesColumnWithin(member.value))
        return Reject(kNoColumn, [&] {
          return "the columns are inside " + Quoted(member.key) +
                 "; declare that as a ROW, or as an ARRAY to UNNEST";
        });
    }
    return true;
  }

  // By a key, or in a list of names. The parser has bounded the depth.
  bool NamesColumnWithin(simdjson::dom::element value) const {
    if (simdjson::dom::object object; value.get(object) == simdjson::SUCCESS) {
      for (const simdjson::dom::key_value_pair member : object) {
        if (names_.contains(member.key) || NamesColumnWithin(member.value)) return true;
      }
    } else if (simdjson::dom::array array; value.get(array) == simdjson::SUCCESS) {
      for (const simdjson::dom::element item : array) {
        if (item.is_string() ? names_.contains(item.get_string().value_unsafe()) : NamesColumnWithin(item))
          return true;
      }
    }
    return false;
  }

  bool FillMissing(simdjson::dom::object object, std::byte* record) {
    for (size_t column = 0; column < settings_.columns.size(); ++column) {
      if (line_of_value_[column] == decoded_.line_count) continue;
      if (!settings_.fail_on_missing_field && StoreNull(settings_.layout->fields[column], record)) continue;
      return Reject(column, [&] {
        std::string cause = "the field is missing, and ";
        cause += settings_.fail_on_missing_field ? "'json.fail-on-missing-field' is set"
                                                 : "the column is NOT NULL";
        if (object.at_key_case_insensitive(settings_.columns[column].name).error() == simdjson::SUCCESS) {
          cause += "; names must match in case";
        }
        return cause;
      });
    }
    return true;
  }

  // Rows mostly have their keys in one order, which spares hashing them.
  size_t ColumnOf(std::string_view key) {
    constexpr size_t kMostKnownKeys = 4096;
    if (member_ < known_keys_.size() && known_keys_[member_].name == key) return known_keys_[member_].column;
    const auto found = names_.find(key);
    const size_t column = found == names_.end() ? kNoColumn : found->second;
    if (member_ < kMostKnownKeys) {
      if (member_ == known_keys_.size()) known_keys_.emplace_back();
      known_keys_[member_].name = key;
      known_keys_[member_].column = column;
    }
    return column;
  }

  // The DOM keeps no more of a number than a double does.
  std::string_view RawValue() {
    if (raw_values_.empty()) {
      for (engine::JsonItems items(row_); items.Next();) raw_values_.push_back(items.value());
    }
    return raw_values_[member_];
  }

  bool Store(const engine::Field& field, simdjson::dom::element value, std::byte* record) {
    const element_type kind = value.type();
    if (kind == element_type::NULL_VALUE) return StoreNull(field, record);
    ClearNull(field, record);
    std::byte* at = record + field.offset;
    if (field.type.IsNested()) {
      scratch_.clear();
      if (!nested_.Read(field.type, RawValue(), scratch_)) return false;
      engine::StoreUnaligned(at, builder_.texts().Copy(scratch_));
      return true;
    }
    if (kind == element_type::STRING) return StoreString(field, value.get_string().value_unsafe(), record);
    if (kind == element_type::INT64 && field.type.IsInteger()) {
      return StoreInteger(field, value.get_int64().value_unsafe(), record);
    }
    if (value.is_number() && field.type.id == TypeId::kDouble) {
      engine::StoreUnaligned(at, value.get_double().value_unsafe());
      return true;
    }
    if (kind == element_type::BOOL && field.type.id == TypeId::kBoolean) {
      engine::StoreUnaligned(at, value.get_bool().value_unsafe());
      return true;
    }
    if (kind == element_type::DOUBLE && field.type.IsInteger()) {
      const std::optional<int64_t> whole = ParseWholeNumber(RawValue());
      return whole && StoreInteger(field, *whole, record);
    }
    std::string_view text = RawValue();
    if (kind == element_type::ARRAY || kind == element_type::OBJECT) {
      scratch_.clear();
      engine::AppendMinifiedJson(text, scratch_);
      text = scratch_;
    }
    return StoreParsed(field, text, record, builder_.texts(), settings_.date_order);
  }

  bool StoreString(const engine::Field& field, std::string_view text, std::byte* record) {
    EventTime time = 0;
    const char* const start = text.data();
    if (field.type.IsTimestamp() && timestamps_.Read(start, time) == start + text.size()) {
      return StoreInteger(field, time, record);
    }
    return StoreParsed(field, text, record, builder_.texts(), settings_.date_order);
  }

  std::string WhyNotStored(Type type, simdjson::dom::element value) {
    if (value.is_null()) return std::string(kNullNotAllowed);
    if (type.IsNested()) return nested_.fault();
    return WhyNotParsed(type, value.is_string() ? value.get_string().value_unsafe() : RawValue(), "json");
  }

  const JsonSettings& settings_;
  const ColumnsByName& names_;
  const std::string_view bytes_;
  simdjson::dom::parser parser_;
  QuickTimestamp timestamps_;
  std::vector<KnownKey> known_keys_;     // By a member's place in its object.
  std::vector<uint64_t> line_of_value_;  // By column: the last line that had it.

  std::string_view row_;
  size_t member_ = 0;
  std::vector<std::string_view> raw_values_;  // Empty until a member of this row needs its own.
  std::string padded_;
  std::string scratch_;
  NestedJsonReader nested_;

  engine::BundleBuilder builder_;
  engine::Decoded decoded_;
};

class JsonFormat final : public Format {
 public:
  explicit JsonFormat(JsonSettings settings) : settings_(std::move(settings)) {
    for (const Column& column : settings_.columns) {
      names_.emplace(column.name, keys_.size());
      engine::AppendJsonString(column.name, keys_.emplace_back());
      keys_.back() += ':';
    }
  }

  const engine::LayoutPtr& layout() const override { return settings_.layout; }

  size_t WholeRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const override {
    return bytes.rfind('\n') + 1;
  }
  Wrapping wrapping() const override { return Wrapping::kJson; }

  // JSON has no header, but later pieces must learn if the input is not text at all.
  std::optional<FileHeader> Header(std::string_view bytes) const override {
    const std::string_view signature = bytes.substr(0, WhyNotText(bytes).empty() ? 0 : kSignatureBytes);
    return FileHeader{signature.size(), std::string(signature)};
  }

  uint64_t CountLines(std::string_view bytes) const override { return CountLineFeeds(bytes); }

  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> /*header*/) const override {
    uint64_t rows = 0;
    while (!bytes.empty()) rows += TakeJsonLine(bytes).empty() ? 0 : 1;
    return rows;
  }

  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                         memory::Pool& pool) const override {
    engine::Decoded decoded =
        JsonDecoder(settings_, names_, payload.bytes, pool).Run(WhyNotText(header.value_or(payload.bytes)));
    if (payload.owner != nullptr)
      decoded.texts = {std::make_shared<engine::SourceText>(payload.bytes, payload.owner)};
    return decoded;
  }

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    const engine::JsonStyle style{settings_.write_iso_timestamps, settings_.omit_nulls};
    for (size_t row = 0; row < rows; ++row) {
      out += '{';
      for (size_t i = 0; i < columns.size(); ++i) {
        const Type type = settings_.columns[i].type;
        const bool null = IsNull(type, *columns[i], row);
        if (null && settings_.omit_nulls) continue;
        if (out.back() != '{') out += ',';
        out += keys_[i];
        engine::AppendJson(type, null ? std::nullopt : engine::MemberAt(*columns[i], row), style, out);
      }
      out += "}\n";
    }
  }

  std::string Preamble() const override { return {}; }

 private:
  const JsonSettings settings_;
  ColumnsByName names_;            // Points into the settings.
  std::vector<std::string> keys_;  // As they are written, with the colon.
};

}  // namespace

FormatPtr MakeJsonFormat(const Schema& columns, Options& options, bool /*has_event_time*/) {
  JsonSettings settings{.columns = columns, .layout = engine::Layout::Native(columns)};
  settings.fail_on_missing_field = options.Boolean("json.fail-on-missing-field").value_or(false);
  settings.write_iso_timestamps = options.Choice("json.timestamp-format.standard", {"SQL", "ISO-8601"}) == 1U;
  settings.date_order = ReadDateOrder(options, "json");
  settings.omit_nulls = options.Boolean("json.encode.ignore-null-fields").value_or(false);
  RequireIfGiven(options, "json.encode.decimal-as-plain-number", true);
  // No column is a map and there is one parser, so any value of these holds.
  options.Choice("json.map-null-key.mode", {"FAIL", "DROP", "LITERAL"});
  options.String("json.map-null-key.literal");
  options.Boolean("json.decode.json-parser.enabled");
  return std::make_shared<JsonFormat>(std::move(settings));
}

}  // namespace penstock::ingress
