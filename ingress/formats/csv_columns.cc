#include "ingress/formats/csv_columns.h"

#include <algorithm>
#include <array>
#include <limits>

#include "engine/kernels/vectorised.h"
#include "ingress/formats/quick_values.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

static_assert(Cells::kMarginBytes >= kQuickReach);

// Ten to the power of each number of places, and then the same below zero.
template <typename Real>
constexpr auto kSignedPowersOfTen = [] {
  std::array<std::array<Real, FixedPoint::kMostDigits + 1>, 2> powers{};
  double power = 1;
  for (size_t places = 0; places < powers[0].size(); ++places, power *= 10) {
    powers[0][places] = static_cast<Real>(power);
    powers[1][places] = static_cast<Real>(-power);
  }
  return powers;
}();

}  // namespace

bool CsvColumnReader::Suits(const CsvSettings& settings, std::string_view payload) {
  constexpr size_t kLeastBytes = 512;
  return engine::thread_simd != engine::Simd::kScalar && !settings.dialect.trim_spaces &&
         !settings.is_latin1 && payload.size() >= kLeastBytes;
}

CsvColumnReader::CsvColumnReader(const CsvSettings& settings, const CsvFields& fields,
                                 std::string_view payload, engine::BundleBuilder& builder)
    : settings_(settings),
      fields_(fields),
      payload_(payload),
      builder_(builder),
      shapes_(fields.all().size()),
      index_(settings.dialect, fields.all().size()) {}

CsvColumnReader::Stretch CsvColumnReader::Read(const char* start) {
  constexpr size_t kWorthwhileRows = 8;
  constexpr size_t kMostRowsToLeave = 1024;
  const auto offset = static_cast<size_t>(start - payload_.data());
  const size_t end = payload_.size() - Cells::kMarginBytes;
  if (offset < Cells::kMarginBytes || offset >= end) return {0, start, 1};

  const size_t indexed = index_.Build(payload_.substr(offset, end - offset), wanted_rows_);
  size_t rows = indexed < kLeastCells ? 0 : RowsBeforeOneToSkip(indexed);
  const size_t rows_before = builder_.size();
  if (rows != 0) records_ = builder_.Append(rows);
  for (size_t place = 0; place < shapes_.size() && rows != 0; ++place) {
    if (fields_.all()[place].column == nullptr) continue;
    rows = StoreColumn(place, index_.Column(place, std::max(rows, kLeastCells)), rows);
  }
  while (builder_.size() != rows_before + rows) builder_.DropLast();

  const bool stopped_short = rows < indexed || rows < kWorthwhileRows;
  wanted_rows_ = std::clamp(2 * rows, 2 * kWorthwhileRows, CsvIndex::kWantedRows);
  rows_to_leave_ = rows >= kWorthwhileRows ? 1 : std::min(2 * rows_to_leave_, kMostRowsToLeave);
  return {rows, index_.RowStart(rows), stopped_short ? rows_to_leave_ : 0};
}

size_t CsvColumnReader::RowsBeforeOneToSkip(size_t rows) const {
  const char delimiter = settings_.dialect.delimiter;
  const char quote = settings_.dialect.quote.value_or(delimiter);
  // As a signed byte, the first of a byte order mark is below '#' too.
  const auto starts_plainly = [&](size_t row) {
    const char first = *index_.RowStart(row);
    return static_cast<int8_t>(first) > '#' && first != delimiter && first != quote;
  };
  for (size_t row = 0;; ++row) {
    while (row < rows && starts_plainly(row)) ++row;
    if (row == rows || MayBeSkipped({index_.RowStart(row), index_.RowStart(row + 1)})) return row;
  }
}

// Whether it might be blank or a comment, or has a byte order mark to drop.
bool CsvColumnReader::MayBeSkipped(std::string_view row) const {
  const CsvDialect& dialect = settings_.dialect;
  if (row.starts_with(kByteOrderMark) || (dialect.allow_comments && (row[0] == '#' || row[0] == ' ')))
    return true;
  for (const char c : row) {
    if (static_cast<unsigned char>(c) > ' ' && c != dialect.delimiter && c != dialect.quote) return false;
  }
  return true;
}

// `quickly(text, out)` stores a value that is not NULL, or returns false.
template <typename Quickly>
size_t CsvColumnReader::StoreCells(const CsvField& target, const Cells& cells, size_t rows, Quickly quickly) {
  // Stores to the records could alias whatever is not copied here.
  const Cells column = cells;
  const size_t stride = builder_.layout().stride, offset = target.field.offset,
               flag_offset = target.flag_offset;
  std::byte* record = records_;
  for (size_t row = 0; row < rows; ++row, record += stride) {
    const std::string_view text = column[row];
    record[flag_offset] = std::byte{0};
    if (!quickly(text, record + offset) && !fields_.Store(target, text, record, builder_.texts())) return row;
  }
  return rows;
}

// `convert(value, out)` stores one of `numbers_`, or returns false. `otherwise(row, record)` gets the rest.
template <typename Convert, typename Otherwise>
size_t CsvColumnReader::StoreNumbers(const CsvField& target, size_t rows, Convert convert,
                                     Otherwise otherwise) {
  const size_t stride = builder_.layout().stride, offset = target.field.offset,
               flag_offset = target.flag_offset;
  const CellNumbers::Outcome worst = target.field.nullable() ? CellNumbers::kEmpty : CellNumbers::kNumber;
  std::byte* record = records_;
  for (size_t row = 0; row < rows; ++row, record += stride) {
    const CellNumbers::Outcome outcome = numbers_.outcomes[row];
    const int64_t value = numbers_.values[row];
    record[flag_offset] = static_cast<std::byte>(outcome);
    if (outcome > worst || !convert(value, record + offset)) [[unlikely]] {
      if (!otherwise(row, record)) return row;
    }
  }
  return rows;
}

template <typename Int>
size_t CsvColumnReader::StoreIntegers(size_t place, const Cells& cells, size_t rows) {
  const CsvField& target = fields_.all()[place];
  const auto parse = [&] {
    return ParseIntegers(cells, shapes_[place], std::numeric_limits<Int>::max(), numbers_);
  };
  if (parse()) {
    const size_t stride = builder_.layout().stride;
    std::byte* const flags = records_ + target.flag_offset;
    std::byte* const values = records_ + target.field.offset;
#pragma GCC unroll 4
    for (size_t row = 0; row < rows; ++row) {
      const int64_t value = numbers_.values[row];
      flags[row * stride] = std::byte{0};
      engine::StoreUnaligned(values + row * stride, static_cast<Int>(value));
    }
    return rows;
  }
  const auto convert = [](int64_t value, std::byte* out) {
    engine::StoreUnaligned(out, static_cast<Int>(value));
    return true;
  };
  return StoreNumbers(target, rows, convert, [&](size_t row, std::byte* record) {
    if (shapes_[place].Widen(cells[row])) parse();
    return fields_.Store(target, cells[row], record, builder_.texts());
  });
}

template <typename Real>
size_t CsvColumnReader::StoreReals(const CsvField& target, const Cells& cells, size_t rows) {
  ParseFixedPoints(cells, numbers_);
  // The quotient of two exact numbers is rounded correctly. A float holds no power of ten above 10^10.
  const auto convert = [](int64_t bits, std::byte* out) {
    const FixedPoint number{bits};
    const Real divisor = kSignedPowersOfTen<Real>[number.negative()][static_cast<size_t>(number.places())];
    engine::StoreUnaligned(out, static_cast<Real>(number.digits()) / divisor);
    return std::is_same_v<Real, double> ||
           (number.digits() >> std::numeric_limits<float>::digits == 0 && number.places() <= 10);
  };
  return StoreNumbers(target, rows, convert, [&](size_t row, std::byte* record) {
    const std::string_view text = cells[row];
    const char* const start = text.data();
    const char* const end = start + text.size();
    record[target.flag_offset] = std::byte{0};
    return QuickReal<Real>(start, end, record + target.field.offset) == end ||
           fields_.Store(target, text, record, builder_.texts());
  });
}

size_t CsvColumnReader::StoreDecimals(const CsvField& target, const Cells& cells, size_t rows) {
  ParseFixedPoints(cells, numbers_);
  // By the number of places: what the digits are multiplied by, and what they must be less than.
  std::array<Int128, FixedPoint::kMostDigits + 1> factors{}, limits{};
  const Type type = target.field.type;
  for (int places = 0; places <= std::min<int>(type.scale, FixedPoint::kMostDigits); ++places) {
    factors[static_cast<size_t>(places)] = PowerOfTen(type.scale - places);
    limits[static_cast<size_t>(places)] = PowerOfTen(type.precision - type.scale + places);
  }
  const auto convert = [&](int64_t bits, std::byte* out) {
    const FixedPoint number{bits};
    const auto places = static_cast<size_t>(number.places());
    if (number.digits() >= limits[places]) return false;
    engine::StoreUnaligned(out, (number.negative() ? -number.digits() : number.digits()) * factors[places]);
    return true;
  };
  return StoreNumbers(target, rows, convert, [&](size_t row, std::byte* record) {
    return fields_.Store(target, cells[row], record, builder_.texts());
  });
}

size_t CsvColumnReader::StoreStrings(const CsvField& target, const Cells& cells, size_t rows) {
  const size_t literal_size = settings_.null_literal ? settings_.null_literal->size() : SIZE_MAX;
  const size_t least_size = fields_.check_utf8() ? SIZE_MAX : settings_.empty_string_is_null ? 1 : 0;
  return StoreCells(target, cells, rows,
                    [=, &texts = builder_.texts()](std::string_view text, std::byte* out) {
                      if (text.size() == literal_size || text.size() < least_size) return false;
                      QuickString(text, texts, out);
                      return true;
                    });
}

size_t CsvColumnReader::StoreColumn(size_t place, const Cells& cells, size_t rows) {
  const CsvField& target = fields_.all()[place];
  if (target.field.type.IsText()) return StoreStrings(target, cells, rows);
  switch (fields_.spelling_may_mislead() ? TypeId::kNull : target.field.type.id) {
    case TypeId::kTinyInt:
      return StoreIntegers<int8_t>(place, cells, rows);
    case TypeId::kSmallInt:
      return StoreIntegers<int16_t>(place, cells, rows);
    case TypeId::kInt:
      return StoreIntegers<int32_t>(place, cells, rows);
    case TypeId::kBigInt:
      return StoreIntegers<int64_t>(place, cells, rows);
    case TypeId::kFloat:
      return StoreReals<float>(target, cells, rows);
    case TypeId::kDouble:
      return StoreReals<double>(target, cells, rows);
    case TypeId::kDecimal:
      return StoreDecimals(target, cells, rows);
    case TypeId::kBoolean:
      return StoreCells(target, cells, rows, [](std::string_view text, std::byte* out) {
        const char* const start = text.data();
        return QuickBoolean(start, out) == start + text.size();
      });
    case TypeId::kDate:
      return StoreCells(target, cells, rows, [this](std::string_view text, std::byte* out) {
        int64_t days = 0;
        const char* const start = text.data();
        const char* const end = timestamps_.ReadDate(start, days);
        engine::StoreUnaligned(out, static_cast<int32_t>(days));
        return end == start + text.size();
      });
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return StoreCells(target, cells, rows, [this](std::string_view text, std::byte* out) {
        EventTime time = 0;
        const char* const start = text.data();
        const char* const end = timestamps_.Read(start, time);
        engine::StoreUnaligned(out, time);
        return end == start + text.size();
      });
    default:
      return StoreCells(target, cells, rows, [](std::string_view, std::byte*) { return false; });
  }
}

}  // namespace penstock::ingress
