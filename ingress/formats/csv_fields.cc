#include "ingress/formats/csv_fields.h"

#include <array>

#include "engine/base/value_text.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {

namespace {

bool SpellsNull(const CsvSettings& settings, Type type, std::string_view text) {
  if (type.IsText()) return text == settings.null_literal || (text.empty() && settings.empty_string_is_null);
  return text == settings.null_literal || Trimmed(text).empty() || Trimmed(text) == settings.null_literal;
}

// Of any type but text.
bool StoreSpelled(const CsvSettings& settings, const engine::Field& field, std::string_view text,
                  std::byte* record, engine::TextArena& texts) {
  const bool is_number = field.type.IsNumeric();
  if (!is_number || settings.decimal_separator != ',') {
    if (StoreParsed(field, text, record, texts, settings.date_order)) return true;
  }
  const char delimiter = settings.dialect.delimiter;
  const bool takes_comma = delimiter == ';' || (delimiter != ',' && !IsAmbiguousNumber(text));
  if (!is_number ||
      (!settings.decimal_separator && (!takes_comma || text.find(',') == std::string_view::npos)))
    return false;
  const std::optional<std::string> plain = AsPlainNumber(text, settings.decimal_separator.value_or(','));
  return plain && StoreParsed(field, *plain, record, texts);
}

bool HasBetweenDigits(char mark, std::string_view text) {
  const auto is_digit = [&](size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  for (size_t at = 1; (at = text.find(mark, at)) != std::string_view::npos; ++at) {
    if (is_digit(at - 1) && is_digit(at + 1)) return true;
  }
  return false;
}

char OtherMark(char mark) { return mark == ',' ? '.' : ','; }

// As 1.234 could, for a point.
bool CouldMarkThousands(char mark, std::string_view text) {
  if (text.find(mark) == std::string_view::npos || text.find(OtherMark(mark)) != std::string_view::npos)
    return false;
  const std::optional<std::string> whole = AsPlainNumber(text, OtherMark(mark));
  return whole && ParseInteger(*whole);
}

}  // namespace

bool CanHold(const CsvSettings& settings, const engine::Field& field, std::string_view text) {
  if (field.type.IsText() || SpellsNull(settings, field.type, text)) return true;
  alignas(Int128) std::array<std::byte, sizeof(Int128)> value{};
  engine::Field alone = field;
  alone.offset = 0;
  engine::TextArena no_texts({});
  return StoreSpelled(settings, alone, text, value.data(), no_texts);
}

CsvFields::CsvFields(const CsvSettings& settings, const CsvHeader& header, std::string_view payload)
    : settings_(settings),
      payload_(payload),
      fields_(header.columns.empty() ? settings.columns.size() : header.columns.size()) {
  for (size_t i = 0; i < fields_.size(); ++i) {
    const size_t column = header.columns.empty() ? i : header.columns[i];
    if (column == CsvHeader::kIgnored) continue;
    const engine::Field& field = settings.layout->fields[column];
    fields_[i] = {CsvField::Quick::kNone, field.nullable() ? field.null_offset : field.offset, field,
                  &settings.columns[column]};
    has_text_ = has_text_ || field.type.IsText();
  }
  check_utf8_ = has_text_ && !settings.is_latin1 && !IsUtf8(payload);
  has_decimal_commas_ = !settings.decimal_separator && settings.dialect.delimiter != ',' &&
                        HasBetweenDigits(',', payload) &&
                        HasNumber([](std::string_view number) { return HasBetweenDigits(',', number); });
  const std::optional<std::string>& literal = settings.null_literal;
  spelling_may_mislead_ =
      has_decimal_commas_ || settings.PunctuationIsAmbiguous() ||
      (literal && (ParseDouble(*literal) || ParseTimestamp(*literal) || ParseBoolean(*literal)));
  for (CsvField& target : fields_) {
    if (target.column != nullptr) target.quick = QuickWayFor(target.field.type);
  }
}

CsvField::Quick CsvFields::QuickWayFor(Type type) const {
  using enum CsvField::Quick;
  if (spelling_may_mislead_) return kNone;
  if (type.IsInteger()) return type.id == TypeId::kBigInt ? kBigInt : kInteger;
  if (type.IsReal()) return type.id == TypeId::kDouble ? kDouble : kFloat;
  return type.IsTimestamp() ? kTimestamp : kNone;
}

bool CsvFields::IsNullText(Type type, std::string_view text) const {
  return SpellsNull(settings_, type, text);
}

bool CsvFields::HasNumber(bool (*holds)(std::string_view)) const {
  for (CsvScanner scanner(settings_.dialect, payload_); scanner.StartRow();) {
    size_t place = 0;
    do {
      const std::string_view text = scanner.ReadField();
      const CsvField* target = place < fields_.size() ? &fields_[place++] : nullptr;
      if (target != nullptr && target->column != nullptr && target->field.type.IsNumeric() && holds(text) &&
          CanHold(settings_, target->field, text))
        return true;
    } while (scanner.NextField());
  }
  return false;
}

bool CsvFields::MayMarkThousands(Type type, std::string_view text) const {
  if (!has_decimal_commas_ || !type.IsNumeric()) return false;
  if (CouldMarkThousands('.', text)) return true;
  if (!CouldMarkThousands(',', text)) return false;
  if (!has_decimal_points_) {
    has_decimal_points_ = HasNumber([](std::string_view number) {
      return number.find('.') != std::string_view::npos && ParseDouble(number) &&
             !CouldMarkThousands('.', number);
    });
  }
  return *has_decimal_points_;
}

bool CsvFields::Store(const CsvField& target, std::string_view text, std::byte* record,
                      engine::TextArena& texts) const {
  if (target.column == nullptr) return true;
  if (IsNullText(target.field.type, text)) return StoreNull(target.field, record);
  if (MayMarkThousands(target.field.type, text)) return false;
  record[target.flag_offset] = std::byte{0};
  if (!target.field.type.IsText()) return StoreSpelled(settings_, target.field, text, record, texts);
  engine::StoreUnaligned(record + target.field.offset,
                         settings_.is_latin1 ? texts.Copy(FromLatin1(text)) : texts.Copy(text));
  return !check_utf8_ || IsUtf8(text);
}

}  // namespace penstock::ingress
