#include "engine/data/source_text.h"

#include <algorithm>

#include "engine/kernels/vectorised.h"

namespace penstock::engine {

// The last byte of all is left out, since no row starts after it.
size_t SourceText::CountLineEnds(size_t begin, size_t end) const {
  return Vectorised([text = bytes_.data(), begin, end = std::min(end, bytes_.size() - 1),
                     other_end = read_row_ ? '\r' : '\n'] {
    uint16_t count = 0;
    for (size_t at = begin; at < end; ++at)
      count += static_cast<uint8_t>(text[at] == '\n') |
               (static_cast<uint8_t>(text[at] == other_end) & static_cast<uint8_t>(text[at + 1] != '\n'));
    return count;
  });
}

std::string SourceText::RowAt(uint64_t line) const {
  std::call_once(indexed_, [this] {
    std::vector<uint32_t> index;
    uint32_t ends = 0;
    for (size_t at = 0; at < bytes_.size(); at += kBlockBytes)
      index.push_back(ends += static_cast<uint32_t>(CountLineEnds(at, at + kBlockBytes)));
    line_ends_through_ = std::move(index);
  });
  const auto block = std::ranges::lower_bound(line_ends_through_, line - 1);
  if (block == line_ends_through_.end()) return {};
  size_t at = static_cast<size_t>(block - line_ends_through_.begin()) * kBlockBytes;
  for (uint64_t ends = at == 0 ? 0 : block[-1]; ends < line - 1; ++at)
    ends += bytes_[at] == '\n' || bytes_[at] == '\r' ? CountLineEnds(at, at + 1) : 0;
  const std::string_view rest = bytes_.substr(at);
  return read_row_ ? read_row_(rest) : std::string(rest.substr(0, rest.find('\n')));
}

}  // namespace penstock::engine
