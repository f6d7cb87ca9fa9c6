#include "server/http/url.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "engine/base/error.h"

namespace penstock::http {
namespace {

template <typename Number>
bool ParseWhole(std::string_view text, Number& number, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size();
}

// Removes and returns what precedes the first `separator`, or everything if there is none.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const size_t end = std::min(text.find(separator), text.size());
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return taken;
}

// `plus` is what "+" stands for, which differs between a path and a query.
std::string PercentDecode(std::string_view text, char plus) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at] == '+' ? plus : text[at];
      continue;
    }
    uint8_t byte = 0;
    if (text.size() - at < 3 || !ParseWhole(text.substr(at + 1, 2), byte, 16))
      throw Error("in " + Quoted(text) + ", a % is not followed by two hexadecimal digits");
    decoded += static_cast<char>(byte);
    at += 2;
  }
  return decoded;
}

}  // namespace

Url Url::Parse(std::string_view text) {
  const bool uses_tls = text.starts_with("https://");
  std::string_view authority = text.substr(uses_tls || text.starts_with("http://") ? text.find("//") + 2 : 0);
  if (authority.ends_with('/')) authority.remove_suffix(1);
  try {
    return {Address::Parse(authority, uses_tls ? 443 : 80), uses_tls};
  } catch (const Error&) {
    throw Error(Quoted(text) + " is not the URL of a daemon",
                "write http://HOST:PORT, such as http://127.0.0.1:7460");
  }
}

std::string PercentEncode(std::string_view text) {
  constexpr std::string_view kHexDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || c == '-' || c == '_' || c == '.' || c == '~') {
      encoded += c;
    } else {
      encoded += {'%', kHexDigits[byte >> 4], kHexDigits[byte & 15]};
    }
  }
  return encoded;
}

Target Target::Parse(std::string_view text) {
  if (!text.starts_with('/')) throw Error("the request's target " + Quoted(text) + " does not start with /");
  Target target;
  std::string_view path = TakeUntil(text, '?').substr(1);
  while (!path.empty()) target.segments.push_back(PercentDecode(TakeUntil(path, '/'), '+'));
  while (!text.empty()) {
    std::string_view pair = TakeUntil(text, '&');
    if (pair.empty()) continue;
    std::string key = PercentDecode(TakeUntil(pair, '='), ' ');
    target.parameters.emplace_back(std::move(key), PercentDecode(pair, ' '));
  }
  return target;
}

}  // namespace penstock::http
