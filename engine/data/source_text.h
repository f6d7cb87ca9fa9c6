#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace penstock::engine {

// The text that some rows were decoded from, kept until jobs have been through them, so that one which turns
// out late or cannot be computed is shown as it came. Thread-safe.
class SourceText {
 public:
  // Gives the row at the start of some text, in UTF-8.
  using ReadRow = std::function<std::string(std::string_view)>;

  // `owner` keeps `bytes` alive. With no `read_row`, a row is a line, which only LF ends. With one, so does
  // a lone CR.
  SourceText(std::string_view bytes, std::shared_ptr<const void> owner, ReadRow read_row = {})
      : bytes_(bytes), owner_(std::move(owner)), read_row_(std::move(read_row)) {}

  // The row that starts on that line, from 1, perhaps with its line end. The first call reads all the text.
  std::string RowAt(uint64_t line) const;

 private:
  static constexpr size_t kBlockBytes = 256;

  size_t CountLineEnds(size_t begin, size_t end) const;

  const std::string_view bytes_;
  const std::shared_ptr<const void> owner_;
  const ReadRow read_row_;
  mutable std::once_flag indexed_;
  mutable std::vector<uint32_t> line_ends_through_;  // By block.
};

}  // namespace penstock::engine
