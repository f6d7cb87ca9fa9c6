#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>

#include "engine/base/value_text.h"
#include "ingress/formats/csv_syntax.h"
#include "ingress/formats/formats.h"
#include "ingress/formats/quick_parse.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

struct CsvSettings {
  Schema columns;
  engine::LayoutPtr layout;
  CsvDialect dialect;
  CsvHeaderRule header_rule = CsvHeaderRule::kRecognise;
  bool write_header = false;
  bool has_event_time = false;
  std::optional<std::string> null_literal;
  bool empty_string_is_null = false;
  bool allow_trailing_delimiter = false;
  bool allow_extra_fields = false;
  bool allow_missing_fields = false;

  // Whether a number or a timestamp could hold one of the dialect's characters, as with a space.
  bool PunctuationIsAmbiguous() const {
    const auto in_values = [](std::optional<char> c) {
      return c && (std::isalnum(*c) != 0 || std::string_view("+-.: ").find(*c) != std::string_view::npos);
    };
    return in_values(dialect.delimiter) || in_values(dialect.quote) || in_values(dialect.escape);
  }
};

// Decodes one payload.
class CsvDecoder {
 public:
  // `at_start` if the bytes are a message or the start of a file, and so hold the header, if any.
  CsvDecoder(const CsvSettings& settings, const CsvHeader& header, std::string_view bytes, bool at_start,
             memory::Pool* pool)
      : settings_(settings),
        header_(header),
        bytes_(bytes),
        at_start_(at_start),
        scanner_(settings.dialect, bytes),
        builder_(settings.layout, {pool}) {
    PlanSteps();
    if (at_start_) scanner_.MoveTo(bytes_.data() + header_.size_bytes, header_.next_line);
  }

  engine::Decoded Run() {
    if (header_.fault.empty()) {
      ReadRows();
    } else {
      RejectAll();
    }
    decoded_.line_count = scanner_.line() - 1;
    if (builder_.size() != 0) decoded_.bundle = builder_.Finish();
    return std::move(decoded_);
  }

  // Instead of Run. It needs no pool.
  uint64_t CountRows() {
    uint64_t rows = 0;
    while (scanner_.StartRow()) {
      if (SkipIfBlank()) continue;
      do {
        scanner_.ReadField();
      } while (scanner_.NextField());
      ++rows;
    }
    return rows;
  }

 private:
  // How a field is tried first. Whatever that does not settle goes the general way.
  enum class Quick : uint8_t { kNone, kBigInt, kInteger, kTimestamp, kDouble, kFloat };

  struct Step {
    Quick quick = Quick::kNone;
    uint32_t flag_offset = 0;  // The null flag, or else a byte that the value then overwrites.
    engine::Field field{};
    const Column* column = nullptr;  // Null for a field that is ignored.
  };

  Quick QuickWayFor(Type type) const {
    const std::string_view literal = settings_.null_literal ? *settings_.null_literal : std::string_view();
    if (settings_.PunctuationIsAmbiguous() || ParseDouble(literal) || ParseTimestamp(literal))
      return Quick::kNone;
    if (type.IsInteger()) return type.id == TypeId::kBigInt ? Quick::kBigInt : Quick::kInteger;
    if (type.IsReal()) return type.id == TypeId::kDouble ? Quick::kDouble : Quick::kFloat;
    return type.IsTimestamp() ? Quick::kTimestamp : Quick::kNone;
  }

  void PlanSteps() {
    bool has_text = false;
    steps_.resize(header_.columns.empty() ? settings_.columns.size() : header_.columns.size());
    for (size_t i = 0; i < steps_.size(); ++i) {
      const size_t column = header_.columns.empty() ? i : header_.columns[i];
      if (column == CsvHeader::kIgnored) continue;
      const engine::Field& field = settings_.layout->fields[column];
      steps_[i] = {QuickWayFor(field.type), field.nullable() ? field.null_offset : field.offset, field,
                   &settings_.columns[column]};
      has_text = has_text || field.type.IsText();
    }
    check_utf8_ = has_text && !IsUtf8(bytes_);
    // With one field to a row, an empty line is how an empty value is written.
    keep_blank_lines_ =
        steps_.size() == 1 && !settings_.has_event_time && (has_text || settings_.null_literal == "");
  }

  void ReadRows() {
    ReserveForLines(bytes_, builder_);
    while (scanner_.StartRow()) {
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

  template <typename Real>
  static const char* QuickReal(const char* at, const char* end, std::byte* out) {
    Real value = 0;
    const auto result = fast_float::from_chars(at, end, value);
    engine::StoreUnaligned(out, value);
    return result.ec == std::errc() && result.ptr != end && std::isfinite(value) ? result.ptr : nullptr;
  }

  // Null if the field needs the general way. Otherwise the result is before the end of the input.
  [[gnu::always_inline]] const char* ReadQuickly(const Step& step, const char* at, std::byte* record) {
    if (step.quick == Quick::kNone || scanner_.end() - at < kQuickReach) return nullptr;
    record[step.flag_offset] = std::byte{0};
    std::byte* out = record + step.field.offset;
    int64_t value = 0;
    if (step.quick == Quick::kBigInt) {
      at = QuickInteger(at, value);
    } else if (step.quick == Quick::kInteger) {
      at = QuickInteger(at, value);
      return StoreInteger(step.field, value, record) ? at : nullptr;
    } else if (step.quick == Quick::kTimestamp) {
      at = timestamps_.Read(at, value);
    } else {
      return step.quick == Quick::kDouble ? QuickReal<double>(at, scanner_.end(), out)
                                          : QuickReal<float>(at, scanner_.end(), out);
    }
    engine::StoreUnaligned(out, value);
    return at;
  }

  // Reads a row that has nothing wrong with it and as many fields as there are steps.
  bool ReadUsualRow(std::byte* record) {
    // Stores to the record could alias the scanner, so the position is kept in a register.
    const char* at = scanner_.position();
    const char delimiter = settings_.dialect.delimiter;
    const Step* const last = &steps_.back();
    for (const Step* step = steps_.data();; ++step) {
      const char* after = ReadQuickly(*step, at, record);
      if (after != nullptr && *after == delimiter && step != last) {
        at = after + 1;
        continue;
      }
      const bool ended_line = after != nullptr && (*after == '\n' || *after == '\r');
      scanner_.MoveTo(ended_line ? after : at, scanner_.line());
      if (!ended_line && !Store(*step, scanner_.ReadField(), record)) return false;
      const bool more = scanner_.NextField();
      if (!more || step == last) return !more && step == last;
      at = scanner_.position();
    }
  }

  bool IsNullText(Type type, std::string_view text) const {
    if (type.IsText())
      return text == settings_.null_literal || (text.empty() && settings_.empty_string_is_null);
    return text == settings_.null_literal || Trimmed(text).empty() || Trimmed(text) == settings_.null_literal;
  }

  bool Store(const Step& step, std::string_view text, std::byte* record) {
    if (scanner_.flaw() != CsvScanner::Flaw::kNone) return false;
    if (step.column == nullptr) return true;
    if (IsNullText(step.field.type, text)) return StoreNull(step.field, record);
    record[step.flag_offset] = std::byte{0};
    if (!step.field.type.IsText()) return StoreParsed(step.field, text, record, builder_.texts());
    engine::StoreUnaligned(record + step.field.offset, builder_.texts().Copy(text));
    return !check_utf8_ || IsUtf8(text);
  }

  std::string WhyNotStored(const Step& step, std::string_view text) const {
    if (scanner_.flaw() == CsvScanner::Flaw::kUnclosedQuote)
      return "a quote opens the field and is never closed";
    if (scanner_.flaw() == CsvScanner::Flaw::kTextAfterQuote) {
      return "text follows the field's closing quote; double a quote that is part of the value";
    }
    const Type type = step.field.type;
    if (IsNullText(type, text)) return std::string(kNullNotAllowed);
    if (type.IsText()) return Quoted(text) + " is not valid UTF-8; convert the input to UTF-8";
    for (const std::string_view word : {"NA", "N/A", "#N/A", "null", "None", "NaN", "\\N", "-"}) {
      if (!EqualsIgnoringCase(Trimmed(text), word)) continue;
      return WhyNotParsed(type, text) + "; if it means NULL, set 'csv.null-literal' = '" +
             std::string(Trimmed(text)) + "'";
    }
    return WhyNotParsed(type, text);
  }

  std::string WhyWrongWidth(size_t fields, std::string_view row) const {
    std::string cause = "the row has " + std::to_string(fields) + (fields == 1 ? " field" : " fields") +
                        (header_.columns.empty() ? ", but the table has " : ", but the header has ") +
                        std::to_string(steps_.size());
    if (fields == steps_.size() + 1 && Trimmed(row).ends_with(settings_.dialect.delimiter)) {
      return cause + "; to allow a separator at its end, set 'csv.allow-trailing-comma' = 'true'";
    }
    for (const char other : {';', '\t', '|', ','}) {
      const auto count = static_cast<size_t>(std::count(row.begin(), row.end(), other));
      if (other == settings_.dialect.delimiter || count == 0 || count + 1 < steps_.size()) continue;
      return cause + "; set 'csv.field-delimiter' = '" + (other == '\t' ? "\\t" : std::string(1, other)) +
             "' if that separates its fields";
    }
    return cause;
  }

  // Reads a row again, to its end, and either takes it after all or rejects it for the best reason.
  [[gnu::noinline]] bool ReadUnusualRow(std::byte* record) {
    const bool explain = decoded_.rejections.size() < engine::Decoded::kMostRejections;
    const char* const start = scanner_.position();
    Rejection rejection{.line = scanner_.line()};
    bool bad = false, malformed = false, last_is_empty = false;
    size_t fields = 0;
    const auto blame = [&](const Step& step, const auto& cause) {
      bad = true;
      if (!explain) return;
      rejection.column = step.column == nullptr ? "" : step.column->name;
      rejection.cause = cause();
    };
    do {
      const Step step = fields < steps_.size() ? steps_[fields] : Step();
      const std::string_view text = scanner_.ReadField();
      const bool first_flaw = !malformed && scanner_.flaw() != CsvScanner::Flaw::kNone;
      if (first_flaw || (!bad && !Store(step, text, record)))
        blame(step, [&] { return WhyNotStored(step, text); });
      malformed = malformed || first_flaw;
      last_is_empty = text.empty();
      ++fields;
    } while (scanner_.NextField());
    const std::string_view row(start, static_cast<size_t>(scanner_.position() - start));

    if (settings_.allow_trailing_delimiter && last_is_empty && fields == steps_.size() + 1) --fields;
    if (settings_.allow_extra_fields) fields = std::min(fields, steps_.size());
    for (; settings_.allow_missing_fields && fields < steps_.size(); ++fields) {
      const Step& step = steps_[fields];
      if (bad || step.column == nullptr || StoreNull(step.field, record)) continue;
      blame(step, [] { return kNullNotAllowed; });
    }
    // A wrong count shifts the values, so it explains more than any one of them does.
    if (fields != steps_.size() && !malformed) blame(Step(), [&] { return WhyWrongWidth(fields, row); });
    if (!bad) return true;

    if (explain) rejection.text = Excerpt(row);
    if (explain && MayBeUnknownHeader(rejection, row)) {
      rejection.cause +=
          "; if this row is a header, name the columns as it does or set "
          "'csv.ignore-first-line' = 'true'";
    }
    decoded_.Reject(std::move(rejection));
    return false;
  }

  bool MayBeUnknownHeader(const Rejection& rejection, std::string_view row) const {
    return at_start_ && header_.size_bytes == 0 && rejection.line == 1 && !rejection.column.empty() &&
           row.find_first_of("0123456789") == std::string_view::npos;
  }

  // Counts every row under a header that cannot be used, and gives the reason once.
  void RejectAll() {
    const uint64_t rows = CountRows();
    if (!at_start_ && rows == 0) return;
    decoded_.Reject({.line = at_start_ ? header_.line : 1,
                     .column = header_.fault_column,
                     .cause = header_.fault,
                     .text = Excerpt(bytes_.substr(0, bytes_.find('\n')))});
    decoded_.rejected = std::max<uint64_t>(rows, 1);
  }

  const CsvSettings& settings_;
  const CsvHeader& header_;
  const std::string_view bytes_;
  const bool at_start_;
  CsvScanner scanner_;
  QuickTimestamp timestamps_;
  std::vector<Step> steps_;  // One for each field of a row.
  bool check_utf8_ = false;
  bool keep_blank_lines_ = false;
  engine::BundleBuilder builder_;
  engine::Decoded decoded_;
};

class CsvFormat final : public Format {
 public:
  explicit CsvFormat(CsvSettings settings) : settings_(std::move(settings)) {
    const CsvDialect& dialect = settings_.dialect;
    for (const char c :
         {'\n', '\r', dialect.delimiter, dialect.quote.value_or('\n'), dialect.escape.value_or('\n')}) {
      is_special_[static_cast<unsigned char>(c)] = true;
    }
  }

  const engine::LayoutPtr& layout() const override { return settings_.layout; }

  size_t WholeRows(std::string_view bytes) const override { return WholeCsvRows(settings_.dialect, bytes); }

  std::optional<std::string_view> Header(std::string_view bytes) const override {
    const CsvHeader header = FindHeader(bytes);
    return header.may_follow ? std::nullopt : std::optional(bytes.substr(0, header.size_bytes));
  }

  uint64_t CountLines(std::string_view bytes) const override {
    uint64_t lines = CountLineFeeds(bytes);
    for (size_t at = 0; (at = bytes.find('\r', at)) != std::string_view::npos; ++at) {
      if (!bytes.substr(at).starts_with("\r\n")) ++lines;
    }
    return lines;
  }

  uint64_t CountRows(std::string_view bytes, std::optional<std::string_view> header) const override {
    const CsvHeader found = FindHeader(header.value_or(bytes));
    return CsvDecoder(settings_, found, bytes, !header, nullptr).CountRows();
  }

  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                         memory::Pool& pool) const override {
    const CsvHeader found = FindHeader(header.value_or(payload.bytes));
    return CsvDecoder(settings_, found, payload.bytes, !header, &pool).Run();
  }

  void Encode(engine::Columns columns, size_t rows, std::string& out) const override {
    const bool values_may_need_quotes = settings_.PunctuationIsAmbiguous();
    std::string value;
    for (size_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < columns.size(); ++i) {
        const Type type = settings_.columns[i].type;
        if (i != 0) out += settings_.dialect.delimiter;
        if (IsNull(type, *columns[i], row)) {
          if (settings_.null_literal) out += *settings_.null_literal;
        } else if (type.IsText()) {
          AppendField(columns[i]->values<engine::Text>()[row].view(), i, out);
        } else if (values_may_need_quotes) {
          value.clear();
          AppendValue(type, *columns[i], row, value);
          AppendField(value, i, out);
        } else {
          AppendValue(type, *columns[i], row, out);
        }
      }
      out += '\n';
    }
  }

  std::string Preamble() const override {
    if (!settings_.write_header) return {};
    std::string header;
    for (size_t i = 0; i < settings_.columns.size(); ++i) {
      if (i != 0) header += settings_.dialect.delimiter;
      AppendField(settings_.columns[i].name, i, header);
    }
    return header + '\n';
  }

  std::string Continuation(const FileOutline& file) const override {
    const CsvHeader header = FindHeader(file.start);
    const std::vector<size_t>& order = header.columns;
    if (!header.fault.empty() && header.fault_column.empty()) throw Error(header.fault);
    if (!header.fault.empty() || (!order.empty() && (order.size() != settings_.columns.size() ||
                                                     !std::is_sorted(order.begin(), order.end())))) {
      throw Error("its header does not list the table's columns in their order");
    }
    return Format::Continuation(file);
  }

 private:
  CsvHeader FindHeader(std::string_view bytes) const {
    return FindCsvHeader(settings_.dialect, settings_.header_rule, settings_.columns, bytes);
  }

  bool IsSpecial(char c) const { return is_special_[static_cast<unsigned char>(c)]; }

  void AppendField(std::string_view text, size_t column, std::string& out) const {
    const CsvDialect& dialect = settings_.dialect;
    const bool misleading_start = column == 0 && (text.starts_with(kByteOrderMark) ||
                                                  (dialect.allow_comments && Trimmed(text).starts_with('#')));
    const bool would_be_trimmed = dialect.trim_spaces && dialect.quote && Trimmed(text).size() != text.size();
    const bool special = would_be_trimmed || misleading_start ||
                         std::any_of(text.begin(), text.end(), [&](char c) { return IsSpecial(c); });
    if (!special && (!text.empty() || !dialect.quote)) {
      out += text;
    } else if (dialect.quote) {
      out += *dialect.quote;
      for (const char c : text) {
        if (c == dialect.quote || c == dialect.escape) out += c;
        out += c;
      }
      out += *dialect.quote;
    } else if (dialect.escape) {
      for (size_t i = 0; i < text.size(); ++i) {
        if (IsSpecial(text[i]) || (i == 0 && misleading_start)) out += *dialect.escape;
        out += text[i] == '\n' ? 'n' : text[i] == '\r' ? 'r' : text[i];
      }
    } else {
      throw Error("cannot write " + Quoted(text) + " of column " + Quoted(settings_.columns[column].name) +
                      " as CSV without quotes",
                  "remove 'csv.disable-quote-character', or set 'csv.escape-character'");
    }
  }

  const CsvSettings settings_;
  std::array<bool, 256> is_special_{};
};

// One character, or Java's way of writing one: \t, \u0001.
std::optional<char> ReadCharacter(Options& options, const std::string& key) {
  const std::optional<std::string> text = options.String(key);
  if (!text) return std::nullopt;
  unsigned code = text->size() == 1 ? static_cast<unsigned char>(text->front()) : UINT_MAX;
  if (*text == "\\t") code = '\t';
  if (*text == "\\\\") code = '\\';
  if (text->size() == 6 && text->starts_with("\\u")) {
    const char* end = text->data() + text->size();
    if (std::from_chars(text->data() + 2, end, code, 16).ptr != end) code = UINT_MAX;
  }
  if (code > 0x7f || code == '\n' || code == '\r') {
    options.Refuse(key,
                   "'" + key + "' must be one ASCII character other than a line end, not " + Quoted(*text),
                   "write a tab as '\\t'");
  }
  return static_cast<char>(code);
}

CsvDialect ReadDialect(Options& options) {
  CsvDialect dialect;
  dialect.delimiter = ReadCharacter(options, "csv.field-delimiter").value_or(dialect.delimiter);
  const std::optional<char> quote = ReadCharacter(options, "csv.quote-character");
  if (quote) dialect.quote = quote;
  if (options.Boolean("csv.disable-quote-character").value_or(false)) {
    if (quote)
      options.Refuse("csv.quote-character",
                     "'csv.quote-character' contradicts 'csv.disable-quote-character'");
    dialect.quote.reset();
  }
  dialect.escape = ReadCharacter(options, "csv.escape-character");
  if (dialect.escape == dialect.quote) dialect.escape.reset();  // A quote escapes a quote as it is.
  if (dialect.delimiter == dialect.quote || dialect.delimiter == dialect.escape) {
    options.Refuse("csv.field-delimiter",
                   "'csv.field-delimiter' must differ from the quote and escape characters");
  }
  dialect.allow_comments = options.Boolean("csv.allow-comments").value_or(false);
  dialect.trim_spaces = options.Boolean("csv.trim-spaces").value_or(false);
  return dialect;
}

}  // namespace

FormatPtr MakeCsvFormat(const Schema& columns, Options& options, bool has_event_time) {
  CsvSettings settings{.columns = columns,
                       .layout = engine::Layout::Native(columns),
                       .dialect = ReadDialect(options),
                       .has_event_time = has_event_time};
  if (const std::optional<bool> header = options.Boolean("csv.header")) {
    settings.write_header = *header;
    settings.header_rule = *header ? CsvHeaderRule::kExpect : CsvHeaderRule::kNever;
  }
  if (options.Boolean("csv.ignore-first-line").value_or(false))
    settings.header_rule = CsvHeaderRule::kIgnoreFirstRow;
  settings.null_literal = options.String("csv.null-literal");
  if (settings.null_literal &&
      settings.null_literal->find_first_of({settings.dialect.delimiter, '\n', '\r'}) != std::string::npos) {
    options.Refuse("csv.null-literal", "'csv.null-literal' cannot hold the field delimiter or a line end");
  }
  settings.empty_string_is_null = options.Boolean("csv.empty-string-as-null").value_or(false);
  settings.allow_trailing_delimiter = options.Boolean("csv.allow-trailing-comma").value_or(false);
  settings.allow_extra_fields = options.Boolean("csv.ignore-trailing-unmappable").value_or(false);
  settings.allow_missing_fields = !options.Boolean("csv.fail-on-missing-columns").value_or(true);
  RequireIfGiven(options, "csv.write-bigdecimal-in-scientific-notation", false);
  options.String("csv.array-element-delimiter");  // No column is an array, so any value holds.
  return std::make_shared<CsvFormat>(std::move(settings));
}

}  // namespace penstock::ingress
