#include "ingress/transports/zmq_access.h"

#include "engine/base/address.h"

namespace penstock::ingress {

bool IsLocalZmq(std::string_view endpoint) {
  constexpr std::string_view kTcp = "tcp://";
  if (endpoint.starts_with("ipc://") || endpoint.find("://") == std::string_view::npos) return true;
  std::string_view host = endpoint.substr(kTcp.size());
  host = host.substr(0, host.rfind(':'));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return endpoint.starts_with(kTcp) && (host == "lo" || Address{std::string(host)}.IsLoopback());
}

std::string BindableZmq(const std::string& endpoint) {
  constexpr std::string_view kLocalhost = "tcp://localhost:";
  return endpoint.starts_with(kLocalhost) ? "tcp://127.0.0.1:" + endpoint.substr(kLocalhost.size())
                                          : endpoint;
}

}  // namespace penstock::ingress
