#include "ingress/formats/csv_index.h"

#include <immintrin.h>

#include <algorithm>
#include <bit>

#include "engine/kernels/vectorised.h"

namespace penstock::ingress {
namespace {

// 64 bytes. In a mask of them, the lowest bit is the first.
struct TextBlock {
  __m256i low;
  __m256i high;
};

PENSTOCK_AVX2 inline uint64_t MaskOf(const TextBlock& block, __m256i byte) {
  const auto low = static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(block.low, byte)));
  const auto high = static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(block.high, byte)));
  return uint64_t{high} << 32 | low;
}

PENSTOCK_AVX2 inline __m256i MatchEither(const TextBlock& block, __m256i byte) {
  return _mm256_or_si256(_mm256_cmpeq_epi8(block.low, byte), _mm256_cmpeq_epi8(block.high, byte));
}

// Each bit is the parity of those up to it.
inline uint64_t RunningParity(uint64_t bits) {
#pragma GCC unroll 6
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Writes four at a time, whether there are that many or not: a branch for each would be mispredicted.
PENSTOCK_AVX2 inline void WriteFourOffsets(uint64_t& bits, uint32_t offset, uint32_t* out) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i, bits = _blsr_u64(bits)) {
    auto position = offset + static_cast<uint32_t>(_tzcnt_u64(bits));
    asm("" : "+r"(position));  // Or the compiler gathers the four into a vector, which is slower.
    out[i] = position;
  }
}

PENSTOCK_AVX2 inline uint32_t* WriteOffsets(uint64_t bits, uint32_t offset, uint32_t* out) {
  uint32_t* const end = out + std::popcount(bits);
  WriteFourOffsets(bits, offset, out);
  WriteFourOffsets(bits, offset, out + 4);
  for (out += 8; out < end; out += 4) WriteFourOffsets(bits, offset, out);
  return end;
}

struct SeparatorScan {
  size_t separators = 0;
  size_t lines = 0;
  bool has_quotes = false;
  bool has_returns = false;
};

// Writes the offsets, from 1, of the delimiters and line feeds before the first irregular byte.
PENSTOCK_AVX2 SeparatorScan ScanSeparators(const CsvDialect& dialect, std::string_view text,
                                           size_t wanted_lines, uint32_t* const first,
                                           size_t wanted_separators) {
  const __m256i delimiter = _mm256_set1_epi8(dialect.delimiter);
  const __m256i line_feed = _mm256_set1_epi8('\n');
  const __m256i carriage_return = _mm256_set1_epi8('\r');
  const __m256i quote = _mm256_set1_epi8(dialect.quote.value_or('\r'));
  const __m256i escape = _mm256_set1_epi8(dialect.escape.value_or('\r'));
  const uint32_t* const enough = first + wanted_separators;
  uint32_t* out = first;
  size_t lines = 0;
  uint64_t all_quotes = 0, all_returns = 0;
  // What the last byte of the block before was, in the lowest bit.
  uint64_t was_separator = 1, was_quoted = 0, was_closing = 0, was_return = 0;

  for (size_t at = 0; at + sizeof(TextBlock) <= text.size() && lines < wanted_lines && out < enough;
       at += sizeof(TextBlock)) {
    const auto* vectors = reinterpret_cast<const __m256i*>(text.data() + at);
    const TextBlock block{_mm256_loadu_si256(vectors), _mm256_loadu_si256(vectors + 1)};
    uint64_t feeds = MaskOf(block, line_feed);
    uint64_t separators = feeds | MaskOf(block, delimiter);
    const __m256i others =
        _mm256_or_si256(MatchEither(block, carriage_return),
                        _mm256_or_si256(MatchEither(block, quote), MatchEither(block, escape)));

    if ((static_cast<uint32_t>(_mm256_movemask_epi8(others)) | was_quoted | was_closing | was_return) != 0)
        [[unlikely]] {
      const uint64_t returns = MaskOf(block, carriage_return);
      const uint64_t quotes = MaskOf(block, quote) & ~returns;
      const uint64_t quoted = RunningParity(quotes) ^ -was_quoted;  // With the opening quote only.
      const uint64_t closing = quotes & ~quoted;
      separators &= ~quoted;
      const uint64_t irregular = (quotes & quoted & ~(separators << 1 | was_separator)) |
                                 ((closing << 1 | was_closing) & ~(separators | returns)) |
                                 ((feeds | returns) & quoted) | ((returns << 1 | was_return) & ~feeds) |
                                 (MaskOf(block, escape) & ~returns);
      all_quotes |= quotes;
      all_returns |= returns;
      was_quoted = quoted >> 63;
      was_closing = closing >> 63;
      was_return = returns >> 63;
      if (irregular != 0) {
        separators &= (irregular - 1) & ~irregular;
        feeds &= separators;
        wanted_lines = 0;
      }
    }
    was_separator = separators >> 63;
    lines += static_cast<size_t>(std::popcount(feeds));
    out = WriteOffsets(separators, static_cast<uint32_t>(at + 1), out);
  }
  return {static_cast<size_t>(out - first), lines, all_quotes != 0, all_returns != 0};
}

}  // namespace

size_t CsvIndex::Build(std::string_view text, size_t wanted_rows) {
  // Rows that are any longer gain nothing from being taken together.
  constexpr size_t kMostBytes = size_t{128} << 10;
  static_assert(sizeof(TextBlock) == kBlockBytes);
  base_ = text.data() - 1;
  separators_[0] = 0;
  const SeparatorScan scan =
      ScanSeparators(dialect_, text.substr(0, kMostBytes), wanted_rows, &separators_[1], kMostSeparators);
  has_quotes_ = scan.has_quotes;
  has_returns_ = scan.has_returns;

  // If there is a line feed wherever a row should end, and no more than that, the rest are delimiters.
  const auto ends_line = [&](size_t separator) { return base_[separators_[separator]] == '\n'; };
  if (scan.lines == scan.separators / fields_) {
    size_t rows = 0;
    while (rows < scan.lines && ends_line((rows + 1) * fields_)) ++rows;
    if (rows == scan.lines) return rows;
  }
  size_t rows = 0;
  for (size_t separator = 1; separator <= scan.separators; ++separator) {
    const bool should_end_line = separator == (rows + 1) * fields_;
    if (ends_line(separator) != should_end_line) break;
    if (should_end_line) ++rows;
  }
  return rows;
}

Cells CsvIndex::Column(size_t field, size_t rows) {
  const uint32_t* bound = &separators_[field];
  const bool may_end_with_return = has_returns_ && field + 1 == fields_;
  if (!has_quotes_ && !may_end_with_return) return {base_, bound, fields_, rows};
  const char* const base = base_;
  const int quote = has_quotes_ ? *dialect_.quote : INT32_MAX;
  const size_t step = fields_;
  for (size_t row = 0; row < rows; ++row, bound += step) {
    const uint32_t before = bound[0], after = bound[1];
    const uint32_t quotes = base[before + 1] == quote ? 1 : 0;
    narrowed_[2 * row] = before + quotes;
    narrowed_[2 * row + 1] = after - quotes - (base[after - 1] == '\r' ? 1 : 0);
  }
  return {base_, narrowed_.data(), 2, rows};
}

}  // namespace penstock::ingress
