#include "server/shell/shell.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <random>

#include "dsl/secrets.h"
#include "engine/base/value_text.h"
#include "server/shell/line_editor.h"
#include "server/shell/remote_session.h"
#include "server/shell/statement_splitter.h"

namespace penstock::server {
namespace {

constexpr const char* kShellHelp = R"(End a statement with a semicolon; it may take several lines.
  Tab        completes keywords, functions, tables, columns and jobs
  Up, Down   go through earlier statements, and Ctrl-R searches them
  Ctrl-C     stops a query, or drops what has been typed
  Ctrl-D     leaves, as does quit
To look around:
  SHOW TABLES;   DESCRIBE name;          EXPLAIN SELECT ...;
  SHOW JOBS;     DESCRIBE JOB 'name';    EXPLAIN ANALYZE JOB 'name';
  SELECT line, raw_text, reason FROM sys.late_rows;   -- or sys.rejected_rows
)";

std::atomic<bool> shell_interrupted = false;
std::atomic<RemoteSession*> shell_session = nullptr;

std::string RandomSessionName() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

bool IsCommand(std::string line, std::initializer_list<std::string_view> spellings) {
  std::erase_if(line, [](char c) { return c == ' ' || c == ';' || c == '\r'; });
  return std::ranges::any_of(spellings,
                             [&](std::string_view word) { return EqualsIgnoringCase(line, word); });
}

bool AsksToLeave(const std::string& line) { return IsCommand(line, {"quit", "exit", "\\q"}); }

// While it lives, Ctrl-C ends a query, or drops the statement being typed, and not the shell.
class InterruptCatcher {
 public:
  explicit InterruptCatcher(RemoteSession& session) {
    shell_session = &session;
    struct sigaction action = {};
    action.sa_handler = [](int) {
      const int saved = errno;
      shell_interrupted = true;
      shell_session.load()->Interrupt();
      errno = saved;
    };
    sigaction(SIGINT, &action, &before_);
  }
  InterruptCatcher(const InterruptCatcher&) = delete;
  ~InterruptCatcher() { sigaction(SIGINT, &before_, nullptr); }

 private:
  struct sigaction before_ = {};
};

// On one line, unless a line end in it may matter.
std::string HistoryEntry(std::string_view typed) {
  typed = Trimmed(typed);
  if (typed.find("--") != std::string_view::npos) return std::string(typed);
  std::string entry;
  bool in_string = false;
  for (size_t at = 0; at < typed.size(); ++at) {
    in_string ^= typed[at] == '\'';
    const bool joins = typed[at] == '\n' && !in_string;
    entry += joins ? ' ' : typed[at];
    if (joins) at = typed.find_first_not_of(" \t\n", at) - 1;
  }
  return entry;
}

int Converse(const SqlCommand& command, RemoteSession& session) {
  StatementSplitter splitter;
  Completer completer([&](const std::string& statement) { return session.List(statement); });
  std::string typed;  // The lines so far of what is unfinished.
  LineEditor editor([&](std::string_view before, std::string_view after) {
    return completer.Complete(typed + std::string(before), after);
  });
  const auto remember = [&] {
    if (!Trimmed(typed).empty()) editor.Remember(HistoryEntry(typed), dsl::FindSecrets(typed).empty());
    typed.clear();
  };
  const InterruptCatcher catcher(session);
  fmt::print(stderr, "Penstock at {}. End a statement with a semicolon; help lists the keys.\n",
             command.server);
  for (;;) {
    const std::optional<std::string> line = editor.Read(splitter.pending() ? "     ...> " : "penstock> ");
    if (!line) std::fputs("\n", stderr);
    if (shell_interrupted.exchange(false) && !line) {
      splitter.TakeRest();
      remember();
      continue;
    }
    if (!line || (!splitter.pending() && AsksToLeave(*line))) return kExitDone;
    if (!splitter.pending() && IsCommand(*line, {"help", "\\?", "\\h"})) {
      std::fputs(kShellHelp, stderr);
      continue;
    }
    typed += *line + "\n";
    splitter.AddLine(*line);
    std::vector<std::string> statements;
    while (std::optional<std::string> statement = splitter.Next())
      statements.push_back(std::move(*statement));
    if (!splitter.pending()) remember();
    for (size_t i = 0; i < statements.size() && !shell_interrupted; ++i) session.Execute(statements[i]);
    if (shell_interrupted.exchange(false)) std::fputs("\n", stderr);
    if (!statements.empty()) completer.Forget();
  }
}

int ReadPipe(RemoteSession& session) {
  StatementSplitter splitter;
  for (std::string line; std::getline(std::cin, line);) {
    if (!splitter.pending() && AsksToLeave(line)) return kExitDone;
    splitter.AddLine(line);
    while (const std::optional<std::string> statement = splitter.Next()) {
      if (!session.Execute(*statement)) return kExitFailed;
    }
  }
  return !splitter.pending() || session.Execute(splitter.TakeRest()) ? kExitDone : kExitFailed;
}

}  // namespace

int Shell(const SqlCommand& command) {
  RemoteSession session(command, RandomSessionName());
  return ::isatty(STDIN_FILENO) != 0 ? Converse(command, session) : ReadPipe(session);
}

}  // namespace penstock::server
