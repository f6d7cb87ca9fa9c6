#include "ingress/formats/cell_numbers.h"

#include <immintrin.h>

#include <algorithm>

#include "engine/kernels/vectorised.h"

// A vector holds eight bytes of each of four cells, counted back from where the cells end. The digits
// of every number then lie in the same places, whatever its length.
namespace penstock::ingress {
namespace {

PENSTOCK_AVX2 inline __m256i EveryLane(int64_t value) { return _mm256_set1_epi64x(value); }

PENSTOCK_AVX2 inline __m256i Broadcast(const void* at) {
  return _mm256_broadcastq_epi64(_mm_loadl_epi64(static_cast<const __m128i*>(at)));
}

// Faster than the gather instruction on most CPUs.
PENSTOCK_AVX2 inline __m256i LoadLanes(const void* a, const void* b, const void* c, const void* d) {
  return _mm256_blend_epi32(_mm256_blend_epi32(Broadcast(a), Broadcast(b), 0x0c),
                            _mm256_blend_epi32(Broadcast(c), Broadcast(d), 0xc0), 0xf0);
}

PENSTOCK_AVX2 inline __m256i IsZero(__m256i lanes) {
  return _mm256_cmpeq_epi64(lanes, _mm256_setzero_si256());
}

// Not zero in the lanes with a byte that is more than 9.
PENSTOCK_AVX2 inline __m256i NonDigits(__m256i digits) {
  return _mm256_subs_epu8(digits, _mm256_set1_epi8(9));
}

PENSTOCK_AVX2 inline __m256i ValueOfEight(__m256i digits) {
  const __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x0100 + 10));
  const __m256i fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(0x10000 + 100));
  return _mm256_add_epi64(_mm256_mul_epu32(fours, EveryLane(10'000)), _mm256_srli_epi64(fours, 32));
}

PENSTOCK_AVX2 inline __m256i ValueOfSixteen(__m256i high, __m256i low) {
  return _mm256_add_epi64(_mm256_mul_epu32(ValueOfEight(high), EveryLane(100'000'000)), ValueOfEight(low));
}

// Four consecutive cells. A mask has every bit of a lane set, or none.
class FourCells {
 public:
  PENSTOCK_AVX2 FourCells(const Cells& cells, size_t row)
      : base_(cells.base), bounds_(cells.bounds + row * cells.step), step_(cells.step) {
    const __m256i bounds = LoadLanes(bounds_, bounds_ + step_, bounds_ + 2 * step_, bounds_ + 3 * step_);
    const __m256i span = _mm256_srli_epi64(_mm256_sub_epi64(bounds, _mm256_slli_epi64(bounds, 32)), 32);
    length_ = _mm256_sub_epi64(span, EveryLane(1));
    is_empty_ = IsZero(length_);
  }

  PENSTOCK_AVX2 __m256i length() const { return length_; }

  // Drops a leading sign from the length, and returns the mask of the negative cells.
  PENSTOCK_AVX2 __m256i TakeSign() {
    const __m256i first =
        _mm256_and_si256(LoadLanes(Begin(0), Begin(1), Begin(2), Begin(3)), EveryLane(0xff));
    const __m256i minus = _mm256_cmpeq_epi64(first, EveryLane('-'));
    length_ = _mm256_add_epi64(length_, _mm256_or_si256(minus, _mm256_cmpeq_epi64(first, EveryLane('+'))));
    return minus;
  }

  // The eight bytes that end `word` words before each cell does, with a digit as its value, and with 0
  // for whatever comes before the cell.
  PENSTOCK_AVX2 __m256i Digits(int word) const {
    const int back = 8 * (word + 1);
    const __m256i text = LoadLanes(End(0) - back, End(1) - back, End(2) - back, End(3) - back);
    const __m256i bits_before = _mm256_subs_epu16(EveryLane(8 * back), _mm256_slli_epi64(length_, 3));
    return _mm256_and_si256(_mm256_xor_si256(text, _mm256_set1_epi8('0')),
                            _mm256_sllv_epi64(EveryLane(-1), bits_before));
  }

  // A cell is a number if `faults` is zero and it has from 1 to `most_digits` digits. Returns the outcomes.
  PENSTOCK_AVX2 __m256i Store(__m256i values, __m256i faults, __m256i digits, int most_digits,
                              CellNumbers& numbers, size_t row) const {
    const __m256i wrong_length =
        _mm256_or_si256(IsZero(digits), _mm256_cmpgt_epi64(digits, EveryLane(most_digits)));
    const __m256i is_number = IsZero(_mm256_or_si256(faults, wrong_length));
    static_assert(CellNumbers::kEmpty == CellNumbers::kOther - 1 && CellNumbers::kNumber == 0);
    const __m256i outcomes =
        _mm256_add_epi64(_mm256_andnot_si256(is_number, EveryLane(CellNumbers::kOther)), is_empty_);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(&numbers.values[row]), values);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(&numbers.outcomes[row]), outcomes);
    return outcomes;
  }

 private:
  const char* Begin(size_t lane) const { return base_ + bounds_[lane * step_] + 1; }
  const char* End(size_t lane) const { return base_ + bounds_[lane * step_ + 1]; }

  const char* base_;
  const uint32_t* bounds_;
  size_t step_;
  __m256i length_;
  __m256i is_empty_;
};

// Here and below, the last four cells may overlap those before.
template <size_t kWords, bool kHasSign>
PENSTOCK_AVX2 bool ParseIntegersOfShape(const Cells cells, int64_t greatest, CellNumbers& numbers) {
  __m256i outcomes = _mm256_setzero_si256();
  for (size_t next = 0; next < cells.rows; next += kLeastCells) {
    const size_t row = std::min(next, cells.rows - kLeastCells);
    FourCells four(cells, row);
    const __m256i minus = kHasSign ? four.TakeSign() : _mm256_setzero_si256();
    const __m256i low = four.Digits(0);
    __m256i largest_bytes = low;
    __m256i values;
    if constexpr (kWords == 1) {
      values = ValueOfEight(low);
    } else {
      const __m256i middle = four.Digits(1);
      largest_bytes = _mm256_max_epu8(largest_bytes, middle);
      values = ValueOfSixteen(middle, low);
    }
    if constexpr (kWords == 3) {
      const __m256i high = four.Digits(2);
      largest_bytes = _mm256_max_epu8(largest_bytes, high);
      // A factor has 32 bits at most, so 10^16 is applied as 10^6, 5^10 and 2^10.
      const __m256i millions = _mm256_mul_epu32(ValueOfEight(high), EveryLane(1'000'000));
      values =
          _mm256_add_epi64(values, _mm256_slli_epi64(_mm256_mul_epu32(millions, EveryLane(9'765'625)), 10));
    }
    const __m256i too_great =
        _mm256_srli_epi64(_mm256_or_si256(values, _mm256_sub_epi64(EveryLane(greatest), values)), 63);
    if constexpr (kHasSign) values = _mm256_sub_epi64(_mm256_xor_si256(values, minus), minus);
    outcomes |= four.Store(values, _mm256_or_si256(NonDigits(largest_bytes), too_great), four.length(),
                           std::min<int>(8 * kWords, 19), numbers, row);
  }
  return _mm256_testz_si256(outcomes, outcomes) != 0;
}

// The top bit of each byte that is a point.
PENSTOCK_AVX2 inline __m256i PointsIn(__m256i digits) {
  return _mm256_and_si256(_mm256_cmpeq_epi8(digits, _mm256_set1_epi8('.' ^ '0')), _mm256_set1_epi8(-128));
}

// The bytes up to the first of `points`, and that one. None if there is none.
PENSTOCK_AVX2 inline __m256i ThroughFirst(__m256i points) {
  return _mm256_andnot_si256(IsZero(points),
                             _mm256_xor_si256(points, _mm256_sub_epi64(points, EveryLane(1))));
}

PENSTOCK_AVX2 void ParseFixedPointsOnAvx2(const Cells cells, CellNumbers& numbers) {
  for (size_t next = 0; next < cells.rows; next += kLeastCells) {
    const size_t row = std::min(next, cells.rows - kLeastCells);
    FourCells four(cells, row);
    const __m256i minus = four.TakeSign();
    __m256i low = four.Digits(0), high = four.Digits(1);

    // What comes before a point moves up and covers it. A second point stays, and is no digit.
    const __m256i low_points = PointsIn(low), high_points = PointsIn(high);
    const __m256i low_moves = ThroughFirst(low_points);
    const __m256i high_moves =
        _mm256_or_si256(ThroughFirst(high_points), _mm256_xor_si256(IsZero(low_points), EveryLane(-1)));
    low = _mm256_blendv_epi8(low, _mm256_or_si256(_mm256_slli_epi64(low, 8), _mm256_srli_epi64(high, 56)),
                             low_moves);
    high = _mm256_blendv_epi8(high, _mm256_slli_epi64(high, 8), high_moves);

    const __m256i has_point = _mm256_xor_si256(IsZero(high_moves), EveryLane(-1));
    const __m256i unmoved = _mm256_add_epi8(_mm256_add_epi8(low_moves, high_moves), _mm256_set1_epi8(2));
    const __m256i places = _mm256_and_si256(_mm256_sad_epu8(unmoved, _mm256_setzero_si256()), has_point);
    const __m256i marks =
        _mm256_or_si256(_mm256_slli_epi64(places, FixedPoint::kPlacesShift), _mm256_slli_epi64(minus, 63));
    four.Store(_mm256_or_si256(ValueOfSixteen(high, low), marks), NonDigits(_mm256_max_epu8(low, high)),
               _mm256_add_epi64(four.length(), has_point), FixedPoint::kMostDigits, numbers, row);
  }
}

}  // namespace

bool IntegerShape::Widen(std::string_view text) {
  const bool is_signed = text.starts_with('-') || text.starts_with('+');
  const size_t needed = std::min((text.size() + (is_signed ? 6 : 7)) / 8, kMostWords);
  if (needed <= words && (has_sign || !is_signed)) return false;
  *this = {std::max(words, needed), has_sign || is_signed};
  return true;
}

bool ParseIntegers(const Cells& cells, IntegerShape shape, int64_t greatest, CellNumbers& numbers) {
  static constexpr bool (*kParsers[IntegerShape::kMostWords][2])(Cells, int64_t, CellNumbers&) = {
      {ParseIntegersOfShape<1, false>, ParseIntegersOfShape<1, true>},
      {ParseIntegersOfShape<2, false>, ParseIntegersOfShape<2, true>},
      {ParseIntegersOfShape<3, false>, ParseIntegersOfShape<3, true>}};
  return kParsers[shape.words - 1][shape.has_sign ? 1 : 0](cells, greatest, numbers);
}

void ParseFixedPoints(const Cells& cells, CellNumbers& numbers) { ParseFixedPointsOnAvx2(cells, numbers); }

}  // namespace penstock::ingress
