#include "ingress/formats/csv_decoder.h"

#include <algorithm>

#include "engine/base/value_text.h"
#include "ingress/formats/csv_columns.h"
#include "ingress/formats/csv_fields.h"
#include "ingress/formats/quick_values.h"
#include "ingress/formats/spellings.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

// Decodes one payload. What it makes of a row when it reads that alone is what defines the format.
class CsvDecoder {
 public:
  CsvDecoder(const CsvSettings& settings, const CsvHeader& header, std::string_view bytes, bool at_start,
             memory::Pool* pool)
      : settings_(settings),
        header_(header),
        bytes_(bytes),
        at_start_(at_start),
        scanner_(settings.dialect, bytes),
        fields_(settings, header, bytes),
        // With one field to a row, an empty line is how an empty value is written.
        keep_blank_lines_(fields_.all().size() == 1 && !settings.has_event_time &&
                          (fields_.has_text() || settings.null_literal == "")),
        builder_(settings.layout, {pool}) {
    if (at_start_) scanner_.MoveTo(bytes_.data() + header_.size_bytes, header_.next_line);
  }

  engine::Decoded Run() {
    if (header_.fault.empty()) {
      ReadAll();
    } else {
      RejectAll();
    }
    decoded_.line_count = scanner_.line() - 1;
    if (builder_.size() != 0) decoded_.bundle = builder_.Finish();
    return std::move(decoded_);
  }

  // Instead of Run. It needs no pool.
  template <typename Visit>
  uint64_t CountRows(const Visit& visit) {
    uint64_t rows = 0;
    while (scanner_.StartRow()) {
      if (SkipIfBlank()) continue;
      const char* const start = scanner_.position();
      const uint64_t line = scanner_.line();
      scanner_.SkipRow();
      visit(line, std::string_view(start, scanner_.position()));
      ++rows;
    }
    return rows;
  }

 private:
  using Quick = CsvField::Quick;

  void ReadAll() {
    ReserveForLines(bytes_, builder_);
#if defined(__x86_64__)
    if (CsvColumnReader::Suits(settings_, bytes_)) {
      CsvColumnReader columns(settings_, fields_, bytes_, builder_);
      while (scanner_.position() != scanner_.end()) {
        const CsvColumnReader::Stretch stretch = columns.Read(scanner_.position());
        if (stretch.rows != 0) decoded_.lines.Note(builder_.size() - stretch.rows, scanner_.line());
        scanner_.MoveTo(stretch.end, scanner_.line() + stretch.rows);
        ReadRows(stretch.rows_to_leave);
      }
    }
#endif
    ReadRows(SIZE_MAX);
  }

  void ReadRows(size_t most_rows) {
    for (; most_rows != 0 && scanner_.StartRow(); --most_rows) {
      const char* const start = scanner_.position();
      const uint64_t line = scanner_.line();
      if (MayBeBlank(*start) && SkipIfBlank()) continue;
      std::byte* record = builder_.Append();
      if (!ReadUsualRow(record)) {
        scanner_.MoveTo(start, line);
        if (!ReadUnusualRow(record)) {
          builder_.DropLast();
          continue;
        }
      }
      decoded_.lines.Note(builder_.size() - 1, line);
    }
  }

  bool MayBeBlank(char first) const {
    return static_cast<unsigned char>(first) <= ' ' || first == settings_.dialect.delimiter ||
           first == settings_.dialect.quote;
  }

  bool SkipIfBlank() {
    if (keep_blank_lines_) return false;
    const char* const start = scanner_.position();
    const uint64_t line = scanner_.line();
    const bool separators_are_blank = settings_.has_event_time;
    if (!separators_are_blank && *start == settings_.dialect.quote) return false;
    while (Trimmed(scanner_.ReadField()).empty() && scanner_.flaw() == CsvScanner::Flaw::kNone) {
      if (!scanner_.NextField()) return true;
      if (!separators_are_blank) break;
    }
    scanner_.MoveTo(start, line);
    return false;
  }

  // Null if the field needs the general way. Otherwise the result is before the end of the input.
  [[gnu::always_inline]] const char* ReadQuickly(const CsvField& target, const char* at, std::byte* record) {
    if (target.quick == Quick::kNone || scanner_.end() - at < kQuickReach) return nullptr;
    record[target.flag_offset] = std::byte{0};
    std::byte* out = record + target.field.offset;
    int64_t value = 0;
    if (target.quick == Quick::kBigInt) {
      at = QuickInteger(at, value);
    } else if (target.quick == Quick::kInteger) {
      at = QuickInteger(at, value);
      return StoreInteger(target.field, value, record) ? at : nullptr;
    } else if (target.quick == Quick::kTimestamp) {
      at = timestamps_.Read(at, value);
    } else {
      at = target.quick == Quick::kDouble ? QuickReal<double>(at, scanner_.end(), out)
                                          : QuickReal<float>(at, scanner_.end(), out);
      return at == scanner_.end() ? nullptr : at;
    }
    engine::StoreUnaligned(out, value);
    return at;
  }

  // Reads a row that has nothing wrong with it and as many fields as it should have.
  bool ReadUsualRow(std::byte* record) {
    // Stores to the record could alias the scanner, so the position is kept in a register.
    const char* at = scanner_.position();
    const char delimiter = settings_.dialect.delimiter;
    const CsvField* const last = &fields_.all().back();
    for (const CsvField* target = fields_.all().data();; ++target) {
      const char* after = ReadQuickly(*target, at, record);
      if (after != nullptr && *after == delimiter && target != last) {
        at = after + 1;
        continue;
      }
      const bool ended_line = after != nullptr && (*after == '\n' || *after == '\r');
      scanner_.MoveTo(ended_line ? after : at, scanner_.line());
      if (!ended_line && !Store(*target, scanner_.ReadField(), record)) return false;
      const bool more = scanner_.NextField();
      if (!more || target == last) return !more && target == last;
      at = scanner_.position();
    }
  }

  bool Store(const CsvField& target, std::string_view text, std::byte* record) {
    return scanner_.flaw() == CsvScanner::Flaw::kNone &&
           fields_.Store(target, text, record, builder_.texts());
  }

  std::string WhyNotStored(const CsvField& target, std::string_view text) const {
    if (scanner_.flaw() == CsvScanner::Flaw::kUnclosedQuote)
      return "a quote opens the field and is never closed";
    if (scanner_.flaw() == CsvScanner::Flaw::kTextAfterQuote) {
      return "text follows the field's closing quote; double a quote that is part of the value";
    }
    const Type type = target.field.type;
    if (fields_.IsNullText(type, text)) return std::string(kNullNotAllowed);
    if (type.IsText())
      return Quoted(text) +
             " is not valid UTF-8; if the input is in Latin-1, set 'csv.charset' = 'ISO-8859-1'";
    if (fields_.MayMarkThousands(type, text))
      return Quoted(text) +
             " may mark thousands, as other numbers mark decimals otherwise; set 'csv.decimal-separator'";
    const auto is_number_with = [&](char separator) {
      const std::optional<std::string> plain = AsPlainNumber(text, separator);
      return plain && CanHold(CsvSettings(), target.field, *plain);
    };
    if (type.IsNumeric() && !settings_.decimal_separator && text.find(',') != std::string_view::npos &&
        (is_number_with('.') || is_number_with(','))) {
      return Quoted(text) +
             " has a comma; set 'csv.decimal-separator' = ',' if it marks decimals, or '.' if thousands";
    }
    for (const std::string_view word : {"NA", "N/A", "#N/A", "null", "None", "NaN", "\\N", "-"}) {
      if (!EqualsIgnoringCase(Trimmed(text), word)) continue;
      return WhyNotParsed(type, text, "csv") + "; if it means NULL, set 'csv.null-literal' = '" +
             std::string(Trimmed(text)) + "'";
    }
    return WhyNotParsed(type, text, "csv");
  }

  std::string WhyWrongWidth(size_t fields, std::string_view row) const {
    std::string cause = "the row has " + std::to_string(fields) + (fields == 1 ? " field" : " fields") +
                        (header_.columns.empty() ? ", but the table has " : ", but the header has ") +
                        std::to_string(fields_.all().size());
    if (fields == fields_.all().size() + 1 && Trimmed(row).ends_with(settings_.dialect.delimiter)) {
      return cause + "; to allow a separator at its end, set 'csv.allow-trailing-comma' = 'true'";
    }
    for (const char other : {';', '\t', '|', ','}) {
      const auto count = static_cast<size_t>(std::count(row.begin(), row.end(), other));
      if (other == settings_.dialect.delimiter || count == 0 || count + 1 < fields_.all().size()) continue;
      return cause + "; set 'csv.field-delimiter' = '" + (other == '\t' ? "\\t" : std::string(1, other)) +
             "' if that separates its fields";
    }
    return cause;
  }

  // Reads a row again, to its end, and either takes it after all or rejects it for the best reason.
  [[gnu::noinline]] bool ReadUnusualRow(std::byte* record) {
    const bool explain = decoded_.wants_reasons();
    const char* const start = scanner_.position();
    Rejection rejection{.line = scanner_.line()};
    bool bad = false, malformed = false, last_is_empty = false;
    size_t fields = 0;
    const auto blame = [&](const CsvField& target, const auto& cause) {
      bad = true;
      if (!explain) return;
      rejection.column = target.column == nullptr ? "" : target.column->name;
      rejection.cause = cause();
    };
    do {
      const CsvField target = fields < fields_.all().size() ? fields_.all()[fields] : CsvField();
      const std::string_view text = scanner_.ReadField();
      const bool first_flaw = !malformed && scanner_.flaw() != CsvScanner::Flaw::kNone;
      if (first_flaw || (!bad && !Store(target, text, record)))
        blame(target, [&] { return WhyNotStored(target, text); });
      malformed = malformed || first_flaw;
      last_is_empty = text.empty();
      ++fields;
    } while (scanner_.NextField());
    const std::string_view row(start, static_cast<size_t>(scanner_.position() - start));

    if (settings_.allow_trailing_delimiter && last_is_empty && fields == fields_.all().size() + 1) --fields;
    if (settings_.allow_extra_fields) fields = std::min(fields, fields_.all().size());
    for (; settings_.allow_missing_fields && fields < fields_.all().size(); ++fields) {
      const CsvField& target = fields_.all()[fields];
      if (bad || target.column == nullptr || StoreNull(target.field, record)) continue;
      blame(target, [] { return kNullNotAllowed; });
    }
    // A wrong count shifts the values, so it explains more than any one of them does.
    if (fields != fields_.all().size() && !malformed)
      blame(CsvField(), [&] { return WhyWrongWidth(fields, row); });
    if (!bad) return true;

    if (explain) rejection.text = Shown(row);
    if (explain && MayBeUnknownHeader(rejection, row)) {
      rejection.cause +=
          "; if this row is a header, name the columns as it does or set "
          "'csv.ignore-first-line' = 'true'";
    }
    decoded_.Reject(std::move(rejection));
    return false;
  }

  std::string Shown(std::string_view row) const {
    return settings_.is_latin1 ? engine::ShownText(FromLatin1(row)) : engine::ShownText(row);
  }

  bool MayBeUnknownHeader(const Rejection& rejection, std::string_view row) const {
    return at_start_ && header_.size_bytes == 0 && rejection.line == 1 && !rejection.column.empty() &&
           row.find_first_of("0123456789") == std::string_view::npos;
  }

  // Counts every row under a header that cannot be used, and gives the reason once, unless the rows are kept.
  void RejectAll() {
    const uint64_t rows = CountRows([&](uint64_t line, std::string_view row) {
      if (engine::FullDetail::is_wanted())
        decoded_.Reject({{}, line, header_.fault_column, header_.fault, Shown(row)});
    });
    if (decoded_.rejected != 0 || (!at_start_ && rows == 0)) return;
    decoded_.Reject({.line = at_start_ ? header_.line : 1,
                     .column = header_.fault_column,
                     .cause = header_.fault,
                     .text = Shown(bytes_.substr(0, bytes_.find('\n')))});
    decoded_.rejected = std::max<uint64_t>(rows, 1);
  }

  const CsvSettings& settings_;
  const CsvHeader& header_;
  const std::string_view bytes_;
  const bool at_start_;
  CsvScanner scanner_;
  QuickTimestamp timestamps_;
  const CsvFields fields_;
  const bool keep_blank_lines_;
  engine::BundleBuilder builder_;
  engine::Decoded decoded_;
};

}  // namespace

engine::Decoded DecodeCsv(const CsvSettings& settings, const CsvHeader& header, std::string_view bytes,
                          bool at_start, memory::Pool& pool) {
  return CsvDecoder(settings, header, bytes, at_start, &pool).Run();
}

uint64_t CountCsvRows(const CsvSettings& settings, const CsvHeader& header, std::string_view bytes,
                      bool at_start) {
  return CsvDecoder(settings, header, bytes, at_start, nullptr).CountRows([](uint64_t, std::string_view) {});
}

}  // namespace penstock::ingress
