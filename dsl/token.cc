#include "dsl/token.h"

#include "dsl/utf8.h"

namespace penstock::dsl {

std::string Excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 40;
  size_t end = 0;
  while (end < text.size() && end < kMaxBytes && static_cast<unsigned char>(text[end]) >= ' ') {
    end += DecodeUtf8(text.substr(end)).bytes;
  }
  return std::string(text.substr(0, end)) + (end < text.size() ? "..." : "");
}

}  // namespace penstock::dsl
