#include <fmt/core.h>

#include <algorithm>

#include "engine/base/value_text.h"
#include "engine/expression/json.h"
#include "ingress/formats/text_fields.h"
#include "server/infer/sample_file.h"
#include "server/infer/survey.h"

namespace penstock::server::infer {
namespace {

// Grows a shape for each key as objects come. One whose values disagree becomes a STRING, which takes any
// JSON.
class JsonShapes {
 public:
  // `object` is valid.
  void AddRow(std::string_view object, uint64_t line) {
    line_ = line;
    AddMembers(row_, object, 0);
    if (row_.type.id == TypeId::kMap)
      throw Error(fmt::format("by line {} it has more keys than a table may have columns", line));
  }

  void MoveInto(Survey& survey) {
    SettleEmptyObjects(row_.members);
    survey.columns = std::move(row_.members);
    if (!unusable_key_.empty())
      survey.notes.push_back("The key " + unusable_key_ + " is left out, as no column can have that name.");
  }

 private:
  // These bound the memory, and keep the statement within the parser's limits.
  static constexpr size_t kMostFields = 256;
  static constexpr size_t kMostShapes = 4 * kMostColumns;
  static constexpr size_t kMostNameBytes = 1024;
  static constexpr int kMostDepth = 16;

  static void Flatten(Shape& shape, Type type, std::string note) {
    shape = {.name = std::move(shape.name), .type = type, .note = std::move(note)};
  }

  static void SettleEmptyObjects(std::vector<Shape>& shapes) {
    for (Shape& shape : shapes) {
      if (shape.type.id == TypeId::kRow && shape.members.empty())
        Flatten(shape, {TypeId::kMap}, "always empty");
      SettleEmptyObjects(shape.members);
    }
  }

  void Add(Shape& shape, std::string_view value, int depth) {
    if (value == "null" || shape.type.IsText()) return;
    const TypeId kind = value[0] == '{' ? TypeId::kRow : value[0] == '[' ? TypeId::kArray : TypeId::kNull;
    if (kind == TypeId::kRow && shape.type.id == TypeId::kMap) return;
    const bool is_new =
        shape.type.id == TypeId::kNull && !shape.values.has_json_string && !shape.values.has_json_literal;
    if (!is_new && kind != shape.type.id)
      return Flatten(shape, Type::kString,
                     fmt::format("as JSON text, since line {} has another kind of value", line_));
    if (kind != TypeId::kNull && depth == kMostDepth) return Flatten(shape, Type::kString, "as JSON text");
    shape.type.id = kind;
    if (kind == TypeId::kRow) return AddMembers(shape, value, depth);
    if (kind == TypeId::kArray) {
      shape.members.resize(1);
      for (engine::JsonItems items(value); items.Next();) Add(shape.members[0], items.value(), depth + 1);
    } else if (value[0] == '"') {
      shape.values.Add(engine::JsonStringContent(value, scratch_), ValueProfile::Source::kJsonString, line_);
    } else {
      shape.values.Add(value, ValueProfile::Source::kJsonLiteral, line_);
    }
  }

  void AddMembers(Shape& shape, std::string_view object, int depth) {
    std::vector<Shape>& members = shape.members;
    size_t next = 0;
    for (engine::JsonItems items(object); items.Next();) {
      const std::string_view key = engine::JsonStringContent(items.key(), scratch_);
      // Keys mostly come in one order.
      if (next >= members.size() || members[next].name != key)
        next = std::ranges::find(members, key, &Shape::name) - members.begin();
      if (next == members.size()) {
        const bool is_usable = IsUsableName(key) && key.size() <= kMostNameBytes;
        if (!is_usable && depth == 0) {
          unusable_key_ = Quoted(key);
          continue;
        }
        if (!is_usable ||
            (depth == 0 ? next == kMostColumns : next == kMostFields || ++fields_ > kMostShapes))
          return Flatten(shape, {TypeId::kMap}, "its keys look like data");
        members.push_back({std::string(key)});
      }
      Add(members[next++], items.value(), depth + 1);
    }
  }

  Shape row_;
  size_t fields_ = 0;  // Of all the ROWs.
  uint64_t line_ = 0;
  std::string unusable_key_;
  std::string scratch_;
};

}  // namespace

Survey SurveyJson(const SampleFile& file) {
  Survey survey{.format = "json"};
  JsonShapes shapes;
  uint64_t line = 0;
  bool is_malformed = false;
  file.ReadPieces(
      ingress::Wrapping::kJson, [](std::string_view text) { return text.rfind('\n') + 1; },
      [&](std::string_view piece) {
        while (!piece.empty() && !is_malformed) {
          std::string_view row = piece.substr(0, piece.find('\n'));
          piece.remove_prefix(std::min(row.size() + 1, piece.size()));
          ++line;
          if (row.starts_with(ingress::kByteOrderMark)) row.remove_prefix(ingress::kByteOrderMark.size());
          row = Trimmed(row);
          if (row.empty()) continue;
          ++survey.rows;
          survey.last.Add(line);
          if (row[0] != '{')
            throw Error(fmt::format("line {} is not a JSON object: {}", line, Quoted(row)),
                        "rows are objects, one a line or in one array");
          is_malformed = !engine::IsJson(row);
          if (!is_malformed) shapes.AddRow(row, line);
        }
        return !is_malformed;
      });
  shapes.MoveInto(survey);
  // The reader knows best what is wrong with a line, and any table will do for the trial to ask it.
  if (is_malformed && survey.columns.empty()) survey.columns.push_back({"any"});
  if (survey.columns.empty()) throw Error(survey.rows == 0 ? "it has no rows" : "its objects have no keys");
  return survey;
}

}  // namespace penstock::server::infer
