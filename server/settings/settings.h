#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/address.h"
#include "engine/base/options.h"
#include "engine/runtime/engine.h"
#include "ingress/transports/rdma/config.h"
#include "memory/pool.h"
#include "server/settings/access.h"
#include "server/store/data_folder.h"

namespace penstock::server {

// Everything that a configuration file, --set and the daemon's flags can say. See docs/operating.md.
struct Settings {
  engine::EngineConfig engine;
  bool places_work = true;
  memory::PoolConfig memory;
  memory::GovernorConfig governor;  // With no bandwidth limit if that is to be measured.

  // These matter only to the daemon.
  StoreConfig store = {"penstock-data"};
  std::filesystem::path files_root;
  Address http = {"127.0.0.1", 7460};
  std::string zmq = "tcp://127.0.0.1:7461";
  std::string zmq_pull = "tcp://127.0.0.1:7462";
  ingress::RdmaConfig rdma;
  Access access;
};

// Reads the TOML `file`, if any, and then `assignments`, each KEY=VALUE, of which a later one beats an
// earlier. Throws Error for the first mistake, naming its line if it is in the file.
Settings LoadSettings(const std::optional<std::filesystem::path>& file,
                      const std::vector<std::string>& assignments);

std::vector<std::string> SettingNames();

// The flags of those that other machines could reach with no credentials.
std::vector<std::string> UnguardedEndpoints(const Settings& settings);
// Throws Error if there is one, unless endpoints.insecure allows it.
void CheckGuarded(const Settings& settings);

}  // namespace penstock::server
