#include "server/process/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "dsl/diagnostic.h"
#include "engine/base/value_text.h"
#include "server/http/url.h"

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
  AddOption(app, "--format", "FORMAT", "table (the default), csv or json",
            [&format](const std::string& name) {
              if (name != "table" && name != "csv" && name != "json")
                throw Error("--format must be table, csv or json, not " + Quoted(name));
              format = name == "table" ? OutputFormat::kTable
                       : name == "csv" ? OutputFormat::kCsv
                                       : OutputFormat::kJson;
            });
}

// `parse` reads the arguments and gives the command.
template <typename Command>
Command Parsed(CLI::App& app, const std::function<Command()>& parse) {
  app.set_version_flag("--version", app.get_name() + " " PENSTOCK_VERSION);
  try {
    return parse();
  } catch (const CLI::Success& request) {
    return Exit{app.exit(request)};
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::string command = app.get_name() + (chosen.empty() ? "" : " " + chosen.front()->get_name());
    PrintError(Error(error.what(), "see " + command + " --help"));
  } catch (const Error& error) {
    PrintError(error);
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

}  // namespace

std::variant<Exit, RunCommand, SqlCommand, SendOptions, KeygenCommand> ParseClientArguments(
    int count, char** arguments) {
  using Command = std::variant<Exit, RunCommand, SqlCommand, SendOptions, KeygenCommand>;
  ScriptArgument script;
  OutputFormat format = OutputFormat::kTable;
  std::vector<std::string> assignments;
  std::string server = "http://" + Settings().http.ToString();
  http::ClientAccess access;
  SendOptions send_options;
  KeygenCommand keygen_command;

  CLI::App app("Streaming SQL: run a script, or talk to penstockd.", "penstock");
  app.require_subcommand(0, 1);

  CLI::App& run = *app.add_subcommand("run", "Run a script in this process, with no daemon");
  AddFormat(run, format);
  AddSet(run, assignments);
  AddOption(run, "-e", "SQL", "The script itself", Into(script.text))
      ->excludes(AddOption(run, "file", "FILE", "The script's file; - is standard input", Into(script.file)));

  CLI::App& sql = *app.add_subcommand("sql", "Send a script to a daemon, or with none, open a shell");
  AddOption(sql, "--server", "URL", "The daemon (default: " + server + ")", Into(server));
  AddAccess(sql, access);
  AddFormat(sql, format);
  AddOption(sql, "-e", "SQL", "The script itself", Into(script.text))
      ->excludes(AddOption(sql, "-f", "FILE", "The script's file; - is standard input", Into(script.file)));

  CLI::App& send = *app.add_subcommand("send", "Send a file of rows to a table of a daemon");
  AddSend(send, send_options);

  CLI::App& keygen = *app.add_subcommand(
      "keygen", "Print the public CURVE key of a file, making its secret one if it is new");
  AddOption(keygen, "file", "FILE", "Holds the secret key", Into(keygen_command.file))->required();

  return Parsed<Command>(app, [&]() -> Command {
    app.parse(count, arguments);
    if (send_options.resume && send_options.producer.empty())
      throw Error("--resume needs --producer", "give the name that the interrupted run had");
    if (send.parsed() || sql.parsed()) TakeTokenFromEnvironment(send.parsed() ? send_options.access : access);
    if (send.parsed()) return send_options;
    if (sql.parsed()) return SqlCommand{script, format, http::Url::Parse(server).ToString(), access};
    if (keygen.parsed()) return keygen_command;
    if (!run.parsed()) throw Error("a command is needed: run, sql or send", "see penstock --help");
    if (!script.text && !script.file)
      throw Error("run needs a script: FILE, - or -e SQL", "see penstock run --help");
    return RunCommand{script, format, LoadSettings(std::nullopt, assignments)};
  });
}

std::variant<Exit, Settings> ParseDaemonArguments(int count, char** arguments) {
  const Settings defaults;
  std::optional<std::filesystem::path> file;
  std::vector<std::string> assignments;

  CLI::App app("The Penstock streaming SQL daemon.", "penstockd");
  AddOption(app, "--config", "FILE", "Settings in TOML; flags beat them", Into(file));
  // These come after --set, so they beat it too.
  AddSet(app, assignments);
  const auto add_flag = [&](const char* flag, const char* placeholder, const char* key,
                            const std::string& help) {
    AddOption(app, flag, placeholder, help,
              [&assignments, key](const std::string& value) { assignments.push_back(key + ("=" + value)); });
  };
  add_flag("--data-dir", "DIR", "data.dir", "Where the daemon keeps its files (default: ./penstock-data)");
  add_flag("--http", "HOST:PORT", "endpoints.http",
           "The HTTP API (default: " + defaults.http.ToString() + ")");
  add_flag("--zmq", "ENDPOINT", "endpoints.zmq", "Acknowledged rows (default: " + defaults.zmq + ")");
  add_flag("--zmq-pull", "ENDPOINT", "endpoints.zmq_pull",
           "Rows from any PUSH socket (default: " + defaults.zmq_pull + ")");
  add_flag("--rdma", "HOST:PORT", "endpoints.rdma",
           "Acknowledged rows, at an RDMA device's address (default: off)");

  return Parsed<std::variant<Exit, Settings>>(app, [&] {
    app.parse(count, arguments);
    Settings settings = LoadSettings(file, assignments);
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
