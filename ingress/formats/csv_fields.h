#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/data/bundle.h"
#include "ingress/formats/csv_header.h"

namespace penstock::ingress {

// Where one field of each row goes.
struct CsvField {
  // How it is tried first. Whatever that does not settle goes the general way.
  enum class Quick : uint8_t { kNone, kBigInt, kInteger, kTimestamp, kDouble, kFloat };

  Quick quick = Quick::kNone;
  uint32_t flag_offset = 0;  // The null flag, or else a byte that the value then overwrites.
  engine::Field field{};
  const Column* column = nullptr;  // Null for a field that is ignored.
};

// Whether a field of a row would be taken, but for its encoding.
bool CanHold(const CsvSettings& settings, const engine::Field& field, std::string_view text);

// The fields of one payload's rows, and the general way from a field's text to its value, which every
// quicker way must agree with. Borrows the settings and the payload. For one thread.
class CsvFields {
 public:
  CsvFields(const CsvSettings& settings, const CsvHeader& header, std::string_view payload);

  const std::vector<CsvField>& all() const { return fields_; }
  bool has_text() const { return has_text_; }
  // Whether each string must be checked, since the payload as a whole is not UTF-8.
  bool check_utf8() const { return check_utf8_; }
  // Whether text that spells a value may be NULL, or be cut by the dialect's characters.
  bool spelling_may_mislead() const { return spelling_may_mislead_; }

  bool IsNullText(Type type, std::string_view text) const;
  // As in 1.234 where other numbers have decimal commas, or in 1,234 where they have decimal points.
  bool MayMarkThousands(Type type, std::string_view text) const;
  // False if `text`, which is without its quotes, is nothing that the field can hold.
  bool Store(const CsvField& target, std::string_view text, std::byte* record,
             engine::TextArena& texts) const;

 private:
  CsvField::Quick QuickWayFor(Type type) const;
  // Whether some number of the payload, which its field can take, is written so.
  bool HasNumber(bool (*holds)(std::string_view)) const;

  const CsvSettings& settings_;
  const std::string_view payload_;
  std::vector<CsvField> fields_;
  bool has_text_ = false;
  bool check_utf8_ = false;
  bool has_decimal_commas_ = false;  // Though no option says so.
  mutable std::optional<bool> has_decimal_points_;
  bool spelling_may_mislead_ = false;
};

}  // namespace penstock::ingress
