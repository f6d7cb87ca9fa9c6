#include <fmt/core.h>
#include <sys/resource.h>

#include <array>
#include <filesystem>

#include "ingress/transports/zmq_endpoints.h"
#include "memory/bandwidth.h"
#include "server/daemon/api.h"
#include "server/daemon/log.h"
#include "server/http/server.h"
#include "server/process/command_line.h"
#include "server/process/signals.h"
#include "server/results/wire.h"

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

void LogResources(const engine::Engine& engine, double dram_bytes_per_second, bool measured) {
  constexpr std::array kHbmBackends = {"none", "emulated", "memkind"};
  const memory::PoolStats memory = engine.pool().Stats();
  LogInfo(fmt::format("engine: {} threads, {} kernels", *engine.config().threads,
                      engine::SimdName(*engine.config().simd)));
  LogInfo(fmt::format("memory: limit {} MiB; HBM {}, {} MiB; DRAM bandwidth {:.1f} GB/s, {}",
                      memory.limit_bytes >> 20, kHbmBackends.at(static_cast<size_t>(memory.hbm_backend)),
                      memory.hbm_capacity_bytes >> 20, dram_bytes_per_second / 1e9,
                      measured ? "measured" : "as set"));
}

void Serve(const Settings& settings) {
  HoldStopSignals();
  AllowManyDescriptors();
  // Bound first, so that a second daemon gives up before it has created anything.
  http::Server http(settings.http);
  MakeFolder(settings.data_dir, "the data folder");
  const std::filesystem::path files = MakeFolder(settings.files_root, "files.root");

  Instance instance(settings, {.daemon = true, .files = {files, true}, .log = Log});
  ingress::ZmqEndpoints zmq({
      .acknowledged_endpoint = settings.zmq,
      .pull_endpoint = settings.zmq_pull,
      .find_table = [&](const std::string& name) { return instance.catalog().GetFedTable(name); },
      .log_warning = [](const std::string& message) { Log(Severity::kWarning, message); },
  });
  const double dram_bytes_per_second =
      settings.dram_bytes_per_second ? *settings.dram_bytes_per_second
                                     : memory::MeasureDramBandwidth(*instance.engine().config().threads);
  Api api(instance, zmq, dram_bytes_per_second);

  LogInfo("penstockd " PENSTOCK_VERSION ", with files in " + files.string());
  LogResources(instance.engine(), dram_bytes_per_second, !settings.dram_bytes_per_second);
  LogInfo("listening: http at http://" + http.address().ToString());
  LogInfo("listening: zmq at " + zmq.acknowledged_endpoint());
  LogInfo("listening: zmq-pull at " + zmq.pull_endpoint());
  http.Start(
      {.handle = [&](http::Exchange& exchange) { api.Handle(exchange); }, .describe = wire::ErrorLine});
  LogInfo("ready");

  LogInfo(fmt::format("shutting down on {}", AwaitStopSignal()));
  http.StopReading();
  zmq.Stop(kInputGrace);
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
