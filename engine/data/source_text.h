#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

namespace penstock::engine {

// The text that some rows were decoded from, kept until jobs have been through them, so that one which turns
// out late or cannot be computed is shown as it came. Thread-safe.
class SourceText {
 public:
  // The length of the row at the start of some text.
  using RowLength = std::function<size_t(std::string_view)>;

  // `owner` keeps `bytes` alive. With no `row_length`, a row is a line, which only LF ends. With one, so does
  // a lone CR.
  SourceText(std::string_view bytes, std::shared_ptr<const void> owner, RowLength row_length = {})
      : bytes_(bytes), owner_(std::move(owner)), row_length_(std::move(row_length)) {}

  // The row that starts on that line, from 1, perhaps with its line end. The first call reads all the text.
  std::string_view RowAt(uint64_t line) const;

 private:
  static constexpr size_t kBlockBytes = 256;

  size_t CountLineEnds(size_t begin, size_t end) const;

  const std::string_view bytes_;
  const std::shared_ptr<const void> owner_;
  const RowLength row_length_;
  mutable std::once_flag indexed_;
  mutable std::vector<uint32_t> line_ends_through_;  // By block.
};

}  // namespace penstock::engine
