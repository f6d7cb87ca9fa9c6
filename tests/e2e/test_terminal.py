"""The shell and the status line, in a real terminal: tmux."""

import os
import re
import shlex
import subprocess
import tempfile

import pytest
from harness import BIN, TIMEOUT, wait_for

PLUGS = "CREATE TABLE plugs (ts TIMESTAMP(3), house INT, watts DOUBLE, WATERMARK FOR ts AS ts)"
COUNTS = (
    "SELECT window_start, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE plugs, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) "
    "GROUP BY window_start, window_end;"
)


class Terminal:
    """Runs one command, and then shows its exit status."""

    def __init__(self, home, arguments, columns, then):
        self.folder = tempfile.TemporaryDirectory()  # A socket's path has to be short.
        command = f"{shlex.join(map(str, [BIN / 'penstock', *arguments]))}{then}; echo status $?; exec cat"
        environment = ["-e", f"HOME={home}", "-e", "XDG_STATE_HOME=", "-e", "LC_ALL=C"]
        self.tmux(
            "new-session", "-d", "-x", columns, "-y", 60, *environment, "bash", "-c", f"trap : INT; {command}"
        )

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", f"{self.folder.name}/s", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J").rstrip()

    def shows(self, pattern):
        """Waits for it, taking any run of white space as one space."""
        try:
            return wait_for(lambda: re.search(pattern, " ".join(self.screen().split())), pattern)
        except AssertionError as error:
            raise AssertionError(self.screen()) from error

    def type(self, text, *keys):
        self.tmux("send-keys", "-l", "--", re.sub(";$", r"\\;", text))
        self.press(*keys)

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)

    def run(self, statement):
        """Waits for the next prompt."""
        prompts = self.screen().count("penstock>")
        self.type(statement, "Enter")
        wait_for(lambda: self.screen().count("penstock>") > prompts, "the prompt")


@pytest.fixture
def terminal(tmp_path):
    opened = []

    def start(*arguments, columns=100, then=""):
        opened.append(Terminal(tmp_path, arguments, columns, then))
        return opened[-1]

    yield start
    for each in opened:
        each.tmux("kill-server")
        each.folder.cleanup()


@pytest.fixture
def shell(daemon, terminal):
    def start(**options):
        opened = terminal("sql", "--server", daemon.url, **options)
        opened.shows("penstock>$")
        return opened

    daemon.sql(PLUGS)
    return start


def test_editing_errors_and_statements_of_several_lines(shell):
    term = shell()
    term.type("ELECT 'né' AS a, 12345 AS junk", "C-w", "C-w", "Home")
    term.type("S", "End")
    term.run("AS b;")
    assert re.search(r"\na +b\n-+  -+\nné +12345\n", term.screen())
    term.type("SELECT watt", "Enter")
    term.shows(r"\.\.\.>$")
    term.run("FROM plugs;")
    term.shows('did you mean "watts"')
    term.run("help")
    term.shows("Ctrl-R searches")
    term.press("C-d")
    term.shows("status 0$")


def test_history_lasts_between_shells_and_holds_no_secret(shell, tmp_path):
    first, second = shell(), shell()
    first.type("SELECT 40 +", "Enter")
    first.shows(r"\.\.\.>$")
    first.run("  2 AS answer;")
    second.run("SHOW TABLES;")
    first.run("CREATE TABLE s (n INT) WITH ('password' = 'hunter22');")
    first.press("Up")
    first.shows(r"penstock> CREATE TABLE s .*hunter22'\);$")

    history = tmp_path / ".local/state/penstock/history"
    assert "hunter22" not in history.read_text() and history.stat().st_mode & 0o077 == 0
    third = shell()
    third.press("Up")
    third.shows("> SHOW TABLES;$")
    third.press("Up")
    third.shows(r"> SELECT 40 \+ 2 AS answer;$")
    third.press("Enter")
    third.shows("answer -+ 42 penstock>$")


def test_completion(daemon, shell):
    daemon.sql("""CREATE TABLE `odd name` (`select` INT, water INT) WITH ('connector' = 'blackhole');
        SET 'pipeline.name' = 'my job'; INSERT INTO `odd name` SELECT house, house FROM plugs""")
    term = shell()
    for typed, completed in [
        ("SEL", "SELECT"),
        ("select * from pl", "select * from plugs"),
        ("SELECT hous", "SELECT house"),
        ("SELECT * FROM plugs p WHERE p.wa", "SELECT * FROM plugs p WHERE p.watts"),
        ("SELECT * FROM od", "SELECT * FROM `odd name`"),
        ("INSERT INTO `odd name` (`se", "INSERT INTO `odd name` (`select`"),
        ("SELECT approx_c", "SELECT approx_count_distinct"),
        ("SELECT * FROM sys.la", "SELECT * FROM sys.late_rows"),
        ("DESCRIBE JOB 'm", "DESCRIBE JOB 'my job'"),
    ]:
        term.type(typed, "Tab")
        term.shows(f"penstock> {re.escape(completed)}$")
        term.press("C-u")
    term.type("SELECT wat", "Tab")
    term.shows("water watermark watts penstock> SELECT wat$")
    term.press("C-u")
    term.run("CREATE TEMPORARY VIEW recent AS SELECT watts AS load_w FROM plugs;")
    term.type("SELECT * FROM recent", "Enter")
    term.shows(r"\.\.\.>$")
    term.type("WHERE load", "Tab")
    term.shows("WHERE load_w$")


def test_ctrl_c_stops_the_query_or_the_typing_and_not_the_shell(daemon, shell):
    term = shell()
    term.type("SELECT watts FROM plugs;", "Enter")
    term.shows("-----")
    term.press("C-c")
    term.shows("penstock>$")
    wait_for(lambda: daemon.sql("SHOW JOBS")[0]["state"] == "STOPPED", "the query to end")
    term.type("DROP TABLE", "Enter")
    term.shows(r"\.\.\.>$")
    term.type("plugs", "C-c")
    term.shows(r"plugs(\^C)? penstock>$")
    term.run("SHOW TABLES;")
    term.shows("table name -+ plugs penstock>$")
    term.type("quit", "Enter")
    term.shows("status 0$")


def test_a_quiet_query_says_what_it_waits_for_and_takes_that_back(daemon, shell):
    term = shell(columns=60)
    term.type(COUNTS, "Enter")
    term.shows('0 rows in, 0 out; waiting for rows from table "plugs"; none has come')
    daemon.post_rows("plugs", "2024-01-31 09:00:10,1,1", producer="meter")
    term.shows('waiting for the window that ends at 2024-01-31 09:01:00.000, .* held by producer "meter"')
    daemon.post_rows("plugs", "2024-01-31 09:01:10,1,1", producer="meter")
    term.shows("- 2024-01-31 09:00:00.000 1 2 rows in.* 1 out; waiting for the window that ends at .* 09:02")
    daemon.sql("STOP JOB 'select-1'")
    term.shows(r'- 2024-01-31 09:00:00.000 1 notice: job "select-1" was stopped penstock>$')
    assert "waiting" not in term.screen()


def test_run_shows_its_progress(terminal, tmp_path):
    os.mkfifo(tmp_path / "in")
    table = f"CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/in')"
    term = terminal("run", "--format", "csv", "-e", f"{table}; SELECT n FROM t WHERE n > 2000")
    with (tmp_path / "in").open("w") as pipe:
        print("1\n" * 1500, file=pipe, end="", flush=True)
        term.shows("1,500 rows in.*, 0 out; waiting for more rows .* passed the filter: n > 2000$")
        print("2001", file=pipe)
    term.shows("^n 2001 status 0$")


@pytest.mark.parametrize("reader", ["cat", "while read -r row; do sleep 1.2; echo $row; done"])
def test_the_status_takes_no_row_with_it_that_comes_through_a_pipe(terminal, tmp_path, reader):
    os.mkfifo(tmp_path / "in")
    table = f"CREATE TABLE t (s STRING) WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/in')"
    term = terminal(
        "run", "--format", "json", "-e", f"{table}; SELECT s FROM t", columns=30, then=f"| {reader}"
    )
    with (tmp_path / "in").open("w") as pipe:
        for count, word in enumerate(["first", "second"], 1):
            print(word, file=pipe, flush=True)
            term.shows(f"{word}.* {count} rows? in")
    term.shows("first.*second.* status 0$")
    assert reader != "cat" or term.screen() == '{"s":"first"}\n{"s":"second"}\nstatus 0'


def test_send_shows_its_progress(daemon, terminal, tmp_path):
    daemon.select(f"{PLUGS}; {COUNTS}")
    (tmp_path / "rows").write_text("2024-01-31 09:00:10,1,1\n" * 10_000)
    term = terminal("send", "--to", daemon.zmq, "--table", "plugs", "--rate", 1000, tmp_path / "rows")
    term.shows(r"^[\d,]+ rows sent \([1-9]\d%\) at [\d,]+ rows/s$")
    term.press("C-c")
    term.shows(r"^accepted \d+, rejected 0, unread 0 error: stopped by SIGINT")
