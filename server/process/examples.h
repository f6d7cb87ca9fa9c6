#pragma once

#include <string_view>

// What each --help ends with. tests/e2e/test_help.py runs them, each program's or command's in order.
namespace penstock::server::examples {

inline constexpr std::string_view kClient = R"(
  # Query a file, with no daemon
  penstock infer flights.csv > flights.sql
  echo "SELECT carrier, flight FROM flights WHERE dep_delay > 300" >> flights.sql
  penstock run flights.sql
  # Stream it through a job in a running penstockd
  penstock infer --producers flights.csv | penstock sql
  penstock sql -e "CREATE TABLE delayed (flight INT) WITH ('connector' = 'print');
    INSERT INTO delayed SELECT flight FROM flights WHERE dep_delay > 300"
  penstock send --to tcp://127.0.0.1:7461 --table flights flights.csv
  # See what a command takes
  penstock send --help)";

inline constexpr std::string_view kRun = R"(
  # Run a statement
  penstock run -e "SELECT 6 * 7 AS answer"
  # Count the rows of each day in a file, as CSV
  penstock infer flights.csv > daily.sql
  echo "SELECT window_start, COUNT(*) AS flights
    FROM TUMBLE(TABLE flights, DESCRIPTOR(time_hour), INTERVAL '1' DAY)
    GROUP BY window_start, window_end" >> daily.sql
  penstock run --format csv daily.sql
  # The same, on less of the machine
  penstock run --set engine.threads=1 --set memory.limit=1GiB daily.sql)";

inline constexpr std::string_view kSql = R"(
  # Open a shell on this machine's daemon
  penstock sql
  # Declare a table that producers feed
  penstock infer --producers flights.csv > flights.sql
  penstock sql -f flights.sql
  # List a daemon's tables, as JSON
  penstock sql --server http://127.0.0.1:7460 --format json -e "SHOW TABLES")";

inline constexpr std::string_view kSend = R"(
  # Declare a table for a file, and start a job that reads it
  penstock infer --producers flights.csv | penstock sql
  penstock sql -e "CREATE TABLE delayed (flight INT) WITH ('connector' = 'print');
    INSERT INTO delayed SELECT flight FROM flights WHERE dep_delay > 300"
  # Send the file, and close the last windows
  penstock send --to tcp://127.0.0.1:7461 --table flights --flush flights.csv
  # Replay rows from a pipe over HTTP, 500 a second
  head -n 20 flights.csv | penstock send --to http://127.0.0.1:7460 --table flights --rate 500 -
  # Send under a name, so that the same command goes on where an interrupted one stopped
  penstock send --to tcp://127.0.0.1:7461 --table flights --producer nightly --resume flights.csv)";

inline constexpr std::string_view kInfer = R"(
  # Print the table for a file
  penstock infer flights.csv
  # Query the file at once
  { penstock infer --table f flights.csv; echo "SELECT origin, dest FROM f LIMIT 3"; } | penstock run -
  # Declare a table in the daemon from a sample, and choose its event time
  head -n 1000 flights.csv | penstock infer --producers --table flights --time time_hour - | penstock sql)";

inline constexpr std::string_view kKeygen = R"(
  # Make a secret key, and keep its public one for the other side
  penstock keygen producer.key > producer.pub)";

inline constexpr std::string_view kCompletion = R"(
  # In ~/.bashrc
  source <(penstock completion bash)
  # For zsh: then move it to a folder of $fpath
  penstock completion zsh > _penstock
  # For fish: then move it to ~/.config/fish/conf.d
  penstock completion fish > penstock.fish)";

inline constexpr std::string_view kDaemon = R"(
  # Listen on loopback, with data in ./penstock-data
  penstockd
  # Keep the data elsewhere, and limit the memory
  penstockd --data-dir streams --set memory.limit=1GiB
  # Take the settings from a file, but for one
  penstockd --config penstock.toml --http 127.0.0.1:8080)";

}  // namespace penstock::server::examples
