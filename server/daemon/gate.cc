#include "server/daemon/gate.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "engine/base/value_text.h"
#include "ingress/protocol/token.h"

namespace penstock::server {
namespace {

std::optional<Address> AddressOfHostField(const std::string& field) {
  try {
    return Address::Parse(field, 0);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Gate::Gate(const Settings& settings) : hosts_(settings.access.hosts), token_(settings.access.token) {
  hosts_.push_back(settings.http.host);
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (!settings.http.IsLoopback() && ::gethostname(name.data(), name.size() - 1) == 0)
    hosts_.emplace_back(name.data());
}

void Gate::CheckSite(const http::Exchange& exchange) const {
  const auto& [host, origin, authorization] = exchange.credentials();
  // The port is left alone, since tunnels and containers change it.
  const std::optional<Address> address = host ? AddressOfHostField(*host) : std::nullopt;
  const auto is_named = [&](const std::string& name) { return EqualsIgnoringCase(name, address->host); };
  if (host &&
      !(address && (address->IsLoopback() || std::ranges::any_of(hosts_, is_named) ||
                    is_named(exchange.LocalHost()) || exchange.LocalHost() == "::ffff:" + address->host))) {
    throw http::Refusal(403, Error("the Host " + Quoted(*host) + " is not a name of this daemon",
                                   "add it to the setting http.hosts if it is"));
  }
  if (origin && !(host && (EqualsIgnoringCase(*origin, "http://" + *host) ||
                           EqualsIgnoringCase(*origin, "https://" + *host))))
    throw http::Refusal(403, Error("a request from the Origin " + Quoted(*origin) + " is not served"));
}

bool Gate::HasToken(const http::Exchange& exchange) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string given = exchange.credentials().authorization.value_or("");
  return token_.empty() ||
         (EqualsIgnoringCase(given.substr(0, kScheme.size()), kScheme) &&
          protocol::IsDigestOf(protocol::TokenDigest(Trimmed(std::string_view(given).substr(kScheme.size()))),
                               token_));
}

void Gate::CheckToken(const http::Exchange& exchange) const {
  if (HasToken(exchange)) return;
  throw http::Refusal(
      401, Error(exchange.credentials().authorization ? "the token is wrong" : "the daemon asks for a token",
                 "give penstock --token-file or PENSTOCK_TOKEN, or send \"Authorization: Bearer TOKEN\""));
}

}  // namespace penstock::server
