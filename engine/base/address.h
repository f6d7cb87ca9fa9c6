#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace penstock {

// A host and a port, as people write them. Nothing here looks a name up.
struct Address {
  std::string host;  // An IPv6 address has no brackets.
  uint16_t port = 0;

  // "HOST:PORT" or "[IPV6]:PORT". The port may be left out if there is a default. Throws Error.
  static Address Parse(std::string_view text, std::optional<uint16_t> default_port = std::nullopt);
  std::string ToString() const;
  // By its spelling alone, so of all names only "localhost" is.
  bool IsLoopback() const;
};

}  // namespace penstock
