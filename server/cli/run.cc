#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <thread>

#include "server/cli/commands.h"
#include "server/process/signals.h"
#include "server/script/execute.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;

// Closes the instance on SIGINT or SIGTERM, for as long as it lives.
class SignalWatch {
 public:
  explicit SignalWatch(Instance& instance) : thread_([this, &instance] { Watch(instance); }) {}

  ~SignalWatch() {
    done_ = true;
    pthread_kill(thread_.native_handle(), SIGINT);
    thread_.join();
  }

 private:
  void Watch(Instance& instance) {
    const std::string signal = AwaitStopSignal();
    if (done_) return;
    instance.Close("stopped by " + signal, 2s);
    // All that can hold the script up now is a standard output that nobody reads.
    while (!done_) {
      if (AwaitStopSignal(2s) == nullptr) std::_Exit(kExitFailed);
    }
  }

  std::atomic<bool> done_ = false;
  std::thread thread_;
};

std::filesystem::path FolderOf(const ScriptArgument& script) {
  std::error_code ignored;
  // A pipe, such as /dev/stdin, is in no folder that its writer could mean.
  if (!script.file || *script.file == "-" || !std::filesystem::is_regular_file(*script.file, ignored))
    return std::filesystem::current_path();
  return std::filesystem::absolute(*script.file).parent_path();
}

}  // namespace

int Run(const RunCommand& command) {
  const std::string script = ReadScript(command.script);
  HoldStopSignals();
  Instance instance(command.settings, {.files = {FolderOf(command.script)}});
  const SignalWatch watch(instance);
  SessionState session;
  Printer printer(command.format);
  try {
    ExecuteScript(script, instance, session, printer);
    return kExitDone;
  } catch (const OutputClosed&) {
    return kExitDone;
  } catch (const Interrupted& interrupted) {
    // A signal is how an endless job is meant to end, but half an answer must not pass for the whole.
    if (interrupted.work_undone()) {
      PrintError(Error(std::string(interrupted.what()) + " before the script was done"));
      return kExitFailed;
    }
    printer.OnNotice(std::string(interrupted.what()) + "; open windows were discarded");
    return kExitDone;
  } catch (const Error& error) {
    // A sink on standard output fails its job when the reader leaves.
    const std::string broken_pipe = std::generic_category().message(EPIPE);
    if (IsOutputClosed() && std::string_view(error.what()).ends_with(broken_pipe)) return kExitDone;
    PrintError(error, script);
    return kExitFailed;
  }
}

}  // namespace penstock::server
