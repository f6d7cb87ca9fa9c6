#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::ingress {

// The zmq.* settings. Keys are valid, and in Z85.
struct ZmqAccess {
  std::string secret_key;  // Empty if anyone may connect, in the clear.
  std::vector<std::string> allowed_keys;
  size_t most_connections = 4096;  // To the two sockets together.
};

// Whether only this machine can reach an endpoint that is bound there.
bool IsLocalZmq(std::string_view endpoint);
// Binding resolves no names, so this puts an address in place of the one that people write.
std::string BindableZmq(const std::string& endpoint);

}  // namespace penstock::ingress
