#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace penstock::ingress {

// The zmq.* settings. Keys are valid, and in Z85.
struct ZmqAccess {
  std::string secret_key;  // Empty if anyone may connect, in the clear.
  std::vector<std::string> allowed_keys;
  size_t most_connections = 4096;  // To the two sockets together.
};

}  // namespace penstock::ingress
