#include "server/process/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "dsl/diagnostic.h"
#include "dsl/spelling.h"
#include "engine/base/value_text.h"
#include "server/http/url.h"
#include "server/process/completion.h"
#include "server/process/examples.h"

namespace penstock::server {
namespace {

// Every value is taken as text and converted here, which spares CLI11 most of its templates.
CLI::Option* AddOption(CLI::App& app, const std::string& name, const std::string& placeholder,
                       const std::string& description, const std::function<void(const std::string&)>& take) {
  const auto take_all = [take](const CLI::results_t& values) {
    for (const std::string& value : values) take(value);
    return true;
  };
  return app.add_option(name, take_all, description)->type_name(placeholder);
}

template <typename Text>
auto Into(Text& text) {
  return [&text](const std::string& value) { text = value; };
}

void AddSet(CLI::App& app, std::vector<std::string>& assignments) {
  AddOption(app, "--set", "KEY=VALUE", "A setting, such as engine.threads=4; may be repeated",
            [&assignments](const std::string& assignment) { assignments.push_back(assignment); })
      ->take_all();
}

void AddFormat(CLI::App& app, OutputFormat& format) {
  AddOption(app, "--format", "table|csv|json", "How to print results (default: table)",
            [&format](const std::string& name) {
              if (name != "table" && name != "csv" && name != "json")
                throw Error("--format must be table, csv or json, not " + Quoted(name));
              format = name == "table" ? OutputFormat::kTable
                       : name == "csv" ? OutputFormat::kCsv
                                       : OutputFormat::kJson;
            });
}

void AddExamples(CLI::App& app, std::string_view examples) {
  app.footer("Examples:" + std::string(examples) + '\n');
}

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& description,
                     std::string_view examples) {
  CLI::App& command = *app.add_subcommand(name, description);
  AddExamples(command, examples);
  return command;
}

void AddVersion(CLI::App& app) { app.set_version_flag("--version", app.get_name() + " " PENSTOCK_VERSION); }

// An option's placeholder says what a shell may offer for it.
ValueSyntax ValueOf(const CLI::Option& option) {
  using enum ValueSyntax::Kind;
  if (option.get_items_expected_max() == 0) return {};
  std::string placeholder = option.get_type_name();
  if (placeholder == "FILE" || placeholder == "DIR") return {placeholder == "FILE" ? kFile : kFolder};
  if (placeholder == "KEY=VALUE") {
    std::string keys;
    for (const std::string& name : SettingNames()) keys += (keys.empty() ? "" : " ") + name + "=";
    return {kKeys, keys};
  }
  if (placeholder.find('|') == std::string::npos) return {kText};
  std::ranges::replace(placeholder, '|', ' ');
  return {kWords, placeholder};
}

CommandSyntax SyntaxOf(const CLI::App& app) {
  CommandSyntax syntax{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) {
      syntax.operand = ValueOf(*option);
    } else {
      syntax.flags.push_back({option->get_name(), option->get_description(), ValueOf(*option)});
    }
  }
  for (const CLI::App* command : app.get_subcommands(nullptr)) syntax.commands.push_back(SyntaxOf(*command));
  return syntax;
}

// For the first argument that `app` had no place for. `usage` is how the user would call `app`.
std::optional<Error> Unexpected(const CLI::App& app, const std::string& usage) {
  std::vector<std::string> unused = app.remaining();
  std::erase(unused, "--");
  if (unused.empty()) return std::nullopt;
  const bool is_flag = unused[0].size() > 1 && unused[0][0] == '-';
  const std::string word = unused[0].substr(0, is_flag ? unused[0].find('=') : std::string::npos);
  const CommandSyntax syntax = SyntaxOf(app);
  std::string hint = "see " + usage + " --help";
  std::vector<std::string> known;
  for (const CommandSyntax& command : syntax.commands) {
    known.push_back(command.name);
    if (std::ranges::count(command.flags, word, &FlagSyntax::name) != 0)
      return Error(word + " must come after a command, such as " + command.name, hint);
  }
  if (!is_flag && known.empty()) return Error(usage + " has no place for the argument " + Quoted(word), hint);
  for (const FlagSyntax& flag : syntax.flags) known.push_back(flag.name);
  std::optional<std::string> nearest = dsl::Nearest(word, known);
  for (const std::string& name : known) {
    if (!nearest && !word.empty() && name.starts_with(word)) nearest = name;
  }
  if (nearest) hint = "did you mean " + Quoted(*nearest) + "?";
  return Error(usage + (is_flag ? " has no flag " : " has no command ") + Quoted(word), hint);
}

// A misspelled flag comes first, as it explains why another is missing or a value is out of place.
Error UsageError(const CLI::App& app, const std::string& complaint) {
  std::string usage = app.get_name();
  std::optional<Error> error = Unexpected(app, usage);
  for (const CLI::App* command : app.get_subcommands()) {
    usage += " " + command->get_name();
    if (!error) error = Unexpected(*command, usage);
  }
  return error.value_or(Error(complaint, "see " + usage + " --help"));
}

// `parse` reads the arguments and gives the command.
template <typename Command>
Command Parsed(CLI::App& app, const std::function<Command()>& parse) {
  try {
    return parse();
  } catch (const CLI::Success& request) {
    return Exit{app.exit(request)};
  } catch (const CLI::ParseError& error) {
    PrintError(UsageError(app, error.what()));
  } catch (const Error& error) {
    PrintError(app.remaining_size(true) == 0 ? error : UsageError(app, error.what()));
  }
  return Exit{kExitUsage};
}

void AddAccess(CLI::App& app, http::ClientAccess& access) {
  AddOption(app, "--token-file", "FILE", "Holds the daemon's token (default: $PENSTOCK_TOKEN)",
            [&access](const std::string& file) { access.token = ReadTokenFile(file); });
  AddOption(app, "--ca-file", "FILE", "The certificates to trust for https://, in PEM",
            Into(access.authorities));
}

void TakeTokenFromEnvironment(http::ClientAccess& access) {
  const char* token = std::getenv("PENSTOCK_TOKEN");  // NOLINT(concurrency-mt-unsafe): no thread has started.
  if (access.token.empty() && token != nullptr && *token != '\0')
    CheckToken(access.token = token, "PENSTOCK_TOKEN");
}

void AddSend(CLI::App& app, SendOptions& send) {
  AddOption(app, "--to", "URL", "The daemon's endpoint: tcp://, rdma:// or http[s]://, then HOST:PORT",
            Into(send.to))
      ->required();
  AddOption(app, "--table", "NAME", "The table that takes the rows", Into(send.table))->required();
  AddOption(app, "--producer", "NAME", "The producer to send as (default: a new one)", Into(send.producer));
  AddOption(app, "--rate", "ROWS_PER_S", "Send no faster than this", [&send](const std::string& rate) {
    send.rows_per_second = ParseDouble(rate);
    if (!send.rows_per_second) throw Error("--rate must be a number of rows a second, not " + Quoted(rate));
  });
  app.add_flag_callback(
      "--flush", [&send] { send.flush = true; }, "Close the open windows after the last row");
  app.add_flag_callback(
      "--resume", [&send] { send.resume = true; }, "Skip the rows that the daemon has from this --producer");
  AddAccess(app, send.access);
  AddOption(app, "--server-key", "KEY", "The daemon's public CURVE key, for tcp://", Into(send.server_key));
  AddOption(app, "--key-file", "FILE", "Holds this producer's secret CURVE key",
            [&send](const std::string& file) { send.secret_key = ReadSecretKeyFile(file); });
  AddOption(app, "file", "FILE", "Rows in the table's format; - is standard input", Into(send.file))
      ->required();
}

void AddInfer(CLI::App& app, InferOptions& infer) {
  AddOption(app, "--table", "NAME", "The table's name (default: from the file's)",
            [&infer](const std::string& name) {
              if (name.empty()) throw Error("--table needs a name");
              infer.table = name;
            });
  AddOption(app, "--time", "COLUMN", "The event time, such as ts or payload.ts (default: the likeliest)",
            Into(infer.time_column));
  app.add_flag_callback(
      "--producers", [&infer] { infer.producers = true; },
      "Declare a table for a daemon, to be fed by penstock send");
  AddOption(app, "file", "FILE", "CSV or JSON; - is standard input", Into(infer.file))->required();
}

struct DaemonArguments {
  std::optional<std::filesystem::path> file;
  std::vector<std::string> assignments;
};

void DefineDaemon(CLI::App& app, DaemonArguments& given) {
  const Settings defaults;
  app.name("penstockd")->description("The Penstock streaming SQL daemon.");
  AddExamples(app, examples::kDaemon);
  AddOption(app, "--config", "FILE", "Settings in TOML; flags beat them", Into(given.file));
  // These come after --set, so they beat it too.
  AddSet(app, given.assignments);
  const auto add_flag = [&](const char* flag, const char* placeholder, const char* key,
                            const std::string& help) {
    AddOption(app, flag, placeholder, help,
              [&given, key](const std::string& value) { given.assignments.push_back(key + ("=" + value)); });
  };
  add_flag("--data-dir", "DIR", "data.dir", "Where the daemon keeps its files (default: ./penstock-data)");
  add_flag("--http", "HOST:PORT", "endpoints.http",
           "The HTTP API (default: " + defaults.http.ToString() + ")");
  add_flag("--zmq", "ENDPOINT", "endpoints.zmq", "Acknowledged rows (default: " + defaults.zmq + ")");
  add_flag("--zmq-pull", "ENDPOINT", "endpoints.zmq_pull",
           "Rows from any PUSH socket (default: " + defaults.zmq_pull + ")");
  add_flag("--rdma", "HOST:PORT", "endpoints.rdma",
           "Acknowledged rows, at an RDMA device's address (default: off)");
  AddVersion(app);
}

std::string CompletionScript(const CLI::App& client, const std::string& shell) {
  DaemonArguments unused;
  CLI::App daemon;
  DefineDaemon(daemon, unused);
  const std::vector<CommandSyntax> programs = {SyntaxOf(client), SyntaxOf(daemon)};
  if (shell == "bash") return BashCompletion(programs);
  if (shell == "zsh") return ZshCompletion(programs);
  if (shell == "fish") return FishCompletion(programs);
  throw Error("the shell must be bash, zsh or fish, not " + Quoted(shell));
}

}  // namespace

ClientCommand ParseClientArguments(int count, char** arguments) {
  ScriptArgument script;
  OutputFormat format = OutputFormat::kTable;
  std::vector<std::string> assignments;
  std::string server = "http://" + Settings().http.ToString();
  http::ClientAccess access;
  SendOptions send_options;
  InferOptions infer_options;
  KeygenCommand keygen_command;
  std::string shell;

  CLI::App app("Streaming SQL: run a script, or talk to penstockd.", "penstock");
  app.require_subcommand(0, 1);
  AddVersion(app);
  AddExamples(app, examples::kClient);

  CLI::App& run = AddCommand(app, "run", "Run a script in this process, with no daemon", examples::kRun);
  AddFormat(run, format);
  AddSet(run, assignments);
  AddOption(run, "-e", "SQL", "The script itself", Into(script.text))
      ->excludes(AddOption(run, "file", "FILE", "The script's file; - is standard input", Into(script.file)));

  CLI::App& sql =
      AddCommand(app, "sql", "Send a script to a daemon, or with none, open a shell", examples::kSql);
  AddOption(sql, "--server", "URL", "The daemon (default: " + server + ")", Into(server));
  AddAccess(sql, access);
  AddFormat(sql, format);
  AddOption(sql, "-e", "SQL", "The script itself", Into(script.text))
      ->excludes(AddOption(sql, "-f", "FILE", "The script's file; - is standard input", Into(script.file)));

  CLI::App& send = AddCommand(app, "send", "Send a file of rows to a table of a daemon", examples::kSend);
  AddSend(send, send_options);

  CLI::App& infer =
      AddCommand(app, "infer", "Print the CREATE TABLE for a CSV or JSON file", examples::kInfer);
  AddInfer(infer, infer_options);

  CLI::App& keygen =
      AddCommand(app, "keygen", "Print the public CURVE key of a file, making its secret one if it is new",
                 examples::kKeygen);
  AddOption(keygen, "file", "FILE", "Holds the secret key", Into(keygen_command.file))->required();

  CLI::App& completion =
      AddCommand(app, "completion", "Print a script that completes penstock and penstockd in a shell",
                 examples::kCompletion);
  AddOption(completion, "shell", "bash|zsh|fish", "The shell", Into(shell))->required();

  return Parsed<ClientCommand>(app, [&]() -> ClientCommand {
    app.parse(count, arguments);
    if (send_options.resume && send_options.producer.empty())
      throw Error("--resume needs --producer", "give the name that the interrupted run had");
    if (send.parsed() || sql.parsed()) TakeTokenFromEnvironment(send.parsed() ? send_options.access : access);
    if (send.parsed()) return send_options;
    if (sql.parsed()) return SqlCommand{script, format, http::Url::Parse(server).ToString(), access};
    if (infer.parsed()) return infer_options;
    if (completion.parsed()) return PrintCommand{CompletionScript(app, shell)};
    if (keygen.parsed()) return keygen_command;
    if (!run.parsed()) throw Error("a command is needed: run, sql, send or infer", "see penstock --help");
    if (!script.text && !script.file)
      throw Error("run needs a script: FILE, - or -e SQL", "see penstock run --help");
    return RunCommand{script, format, LoadSettings(std::nullopt, assignments)};
  });
}

std::variant<Exit, Settings> ParseDaemonArguments(int count, char** arguments) {
  DaemonArguments given;
  CLI::App app;
  DefineDaemon(app, given);
  return Parsed<std::variant<Exit, Settings>>(app, [&] {
    app.parse(count, arguments);
    Settings settings = LoadSettings(given.file, given.assignments);
    CheckGuarded(settings);
    return settings;
  });
}

void PrintError(const Error& error, std::string_view script) {
  const auto [line, column, length] = error.position();
  const dsl::Position position = {static_cast<int>(line), static_cast<int>(column), static_cast<int>(length)};
  const std::string text =
      dsl::RenderDiagnostic(script, position, Printable(error.what()), Printable(error.hint()));
  std::fputs(text.c_str(), stderr);
}

}  // namespace penstock::server
