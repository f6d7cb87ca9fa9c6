#pragma once

#include <optional>
#include <string>

#include "server/http/client.h"

namespace penstock::server {

// The arguments of `penstock send`.
struct SendOptions {
  std::string to;  // tcp://, rdma:// or http://, then HOST:PORT.
  std::string table;
  std::string producer;  // If empty, a name that no other `send` has.
  std::optional<double> rows_per_second;
  bool flush = false;
  bool resume = false;        // Skips what the daemon has taken from `producer`, which is then not empty.
  std::string file;           // "-" is standard input.
  http::ClientAccess access;  // Its token serves RDMA too.
  std::string server_key;
  std::string secret_key;
};

// Streams the file to the table. Prints the counts on standard output, and rejected rows and errors
// on standard error; throws nothing. Returns the exit status: 0 if every row was accepted and
// acknowledged, 2 for an address or a rate that makes no sense, and otherwise 1.
// SIGINT and SIGTERM end it early, so call it before any thread starts.
int Send(const SendOptions& options);

}  // namespace penstock::server
