#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Addresses and request targets. Pure functions; malformed text throws Error.
namespace penstock::http {

struct Address {
  std::string host;  // An IPv6 address has no brackets.
  uint16_t port = 0;

  // "HOST:PORT" or "[IPV6]:PORT". The port may be left out if there is a default.
  static Address Parse(std::string_view text, std::optional<uint16_t> default_port = std::nullopt);
  // The same after "http://", which may be left out, and before an optional "/".
  static Address FromUrl(std::string_view url);
  std::string ToString() const;
};

// For one segment of a path, or one key or value of a query.
std::string PercentEncode(std::string_view text);

// A request's target, decoded.
struct Target {
  std::vector<std::string> segments;  // "/v1/sql" has "v1" and "sql".
  std::vector<std::pair<std::string, std::string>> parameters;

  static Target Parse(std::string_view text);
};

}  // namespace penstock::http
