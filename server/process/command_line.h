#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>

#include "server/http/client.h"
#include "server/infer/infer.h"
#include "server/results/printer.h"
#include "server/send/send.h"
#include "server/settings/settings.h"

// The arguments of both programs.
namespace penstock::server {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;

// Nothing is left to do: the help, the version or what is wrong with the usage has been printed.
struct Exit {
  int status;
};

// At most one is set.
struct ScriptArgument {
  std::optional<std::string> text;
  std::optional<std::string> file;  // "-" is standard input.
};

struct RunCommand {
  ScriptArgument script;
  OutputFormat format;
  Settings settings;
};

struct SqlCommand {
  ScriptArgument script;
  OutputFormat format;
  std::string server;
  http::ClientAccess access;
};

struct KeygenCommand {
  std::string file;
};

// All that is left to do is to put this on standard output.
struct PrintCommand {
  std::string text;
};

using ClientCommand =
    std::variant<Exit, RunCommand, SqlCommand, SendOptions, InferOptions, KeygenCommand, PrintCommand>;

ClientCommand ParseClientArguments(int count, char** arguments);
std::variant<Exit, Settings> ParseDaemonArguments(int count, char** arguments);

// Prints `error` on standard error, at its place in `script` if it has one.
void PrintError(const Error& error, std::string_view script = {});

}  // namespace penstock::server
