#include "engine/expression/url.h"

#include <algorithm>
#include <charconv>

#include "engine/base/utf8.h"
#include "engine/base/value_text.h"

namespace penstock::engine {
namespace {

// Cuts `text` at the first `mark`, and returns what followed.
std::optional<std::string_view> CutAt(std::string_view& text, char mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view after = text.substr(at + 1);
  text = text.substr(0, at);
  return after;
}

// Nothing if the port is no number.
std::optional<std::string_view> HostOf(std::string_view address) {
  const size_t colon = address.find(':', address.starts_with('[') ? address.find(']') : 0);
  if (colon != std::string_view::npos &&
      address.find_first_not_of("0123456789", colon + 1) != std::string_view::npos)
    return std::nullopt;
  return address.substr(0, colon);
}

}  // namespace

std::optional<std::string_view> UrlPart(std::string_view url, std::string_view part) {
  static constexpr std::string_view kProtocols[] = {"http", "https", "ftp", "file", "mailto"};
  std::string_view scheme = Trimmed(url);
  const std::optional<std::string_view> after_scheme = CutAt(scheme, ':');
  const auto* protocol = std::ranges::find_if(
      kProtocols, [&](std::string_view known) { return EqualsIgnoringCase(known, scheme); });
  if (!after_scheme || protocol == std::end(kProtocols)) return std::nullopt;

  std::string_view file = *after_scheme;
  const std::optional<std::string_view> reference = CutAt(file, '#');
  std::optional<std::string_view> authority, user, host = "";
  if (file.starts_with("//")) {
    authority = file.substr(2, file.find_first_of("/?", 2) - 2);
    file.remove_prefix(authority->size() + 2);
    std::string_view before = *authority;
    const std::optional<std::string_view> address = CutAt(before, '@');
    if (address) user = before;
    host = HostOf(address.value_or(before));
    if (!host) return std::nullopt;
  }
  std::string_view path = file;
  const std::optional<std::string_view> query = CutAt(path, '?');

  if (part == "HOST") return host;
  if (part == "PATH") return path;
  if (part == "QUERY") return query;
  if (part == "REF") return reference;
  if (part == "PROTOCOL") return *protocol;
  if (part == "FILE") return file;
  if (part == "AUTHORITY") return authority;
  return part == "USERINFO" ? user : std::nullopt;
}

std::optional<std::string_view> QueryValue(std::string_view query, std::string_view key) {
  for (std::optional<std::string_view> rest = query; rest;) {
    std::string_view entry = *rest;
    rest = CutAt(entry, '&');
    if (entry.starts_with(key) && entry.substr(key.size()).starts_with('='))
      return entry.substr(key.size() + 1);
  }
  return std::nullopt;
}

std::string_view UrlEncoded(std::string& out, std::string_view text) {
  for (const char c : text) {
    const bool plain = ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '.' ||
                       c == '-' || c == '*' || c == '_';
    if (plain || c == ' ') {
      out += plain ? c : '+';
    } else {
      out += {'%', "0123456789ABCDEF"[c >> 4 & 15], "0123456789ABCDEF"[c & 15]};
    }
  }
  return out;
}

std::optional<std::string_view> UrlDecoded(std::string& out, std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      out += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
      return std::nullopt;
    out += static_cast<char>(byte);
    at += 2;
  }
  RepairUtf8(out);
  return out;
}

}  // namespace penstock::engine
