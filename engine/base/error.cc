#include "engine/base/error.h"

#include <cstdio>
#include <cstdlib>

#include "engine/base/utf8.h"

namespace penstock {

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error("the system is out of memory");
  } catch (const std::exception& error) {
    return Error(error.what());
  }
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMostBytes = 120;
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string quoted = "\"";
  size_t at = 0;
  while (at < text.size() && at < kMostBytes) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const size_t length = Utf8SequenceLength(text.substr(at));
    if (length == 0 || byte < 0x20 || byte == 0x7f) {
      quoted += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 15]};
      ++at;
    } else {
      quoted += text.substr(at, length);
      at += length;
    }
  }
  return quoted + (at < text.size() ? "...\"" : "\"");
}

void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "penstock: this is a bug: %s is false at %s:%d\n", condition, file, line);
  std::abort();
}

}  // namespace penstock
