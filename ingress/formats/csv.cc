#include <algorithm>
#include <array>

#include "engine/base/value_text.h"
#include "engine/data/source_text.h"
#include "ingress/formats/csv_decoder.h"
#include "ingress/formats/formats.h"
#include "ingress/formats/spellings.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

class CsvFormat final : public Format {
 public:
  explicit CsvFormat(CsvVariants variants) : variants_(std::move(variants)), settings_(variants_.front()) {
    const CsvDialect& dialect = settings_.dialect;
    for (const char c :
         {'\n', '\r', dialect.delimiter, dialect.quote.value_or('\n'), dialect.escape.value_or('\n')}) {
      is_special_[static_cast<unsigned char>(c)] = true;
    }
  }

  const engine::LayoutPtr& layout() const override { return settings_.layout; }

  size_t WholeRows(std::string_view bytes, std::optional<std::string_view> header) const override {
    const CsvDialect& own = settings_.dialect;
    // Only these can make a delimiter matter to where rows end.
    const auto holds = [&](std::optional<char> c) { return c && bytes.find(*c) != std::string_view::npos; };
    if (header && header->empty()) return WholeCsvRows(own, bytes);
    if (header && !holds(own.quote) && !holds(own.escape)) {
      CsvDialect bare = own;  // So that they are not looked for again.
      bare.quote = bare.escape = std::nullopt;
      return WholeCsvRows(bare, bytes);
    }
    if (header) return WholeCsvRows(variants_[FindHeader(*header).variant].dialect, bytes);

    const size_t variant = FindHeader(bytes.substr(0, WholeCsvRows(own, bytes))).variant;
    const size_t whole = WholeCsvRows(variants_[variant].dialect, bytes);
    return FindHeader(bytes.substr(0, whole)).may_change ? 0 : whole;
  }
  Wrapping wrapping() const override { return Wrapping::kText; }
  bool tells_nulls_apart() const override { return false; }

  std::optional<FileHeader> Header(std::string_view bytes) const override {
    const CsvHeader header = FindHeader(bytes);
    if (header.may_follow) return std::nullopt;
    return FileHeader{header.size_bytes,
                      header.line_that_settles + std::string(bytes.substr(0, header.size_bytes))};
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
    return CountCsvRows(variants_[found.variant], found, bytes, !header);
  }

  engine::Decoded Decode(const Payload& payload, std::optional<std::string_view> header,
                         memory::Pool& pool) const override {
    const CsvHeader found = FindHeader(header.value_or(payload.bytes));
    engine::Decoded decoded = DecodeCsv(variants_[found.variant], found, payload.bytes, !header, pool);
    const auto read_row = [dialect = variants_[found.variant].dialect,
                           is_latin1 = settings_.is_latin1](std::string_view text) {
      CsvScanner scanner(dialect, text);
      scanner.StartRow();
      scanner.SkipRow();
      const std::string_view row = text.substr(0, static_cast<size_t>(scanner.position() - text.data()));
      return is_latin1 ? FromLatin1(row) : std::string(row);
    };
    if (payload.owner != nullptr)
      decoded.texts = {std::make_shared<engine::SourceText>(payload.bytes, payload.owner, read_row)};
    return decoded;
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
          AppendText(columns[i]->values<engine::Text>()[row].view(), i, out);
        } else if (values_may_need_quotes || type.IsNested()) {
          value.clear();
          AppendValue(type, *columns[i], row, value);
          if (type.IsNumeric() && settings_.decimal_separator == ',') std::ranges::replace(value, '.', ',');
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
      AppendText(settings_.columns[i].name, i, header);
    }
    return header + '\n';
  }

  std::string Continuation(const FileOutline& file) const override {
    const CsvHeader header = FindHeader(file.start);
    const std::vector<size_t>& order = header.columns;
    if (header.variant != 0)
      throw Error("its fields are not separated as the table's are, by 'csv.field-delimiter'");
    if (!header.fault.empty() && header.fault_column.empty()) throw Error(header.fault);
    if (!header.fault.empty() || (!order.empty() && (order.size() != settings_.columns.size() ||
                                                     !std::is_sorted(order.begin(), order.end())))) {
      throw Error("its header does not list the table's columns in their order");
    }
    return Format::Continuation(file);
  }

 private:
  CsvHeader FindHeader(std::string_view bytes) const { return FindCsvHeader(variants_, bytes); }

  bool IsSpecial(char c) const { return is_special_[static_cast<unsigned char>(c)]; }

  void AppendText(std::string_view text, size_t column, std::string& out) const {
    const bool is_formula = settings_.escape_formulas && !text.empty() &&
                            std::string_view("=+-@\t\r").find(text.front()) != std::string_view::npos;
    if (!is_formula && !settings_.is_latin1) return AppendField(text, column, out);
    const std::optional<std::string> bytes = settings_.is_latin1 ? ToLatin1(text) : std::string(text);
    if (!bytes) {
      throw Error("cannot write " + Quoted(text) + " of column " + Quoted(settings_.columns[column].name) +
                      " in Latin-1",
                  "remove 'csv.charset'");
    }
    AppendField((is_formula ? "'" : "") + *bytes, column, out);
  }

  void AppendField(std::string_view text, size_t column, std::string& out) const {
    const CsvDialect& dialect = settings_.dialect;
    const bool misleading_start =
        column == 0 && (text.starts_with(kByteOrderMark) || text.starts_with("sep=") ||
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

  const CsvVariants variants_;
  const CsvSettings& settings_;
  std::array<bool, 256> is_special_{};
};

}  // namespace

FormatPtr MakeCsvFormat(const Schema& columns, Options& options, bool has_event_time) {
  return std::make_shared<CsvFormat>(ReadCsvSettings(columns, options, has_event_time));
}

}  // namespace penstock::ingress
