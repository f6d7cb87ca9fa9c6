#include "engine/base/address.h"

#include <arpa/inet.h>
#include <strings.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "engine/base/error.h"

namespace penstock {

Address Address::Parse(std::string_view text, std::optional<uint16_t> default_port) {
  const size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  uint16_t port = default_port.value_or(0);
  bool has_port = default_port.has_value();
  if (colon != std::string_view::npos) {
    const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), port);
    has_port = error == std::errc() && end == text.end();
  }
  const bool has_host = !host.empty() && std::all_of(host.begin(), host.end(), [&](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || (bracketed && (c == ':' || c == '%'));
  });
  if (!has_host || !has_port)
    throw Error(Quoted(text) + " is not an address", "write HOST:PORT, such as 127.0.0.1:7460");
  return {std::string(host), port};
}

std::string Address::ToString() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

bool Address::IsLoopback() const {
  in_addr four{};
  in6_addr six{};
  if (::inet_pton(AF_INET, host.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  if (::inet_pton(AF_INET6, host.c_str(), &six) != 1) return ::strcasecmp(host.c_str(), "localhost") == 0;
  return IN6_IS_ADDR_LOOPBACK(&six) != 0;
}

}  // namespace penstock
