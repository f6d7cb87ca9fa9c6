#include <fmt/core.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>
#include <random>

#include "server/cli/commands.h"
#include "server/cli/statement_splitter.h"
#include "server/http/client.h"
#include "server/results/wire.h"

namespace penstock::server {
namespace {

volatile std::sig_atomic_t interrupted = 0;

struct Abandoned : std::exception {};

// Runs scripts on a daemon and prints what comes of them.
class RemoteSession {
 public:
  // With a `name`, the daemon keeps SET and TEMPORARY objects from one script to the next.
  RemoteSession(const SqlCommand& command, const std::string& name)
      : client_(command.server, command.access),
        target_(name.empty() ? "/v1/sql" : "/v1/sql?session=" + name),
        printer_(command.format) {}

  // False if it failed. Throws OutputClosed.
  bool Execute(const std::string& script) {
    wire::Reader reader(printer_);
    try {
      const unsigned status = client_.Post(target_, script, [&](unsigned, std::string_view piece) {
        if (interrupted != 0) throw Abandoned();
        reader.Read(piece);
      });
      if (!reader.ended())
        throw Error(fmt::format("the reply, with HTTP status {}, is not a daemon's", status));
      return true;
    } catch (const Abandoned&) {
      return true;
    } catch (const Error& error) {
      PrintError(error, script);
      return false;
    }
  }

 private:
  http::Client client_;
  const std::string target_;
  Printer printer_;
};

std::string RandomName() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

bool AsksToLeave(std::string line) {
  std::erase_if(line, [](char c) { return c == ' ' || c == ';' || c == '\r'; });
  return ::strcasecmp(line.c_str(), "quit") == 0 || ::strcasecmp(line.c_str(), "exit") == 0;
}

// Ctrl-C then ends a query, or drops the statement being typed, and not the shell.
void CatchInterrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = 1; };
  sigaction(SIGINT, &action, nullptr);
}

// On a terminal it prompts, and carries on after an error. Otherwise the first error ends it.
int Shell(const SqlCommand& command) {
  const bool terminal = ::isatty(STDIN_FILENO) != 0;
  if (terminal) {
    CatchInterrupts();
    std::fputs("End a statement with a semicolon. Ctrl-C stops a query, and Ctrl-D leaves.\n", stderr);
  }
  RemoteSession session(command, RandomName());
  StatementSplitter splitter;
  for (std::string line;;) {
    if (interrupted != 0) {
      interrupted = 0;
      splitter.TakeRest();
      std::clearerr(stdin);
      std::cin.clear();
      std::fputs("\n", stderr);
    }
    if (terminal) std::fputs(splitter.pending() ? "     ...> " : "penstock> ", stderr);
    const bool more = static_cast<bool>(std::getline(std::cin, line));
    if (interrupted != 0) continue;
    if (!more) break;
    if (!splitter.pending() && AsksToLeave(line)) return kExitDone;
    splitter.AddLine(line);
    while (const std::optional<std::string> statement = splitter.Next()) {
      if (!session.Execute(*statement) && !terminal) return kExitFailed;
      if (interrupted != 0) break;
    }
  }
  if (terminal) std::fputs("\n", stderr);
  return !splitter.pending() || terminal || session.Execute(splitter.TakeRest()) ? kExitDone : kExitFailed;
}

}  // namespace

int Sql(const SqlCommand& command) {
  ScriptArgument script = command.script;
  struct stat input = {};
  // A redirected file is a script, which deserves to be checked whole.
  if (!script.text && !script.file && ::fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode))
    script.file = "-";
  try {
    if (!script.text && !script.file) return Shell(command);
    return RemoteSession(command, "").Execute(ReadScript(script)) ? kExitDone : kExitFailed;
  } catch (const OutputClosed&) {
    return kExitDone;
  }
}

}  // namespace penstock::server
