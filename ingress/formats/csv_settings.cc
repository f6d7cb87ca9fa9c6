#include "ingress/formats/csv_settings.h"

#include <cctype>
#include <charconv>
#include <climits>

#include "ingress/formats/formats.h"

namespace penstock::ingress {
namespace {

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

CsvVariants WithOtherDelimiters(const CsvSettings& own, bool is_given) {
  CsvVariants variants = {own};
  for (const char delimiter : {';', '\t', '|', ' '}) {
    if ((is_given && (delimiter != ' ' || own.dialect.delimiter != ' ')) || delimiter == own.dialect.quote ||
        delimiter == own.dialect.escape)
      continue;
    CsvDialect& dialect = variants.emplace_back(own).dialect;
    dialect.delimiter = delimiter;
    dialect.joins_spaces = delimiter == ' ';
    dialect.trim_spaces |= dialect.joins_spaces;
  }
  return variants;
}

}  // namespace

bool CsvSettings::PunctuationIsAmbiguous() const {
  const auto in_values = [](std::optional<char> c) {
    return c && (std::isalnum(*c) != 0 || std::string_view("+-.: ").find(*c) != std::string_view::npos);
  };
  return decimal_separator == ',' || in_values(dialect.delimiter) || in_values(dialect.quote) ||
         in_values(dialect.escape);
}

CsvVariants ReadCsvSettings(const Schema& columns, Options& options, bool has_event_time) {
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
  settings.is_latin1 =
      options.Choice("csv.charset", {"UTF-8", "ISO-8859-1", "latin1", "latin-1", "windows-1252"})
          .value_or(0) != 0;
  settings.escape_formulas = options.Boolean("csv.escape-formulas").value_or(false);
  settings.date_order = ReadDateOrder(options, "csv");
  if (const std::optional<size_t> choice = options.Choice("csv.decimal-separator", {".", ","}))
    settings.decimal_separator = *choice == 0 ? '.' : ',';
  return WithOtherDelimiters(settings, options.String("csv.field-delimiter").has_value());
}

}  // namespace penstock::ingress
