#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/options.h"
#include "ingress/transports/zmq_access.h"

namespace penstock::server {

// Who may use a daemon. See docs/reliability.md.
struct Access {
  std::string token;  // For HTTP and RDMA. Empty for none.
  // Both or neither.
  std::optional<std::filesystem::path> certificate;
  std::optional<std::filesystem::path> key;
  std::vector<std::string> hosts;  // Further names by which HTTP is reached.
  ingress::ZmqAccess zmq;
  bool insecure = false;
};

// It reads the files of secrets too. No error shows one.
Access ReadAccess(Options& options);

// Each is the file's one line. They throw Error if it cannot be read, or holds no such thing.
std::string ReadTokenFile(const std::filesystem::path& path);
std::string ReadSecretKeyFile(const std::filesystem::path& path);
// Throws Error, naming `source`, unless it is long enough and fit for an HTTP header.
void CheckToken(const std::string& token, const std::string& source);

}  // namespace penstock::server
