#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "server/state/catalog.h"

namespace penstock::server {

// sys.late_rows and sys.rejected_rows, which every script can read and none can change. Thread-safe.
class SystemTables {
 public:
  explicit SystemTables(engine::Engine& engine) : engine_(engine) {}

  static std::vector<std::string> Names();
  // Empty if it is none of them. The caller needs the stack that parsing does.
  Catalog::Entry Find(const std::string& name);

 private:
  engine::Engine& engine_;
  std::once_flag defined_;  // Few scripts read them, and it takes the parser a moment.
  Catalog catalog_;
};

}  // namespace penstock::server
