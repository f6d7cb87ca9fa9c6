#pragma once

#include <optional>
#include <string>

namespace penstock::server {

// The arguments of `penstock infer`.
struct InferOptions {
  std::string file;  // "-" is standard input.
  std::optional<std::string> table;
  std::optional<std::string> time_column;
  bool producers = false;
};

// A script that declares a table for the file, in which none of its rows is rejected or late. It reads the
// whole file, in bounded memory. Throws Error, naming the file and the cause, if there is no such table.
std::string InferScript(const InferOptions& options);

}  // namespace penstock::server
