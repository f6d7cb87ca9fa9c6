#include "dsl/spelling.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "dsl/utf8.h"

namespace penstock::dsl {
namespace {

// Comparing is quadratic, and nobody types a name this long.
constexpr size_t kMaxWordLength = 256;
constexpr size_t kMaxEdits = 4;

std::u32string Fold(std::string_view text) {
  std::u32string folded;
  while (!text.empty() && folded.size() <= kMaxWordLength) {
    const CodePoint next = DecodeUtf8(text);
    folded += next.value < 0x80 ? static_cast<char32_t>(ToUpperAscii(text.front())) : next.value;
    text.remove_prefix(next.bytes);
  }
  return folded;
}

// The optimal string alignment distance, keeping the last three rows of its table.
size_t EditDistance(const std::u32string& a, const std::u32string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::vector<size_t> above(row.size());
  std::vector<size_t> two_above(row.size());
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> Nearest(std::string_view word, std::span<const std::string> candidates) {
  const std::u32string folded = Fold(word);
  if (folded.size() > kMaxWordLength) return std::nullopt;

  std::optional<std::string> nearest;
  size_t fewest_edits = kMaxEdits + 1;
  for (const std::string& candidate : candidates) {
    const std::u32string other = Fold(candidate);
    const size_t edits = EditDistance(folded, other);
    if (edits < fewest_edits && edits <= std::max(folded.size(), other.size()) / 3) {
      nearest = candidate;
      fewest_edits = edits;
    }
  }
  return nearest;
}

}  // namespace penstock::dsl
