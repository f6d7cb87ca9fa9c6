#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace penstock::ingress {

// The text of one column in a few hundred rows. It owns nothing.
struct Cells {
  static constexpr size_t kMostRows = 320;
  // This many bytes before and after each cell may be read.
  static constexpr size_t kMarginBytes = 32;

  const char* base;
  // For each row, `step` apart: the offsets from `base` of the byte before the cell and the one after.
  const uint32_t* bounds;
  size_t step;
  size_t rows;

  std::string_view operator[](size_t row) const {
    const uint32_t* bound = bounds + row * step;
    return {base + bound[0] + 1, bound[1] - bound[0] - 1};
  }
};

}  // namespace penstock::ingress
