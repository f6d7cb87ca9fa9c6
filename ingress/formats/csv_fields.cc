#include "ingress/formats/csv_fields.h"

#include "engine/base/value_text.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {

CsvFields::CsvFields(const CsvSettings& settings, const CsvHeader& header, std::string_view payload)
    : settings_(settings), fields_(header.columns.empty() ? settings.columns.size() : header.columns.size()) {
  const std::optional<std::string>& literal = settings.null_literal;
  spelling_may_mislead_ =
      settings.PunctuationIsAmbiguous() ||
      (literal && (ParseDouble(*literal) || ParseTimestamp(*literal) || ParseBoolean(*literal)));
  for (size_t i = 0; i < fields_.size(); ++i) {
    const size_t column = header.columns.empty() ? i : header.columns[i];
    if (column == CsvHeader::kIgnored) continue;
    const engine::Field& field = settings.layout->fields[column];
    fields_[i] = {QuickWayFor(field.type), field.nullable() ? field.null_offset : field.offset, field,
                  &settings.columns[column]};
    has_text_ = has_text_ || field.type.IsText();
  }
  check_utf8_ = has_text_ && !IsUtf8(payload);
}

CsvField::Quick CsvFields::QuickWayFor(Type type) const {
  using enum CsvField::Quick;
  if (spelling_may_mislead_) return kNone;
  if (type.IsInteger()) return type.id == TypeId::kBigInt ? kBigInt : kInteger;
  if (type.IsReal()) return type.id == TypeId::kDouble ? kDouble : kFloat;
  return type.IsTimestamp() ? kTimestamp : kNone;
}

bool CsvFields::IsNullText(Type type, std::string_view text) const {
  if (type.IsText())
    return text == settings_.null_literal || (text.empty() && settings_.empty_string_is_null);
  return text == settings_.null_literal || Trimmed(text).empty() || Trimmed(text) == settings_.null_literal;
}

bool CsvFields::Store(const CsvField& target, std::string_view text, std::byte* record,
                      engine::TextArena& texts) const {
  if (target.column == nullptr) return true;
  if (IsNullText(target.field.type, text)) return StoreNull(target.field, record);
  record[target.flag_offset] = std::byte{0};
  if (!target.field.type.IsText()) return StoreParsed(target.field, text, record, texts);
  engine::StoreUnaligned(record + target.field.offset, texts.Copy(text));
  return !check_utf8_ || IsUtf8(text);
}

}  // namespace penstock::ingress
