#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/address.h"

// Addresses and request targets. Pure functions; malformed text throws Error.
namespace penstock::http {

struct Url {
  // "http://HOST:PORT/" or the same with https, of which all but the host may be left out.
  static Url Parse(std::string_view text);
  std::string ToString() const { return (uses_tls ? "https://" : "http://") + address.ToString(); }

  Address address;
  bool uses_tls = false;
};

// The fields of a request's header that say who may be sending it.
struct Credentials {
  std::optional<std::string> host;
  std::optional<std::string> origin;
  std::optional<std::string> authorization;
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
