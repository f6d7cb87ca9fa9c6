#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ingress/formats/cells.h"

// Parsers for a column of numbers in their usual spelling, four cells at a time. Call them only where
// engine::thread_simd allows AVX2, and with at least kLeastCells.
namespace penstock::ingress {

inline constexpr size_t kLeastCells = 4;

struct CellNumbers {
  // The first two are also a field's null flag.
  // NOLINTNEXTLINE(performance-enum-size): it is written as a lane of a vector.
  enum Outcome : int64_t { kNumber = 0, kEmpty = 1, kOther = 2 };

  alignas(32) std::array<int64_t, Cells::kMostRows> values;  // 0 for an empty cell.
  alignas(32) std::array<Outcome, Cells::kMostRows> outcomes;
};

// The integers that a parser is ready for. Each word, and the sign, takes time.
struct IntegerShape {
  static constexpr size_t kMostWords = 3;

  // False if it is no readier for `text` than it was.
  bool Widen(std::string_view text);

  size_t words = 1;  // Of eight digits.
  bool has_sign = false;
};

// Up to 19 digits, as far as `shape` allows, and no further from 0 than `greatest`.
// Returns whether every cell is such a number.
bool ParseIntegers(const Cells& cells, IntegerShape shape, int64_t greatest, CellNumbers& numbers);

// A number such as -12.50, as ParseFixedPoints leaves it among the values.
struct FixedPoint {
  static constexpr int kMostDigits = 15;  // So that a double holds them exactly.
  static constexpr int kPlacesShift = 56;

  int64_t digits() const { return bits & ((int64_t{1} << kPlacesShift) - 1); }
  int places() const { return static_cast<int>(bits >> kPlacesShift) & kMostDigits; }
  bool negative() const { return bits < 0; }

  int64_t bits;
};

// Perhaps a sign, then up to FixedPoint::kMostDigits digits with perhaps a point among them.
void ParseFixedPoints(const Cells& cells, CellNumbers& numbers);

}  // namespace penstock::ingress
