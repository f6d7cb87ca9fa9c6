#include "engine/data/decoded.h"

#include "engine/base/utf8.h"
#include "engine/data/fields.h"
#include "engine/data/source_text.h"
#include "engine/expression/cast.h"

namespace penstock::engine {

std::string ShownText(std::string_view row) {
  while (row.ends_with('\n') || row.ends_with('\r')) row.remove_suffix(1);
  return ValidPrefix(row, FullDetail::is_wanted() ? std::string_view::npos : Rejection::kBriefTextBytes);
}

std::string TextOfRow(size_t row, const LineMap& lines, const SourceTexts& texts, const Layout& layout,
                      const std::byte* record) {
  if (const size_t message = lines.MessageOf(row); message < texts.size() && texts[message] != nullptr)
    return ShownText(texts[message]->RowAt(lines.LineOf(row)));
  std::string text;
  for (const Field& field : layout.fields) {
    Vector value(field.type.lane());
    LoadField(field, record, layout.stride, 1, value);
    text += (&field == layout.fields.data() ? "" : ",") + ValueText(ValueAt(value, 0), field.type);
  }
  return ShownText(text);
}

}  // namespace penstock::engine
