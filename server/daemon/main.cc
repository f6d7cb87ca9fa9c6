#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>

#include "ingress/transports/endpoints.h"
#include "server/daemon/api.h"
#include "server/daemon/log.h"
#include "server/daemon/notify.h"
#include "server/http/server.h"
#include "server/process/command_line.h"
#include "server/process/signals.h"
#include "server/results/wire.h"
#include "server/script/recover.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;

// What each stage of shutting down may take. They are reached only if a sink or a client is stuck.
constexpr auto kInputGrace = 1000ms;
constexpr auto kJobGrace = 1000ms;
constexpr auto kReplyGrace = 500ms;

void LogInfo(const std::string& message) { Log(Severity::kInfo, message); }

std::filesystem::path MakeFolder(const std::filesystem::path& folder, std::string_view role) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw Error(fmt::format("cannot create {} {}: {}", role, Quoted(folder.string()), error.message()));
  return std::filesystem::canonical(folder);
}

// The usual soft limit of 1,024 is for programs that call select.
void AllowManyDescriptors() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void LogResources(Instance& instance, const Settings& settings) {
  const engine::Engine& engine = instance.engine();
  LogInfo(fmt::format("engine: {} threads, {} kernels", *engine.config().threads,
                      engine::SimdName(*engine.config().simd)));
  if (const size_t nodes = instance.placer().Stats().nodes; nodes > 1)
    LogInfo(
        fmt::format("engine: {} NUMA nodes, placement is {}", nodes, settings.places_work ? "on" : "off"));
  const memory::Pool& pool = engine.pool();
  LogInfo(fmt::format("memory: limit {} MiB", pool.limit_bytes() >> 20));
  if (settings.memory.limit_bytes > pool.limit_bytes())
    Log(Severity::kWarning, "memory.limit was lowered to 7/8 of what the machine or the cgroup allows");

  const memory::HbmPool& hbm = pool.hbm();
  if (hbm.backend() == memory::HbmBackend::kNone) {
    LogInfo(fmt::format("memory: no HBM {}, so everything runs on DRAM",
                        settings.memory.hbm_mode == memory::HbmMode::kOff ? "is wanted" : "was found"));
  } else if (hbm.backend() == memory::HbmBackend::kEmulated) {
    LogInfo(fmt::format("memory: {} MiB of HBM, emulated in DRAM", hbm.capacity_bytes() >> 20));
  } else {
    LogInfo(fmt::format("memory: {} MiB of HBM through {}, on NUMA nodes {}", hbm.capacity_bytes() >> 20,
                        NameOf(hbm.backend()), fmt::join(hbm.node_ids(), ",")));
  }
  const memory::GovernorStats governor = instance.governor().Stats();
  LogInfo(
      fmt::format("memory: DRAM bandwidth limit {:.1f} GB/s, {}; traffic figures: {} for DRAM, {} for HBM",
                  *governor.dram_limit_bytes_per_second / 1e9,
                  settings.governor.dram_limit_bytes_per_second ? "as set" : "measured",
                  NameOf(governor.sources.front()), NameOf(governor.sources.back())));
}

uint64_t RowsFromProducers(const Catalog& catalog) {
  uint64_t rows = 0;
  for (const ingress::FedTablePtr& table : catalog.FedTables()) {
    const auto& by_transport = table->feed->config().counters->ingress_rows;
    for (const Counter& counter : std::span(by_transport).first(static_cast<size_t>(Transport::kJob)))
      rows += counter.value();
  }
  return rows;
}

void Serve(const Settings& settings) {
  HoldStopSignals();
  AllowManyDescriptors();
  const Access& access = settings.access;
  http::ServerConfig serving{.describe = wire::ErrorLine};
  if (access.certificate) serving.tls = http::TlsContext::ForServer(*access.certificate, access.key.value());
  // Bound first, so that a second daemon gives up before it has created anything.
  http::Server http(settings.http);
  const DataFolder store(settings.store, Disk::System());
  const std::filesystem::path files = MakeFolder(settings.files_root, "files.root");

  Instance instance(settings,
                    {.daemon = true, .files = {files, true, &store.disk()}, .store = &store, .log = Log});
  LogInfo("penstockd " PENSTOCK_VERSION ", with files in " + files.string());
  LogResources(instance, settings);
  Recover(instance);
  ingress::Endpoints endpoints(
      {.zmq = settings.zmq,
       .zmq_pull = settings.zmq_pull,
       .zmq_access = access.zmq,
       .rdma = settings.rdma,
       .find_table = [&](const std::string& name) { return instance.catalog().GetFedTable(name); },
       .local = &instance.local_carrier(),
       .restored_tables = instance.catalog().FedTables(),
       .log_warning = [](const std::string& message) { Log(Severity::kWarning, message); }},
      instance.engine());
  Api api(instance, endpoints, Gate(settings));

  instance.StartIdleClocks();
  LogInfo("listening: http at " + http::Url{http.address(), serving.tls.has_value()}.ToString());
  LogInfo("listening: zmq at " + endpoints.zmq());
  LogInfo("listening: zmq-pull at " + endpoints.zmq_pull());
  if (settings.rdma.address)
    LogInfo("listening: rdma at " + endpoints.rdma() + " with " + endpoints.DescribeRdma());
  serving.handle = [&](http::Exchange& exchange) { api.Handle(exchange); };
  http.Start(std::move(serving));
  for (const std::string& endpoint : UnguardedEndpoints(settings))
    Log(Severity::kWarning,
        endpoint + " is open to other machines with no credentials, as endpoints.insecure allows");
  LogInfo("ready");
  NotifyReady();

  LogInfo(fmt::format("shutting down on {}", AwaitStopSignal()));
  http.StopReading();
  instance.CloseIntakes();
  endpoints.Stop(kInputGrace, [&] { return RowsFromProducers(instance.catalog()); });
  api.AwaitUploads(kInputGrace);
  instance.Close("the daemon is shutting down", kJobGrace);
  http.Stop(kReplyGrace);
}

}  // namespace
}  // namespace penstock::server

int main(int count, char** arguments) {
  using namespace penstock::server;
  PrepareProcess();
  try {
    const auto parsed = ParseDaemonArguments(count, arguments);
    if (const auto* exit = std::get_if<Exit>(&parsed)) return exit->status;
    Serve(std::get<Settings>(parsed));
    Log(Severity::kInfo, "stopped");
    FlushLog();
    return kExitDone;
  } catch (...) {
    FlushLog();
    PrintError(penstock::CurrentError());
    return kExitFailed;
  }
}
