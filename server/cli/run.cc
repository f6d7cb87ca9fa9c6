#include <cerrno>
#include <filesystem>
#include <system_error>

#include "server/cli/commands.h"
#include "server/process/signals.h"
#include "server/results/status_line.h"
#include "server/script/execute.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;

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
  // All that can hold the script up after this is a standard output that nobody reads.
  const SignalWatch watch(
      [&](const char* signal) { instance.Close(std::string("stopped by ") + signal, 2s); });
  SessionState session;
  Printer printer(command.format);
  try {
    const StatusClearer clearer;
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
