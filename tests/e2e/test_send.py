"""`penstock send`, over both of its transports."""

import json
import math
import os
import select
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness import BIN, TIMEOUT, Daemon, penstock, wait_for

TIMED = "CREATE TABLE t (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)"
COUNTS = """SELECT COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
            GROUP BY window_start, window_end"""


@pytest.fixture(params=["tcp", "http"])
def to(request, daemon: Daemon) -> str:
    return daemon.zmq if request.param == "tcp" else daemon.url


def send(to: str, *arguments: object, stdin: str | bytes = "") -> subprocess.CompletedProcess[str]:
    return penstock("send", "--to", to, "--table", "t", *arguments, stdin=stdin)


def start_send(to: str, *arguments: str) -> subprocess.Popen[str]:
    command = [BIN / "penstock", "send", "--to", to, "--table", "t", *arguments, "-"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, bufsize=1)


def copy_to_file(daemon: Daemon, columns: str, options: str = "'format' = 'csv'") -> None:
    daemon.sql(f"""CREATE TABLE t ({columns}) WITH ({options});
                   CREATE TABLE copy ({columns}) WITH ('connector' = 'filesystem', 'path' = 'copy.csv');
                   INSERT INTO copy SELECT * FROM t""")


ENCODINGS = {
    "csv": lambda n: f"{n},c{n % 10}\n".encode(),
    "json": lambda n: json.dumps({"s": f"c{n % 10}", "n": n}).encode() + b"\n",
    "packed": lambda n: struct.pack("<q5s", n, b"c%d" % (n % 10)),
}


@pytest.mark.parametrize("table_format", ENCODINGS)
def test_every_row_is_written_in_order_by_the_time_it_exits(daemon, to, tmp_path, table_format):
    copy_to_file(daemon, "n BIGINT, s CHAR(5)", f"'format' = '{table_format}'")
    numbers = range(60_000)
    (tmp_path / "rows").write_bytes(b"".join(map(ENCODINGS[table_format], numbers)))
    done = send(to, tmp_path / "rows")
    assert (done.returncode, done.stdout, done.stderr) == (0, "accepted 60000, rejected 0, unread 0\n", "")
    assert (daemon.files / "copy.csv").read_bytes() == b"".join(map(ENCODINGS["csv"], numbers))


def test_the_header_holds_for_the_whole_file_and_rejections_have_its_lines(daemon, to, tmp_path):
    copy_to_file(daemon, "n INT, s STRING", "'csv.field-delimiter' = ';'")
    count, bad = 50_000, (0, 30_000, 49_999)  # Over 4 MiB, which is several messages on either transport.
    rows = [f'"two\r\nlines";{"-" * 90};{"x" if n in bad else n}' for n in range(count)]
    path = tmp_path / "rows.csv"
    path.write_bytes("\r\n".join(["S;extra;N", *rows]).encode())
    done = send(to, path)
    assert (done.returncode, done.stdout) == (1, f"accepted {count - 3}, rejected 3, unread 0\n")
    places = [line.partition(': "x"')[0] for line in done.stderr.splitlines()]
    assert places == [f'rejected: {path}, line {2 + 2 * n}, column "n"' for n in bad]
    kept = json.loads(daemon.request("GET", "/v1/tables/t/rejected")[1])["rejections"]
    assert [row["line"] for row in kept] == [2 + 2 * n for n in bad]


def test_only_the_start_of_a_file_can_be_its_header(daemon, to):
    copy_to_file(daemon, "name STRING, kind STRING")
    rows = "a,b\nkind,name\nname,xx\nc,d\n"
    assert send(to, "--rate", 100, "-", stdin=rows).stdout == "accepted 4, rejected 0, unread 0\n"
    assert (daemon.files / "copy.csv").read_text() == rows


def test_a_header_may_follow_a_comment_that_comes_alone(daemon, to):
    copy_to_file(daemon, "a INT, b INT", "'csv.allow-comments' = 'true'")
    assert send(to, "--rate", 100, "-", stdin="# note\nb,a\n1,2\n3,4\n").returncode == 0
    assert (daemon.files / "copy.csv").read_text() == "2,1\n4,3\n"


def test_a_failed_job_names_the_line_of_the_file(daemon, to):
    copy_to_file(daemon, "n INT", "'errors' = 'fail'")
    send(to, "--rate", 100, "-", stdin="n\n1\n2\nx\n")
    assert "line 4," in wait_for(lambda: daemon.job("insert-into-copy")["error"], "the failure")


def test_a_flood_of_rejections_is_summed_up(daemon, to):
    copy_to_file(daemon, "n INT")
    done = send(to, "-", stdin="x\n" * 1000)
    assert (done.returncode, done.stdout) == (1, "accepted 0, rejected 1000, unread 0\n")
    *shown, summary = done.stderr.splitlines()
    assert "standard input, line 1," in shown[0]
    assert summary == f"rejected rows not shown: {1000 - len(shown)}"


def test_half_a_packed_row_is_rejected(daemon, to):
    copy_to_file(daemon, "n INT", "'format' = 'packed'")
    done = send(to, "-", stdin=bytes(10))
    assert (done.returncode, done.stdout) == (1, "accepted 2, rejected 1, unread 0\n")
    assert "line 3: the last row has only 2" in done.stderr


def test_rows_that_no_job_reads_are_a_failure(daemon, to):
    daemon.sql("CREATE TABLE t (n INT)")
    done = send(to, "-", stdin="1\n2\n")
    assert (done.returncode, done.stdout) == (1, "accepted 0, rejected 0, unread 2\n")
    assert "no job" in done.stderr


def test_a_quiet_pipe_is_sent_as_far_as_it_goes(daemon, to):
    daemon.sql("CREATE TABLE t (n INT, s STRING)")
    stream = daemon.select("SELECT n, s FROM t")
    with start_send(to) as sender:
        sender.stdin.write("s,n\na,1\nb")
        sender.stdin.flush()
        assert stream.rows(1) == [[1, "a"]]
        sender.stdin.write("c,2\n")
        assert stream.rows(1) == [[2, "bc"]]
        assert sender.communicate(timeout=TIMEOUT) == ("accepted 2, rejected 0, unread 0\n", "")


def test_it_says_goodbye_and_flushes_even_with_no_rows(daemon, to):
    daemon.sql(TIMED)
    counts = daemon.select(COUNTS)
    assert send(to, "--producer", "p", "-", stdin="2024-01-01 00:00:01\n").returncode == 0
    assert send(to, "--producer", "p", "-", stdin="2024-01-01 00:00:02\n").returncode == 0
    daemon.post_rows("t", "2024-01-01 00:01:00\n", producer="other", goodbye=True)
    assert counts.rows(1) == [[2]]
    done = send(to, "--flush", "-")
    assert (done.returncode, done.stdout) == (0, "accepted 0, rejected 0, unread 0\n")
    assert counts.rows(1) == [[1]]


def test_each_run_is_a_producer_of_its_own(daemon, to):
    daemon.sql(TIMED)
    counts = daemon.select(COUNTS)
    with start_send(to) as slow:
        slow.stdin.write("2024-01-01 00:00:01\n")
        wait_for(lambda: daemon.metric("penstock_ingress_rows_total") == 1, "the first row")
        assert send(to, "-", stdin="2024-01-01 00:05:00\n").returncode == 0
        slow.communicate("2024-01-01 00:00:02\n2024-01-01 00:01:00\n", timeout=TIMEOUT)
    assert counts.rows(1) == [[2]]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_goodbye_but_does_not_flush(daemon, to, signal_number):
    daemon.sql(TIMED + " WITH ('scan.watermark.idle-timeout' = '0')")
    counts = daemon.select(COUNTS)
    with start_send(to, "--flush") as sender:
        sender.stdin.write("2024-01-01 00:00:01\n")
        wait_for(lambda: daemon.metric("penstock_ingress_rows_total") == 1, "the row")
        sender.send_signal(signal_number)
        assert (sender.wait(TIMEOUT), sender.stdout.read()) == (1, "accepted 1, rejected 0, unread 0\n")
    daemon.post_rows("t", "2024-01-01 00:00:02\n2024-01-01 00:01:00\n")
    assert counts.rows(1) == [[2]]


def test_an_interrupted_run_does_not_wait_for_a_stuck_job(daemon, to):
    os.mkfifo(daemon.files / "copy.csv")
    copy_to_file(daemon, "n INT")
    with start_send(to) as sender:
        sender.stdin.write("1\n")
        wait_for(lambda: daemon.metric("penstock_ingress_rows_total") == 1, "the row")
        sender.terminate()
        assert (sender.wait(TIMEOUT), sender.stdout.read()) == (1, "accepted 0, rejected 0, unread 0\n")
    with (daemon.files / "copy.csv").open() as fifo:
        assert fifo.readline() == "1\n"


def test_it_hears_at_once_that_the_daemon_has_shut_down_if_the_table_has_no_log(daemon):
    daemon.sql("""CREATE TABLE t (n INT) WITH ('durability' = 'none');
        CREATE TABLE hole (n INT) WITH ('connector' = 'blackhole'); INSERT INTO hole SELECT n FROM t""")
    with start_send(daemon.zmq) as sender:
        sender.stdin.write("1\n")
        wait_for(lambda: daemon.metric("penstock_ingress_rows_total") == 1, "the row")
        daemon.stop()
        assert (sender.wait(5), sender.stdout.read()) == (1, "accepted 1, rejected 0, unread 0\n")
        assert "shutting down" in sender.stderr.read()


def test_rate_spreads_the_rows(daemon, to):
    daemon.sql("CREATE TABLE t (n INT)")
    stream = daemon.select("SELECT n FROM t")
    started = time.monotonic()
    with start_send(to, "--rate", "1000") as sender:
        sender.stdin.write("1\n" * 600)
        for sent in range(100, 601, 100):
            stream.rows(100)
            assert time.monotonic() - started > (sent - 20) / 1000
        assert sender.communicate(timeout=TIMEOUT)[0] == "accepted 600, rejected 0, unread 0\n"


def test_a_missing_table_or_file_is_named(daemon, to, tmp_path):
    daemon.sql("CREATE TABLE plugs (n INT)")
    done = penstock("send", "--to", to, "--table", "plug", "-")
    assert (done.returncode, done.stdout) == (1, "")
    assert '"plug"' in done.stderr and '"plugs"' in done.stderr
    for path in (tmp_path / "missing", tmp_path):
        done = send(to, path)
        assert done.returncode == 1 and f"cannot read {path}" in done.stderr


def test_it_fails_within_seconds_if_nothing_answers():
    with socket.create_server(("127.0.0.1", 0)) as mute, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = [mute.getsockname()[1], closed.getsockname()[1]]
        urls = [f"{scheme}://127.0.0.1:{port}" for scheme in ("tcp", "http") for port in ports]
        senders = {url: start_send(url) for url in urls}
        for url, sender in senders.items():
            out, error = sender.communicate("1\n", timeout=15)
            assert (sender.returncode, out) == (1, "")
            assert url in error


def test_a_forgotten_session_is_an_error_not_a_hang(daemon, to):
    daemon.sql("CREATE TABLE t (n INT)")
    with start_send(to) as sender:
        sender.stdin.write("1\n")
        wait_for(lambda: daemon.metric("penstock_unread_rows_total") == 1, "the row")
        daemon.sql("DROP TABLE t; CREATE TABLE t (n INT)")
        assert sender.wait(TIMEOUT) == 1
        assert "created again" in sender.stderr.read()


def test_it_rides_through_lost_connections(daemon, to, tmp_path):
    copy_to_file(daemon, "n INT")
    rows = "".join(f"{n}\n" for n in range(400_000))
    (tmp_path / "rows").write_text(rows)

    def relay(listener: socket.socket, most_bytes: float) -> None:
        """Carries one connection to the daemon, and breaks it once `most_bytes` have passed."""
        upstream = socket.create_connection(("127.0.0.1", int(to.rpartition(":")[2])))
        with upstream, listener.accept()[0] as client, suppress(ConnectionError):
            while most_bytes > 0:
                source = select.select([upstream, client], [], [], TIMEOUT)[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                (client if source is upstream else upstream).sendall(data)
                most_bytes -= len(data)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(TIMEOUT)
        done = pool.submit(send, f"{to.rpartition(':')[0]}:{listener.getsockname()[1]}", tmp_path / "rows")
        for most_bytes in (700_000, 100_000, 900_000, math.inf):
            relay(listener, most_bytes)
        assert done.result().stdout == "accepted 400000, rejected 0, unread 0\n"
    assert (daemon.files / "copy.csv").read_text() == rows


@pytest.mark.parametrize("table_format", ENCODINGS)
def test_a_killed_run_resumes_exactly(daemon, to, tmp_path, table_format):
    copy_to_file(daemon, "n BIGINT, s CHAR(5)", f"'format' = '{table_format}'")
    numbers = range(50_000)
    (tmp_path / "rows").write_bytes(b"".join(map(ENCODINGS[table_format], numbers)))
    arguments = ["--producer", "p", "--resume", tmp_path / "rows"]
    for rows in (1, 5000):
        command = [BIN / "penstock", "send", "--to", daemon.zmq, "--table", "t", "--rate", "9000", *arguments]
        with subprocess.Popen(command) as sender:
            wait_for(lambda rows=rows: daemon.metric("penstock_ingress_rows_total") >= rows, "some rows")
            sender.kill()
    for _ in range(2):  # The second time, nothing is left to send.
        done = send(to, *arguments)
        assert (done.returncode, done.stdout) == (0, "accepted 50000, rejected 0, unread 0\n")
        assert (daemon.files / "copy.csv").read_bytes() == b"".join(map(ENCODINGS["csv"], numbers))
    assert done.stderr.endswith("rows after line 50000\n")


def test_resuming_keeps_the_header_and_the_lines_and_refuses_another_input(daemon):
    copy_to_file(daemon, "n INT, s STRING")
    start = 's,n\r\n"a\r\nb",1\r\n'
    assert send(daemon.zmq, "--producer", "p", "-", stdin=start).returncode == 0
    for other in (start[:-3], start.replace("1", "2") + "c,3\r\n"):
        done = send(daemon.zmq, "--producer", "p", "--resume", "-", stdin=other)
        assert done.returncode == 1 and "does not begin with the rows that the daemon has" in done.stderr
    done = send(daemon.zmq, "--producer", "p", "--resume", "-", stdin=start + "c,2\r\nd,x\r\n")
    assert done.stdout == "accepted 2, rejected 1, unread 0\n"
    assert 'line 5, column "n"' in done.stderr
    assert (daemon.files / "copy.csv").read_bytes() == b'1,"a\r\nb"\n2,c\n'


def resume(daemon: Daemon, rows: str | bytes) -> subprocess.CompletedProcess[str]:
    return send(daemon.zmq, "--producer", "p", "--resume", "-", stdin=rows)


@pytest.mark.parametrize("table_format", ENCODINGS)
def test_a_run_that_resumes_holds_an_unfinished_row_back(daemon, table_format):
    copy_to_file(daemon, "n BIGINT, s CHAR(5)", f"'format' = '{table_format}'")
    rows = [ENCODINGS[table_format](n) for n in range(6)]
    for whole, more in ((0, 1), (2, 3), (2, -1), (4, -2)):
        done = resume(daemon, b"".join(rows[:whole]) + rows[whole][:more])
        assert (done.returncode, done.stdout) == (1, f"accepted {whole}, rejected 0, unread 0\n")
        assert f" {whole + 1}, which was not sent" in done.stderr
    assert resume(daemon, b"".join(rows)).returncode == 0
    assert (daemon.files / "copy.csv").read_bytes() == b"".join(map(ENCODINGS["csv"], range(6)))


def test_part_of_a_packed_row_that_was_rejected_is_sent_again_whole(daemon):
    copy_to_file(daemon, "n BIGINT, s CHAR(5)", "'format' = 'packed'")
    rows = b"".join(map(ENCODINGS["packed"], range(4)))
    assert send(daemon.zmq, "--producer", "p", "-", stdin=rows[:30]).returncode == 1
    assert resume(daemon, rows).stdout == "accepted 4, rejected 1, unread 0\n"
    assert (daemon.files / "copy.csv").read_bytes() == b"".join(map(ENCODINGS["csv"], range(4)))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_only_its_line_end_may_follow_a_row_that_was_sent_without_one(daemon, end):
    copy_to_file(daemon, "n INT, s STRING")
    start = f"s,n{end}a,1{end}b,2"
    assert send(daemon.zmq, "--producer", "p", "-", stdin=start).returncode == 0
    done = resume(daemon, f"{start}0{end}")
    assert done.returncode == 1 and "sent line 3 of standard input unfinished" in done.stderr
    assert resume(daemon, start).returncode == 0
    for _ in range(2):
        assert resume(daemon, f"{start}{end}c,3\n").stdout == "accepted 3, rejected 0, unread 0\n"
    assert (daemon.files / "copy.csv").read_text() == "1,a\n2,b\n3,c\n"


def test_a_long_row_near_the_end_is_not_taken_for_an_unfinished_one(daemon):
    copy_to_file(daemon, "n INT, s STRING")
    rows = f"1,{'x' * (4600 << 10)}\n2,b\n"
    assert resume(daemon, rows).returncode == 0
    assert resume(daemon, rows + "3,c\n").returncode == 0
    assert (daemon.files / "copy.csv").read_text() == rows + "3,c\n"


def test_only_a_resume_of_the_same_input_ends_a_live_run(daemon):
    copy_to_file(daemon, "n INT, s STRING")
    with start_send(daemon.zmq, "--producer", "p") as live:
        for count, row in enumerate(("1,a\n", "2,b\n"), 1):
            live.stdin.write(row)
            wait_for(lambda count=count: daemon.metric("penstock_ingress_rows_total") == count, "its row")
            done = resume(daemon, "9,z\n")
            assert (done.returncode, done.stdout) == (1, "") and "does not begin with" in done.stderr
        assert resume(daemon, "1,a\n2,b\n3,c\n").returncode == 0
        assert "has resumed this session" in live.communicate("3,c\n", TIMEOUT)[1]
    assert (daemon.files / "copy.csv").read_text() == "1,a\n2,b\n3,c\n"


def test_a_run_that_sends_no_rows_leaves_the_bookmark(daemon):
    copy_to_file(daemon, "n INT, s STRING")
    assert resume(daemon, "1,a\n").returncode == 0
    assert send(daemon.zmq, "--producer", "p", "--flush", "-").returncode == 0
    assert resume(daemon, "1,a\n2,b\n").returncode == 0
    assert (daemon.files / "copy.csv").read_text() == "1,a\n2,b\n"


def test_wrong_usage(daemon):
    for arguments in (
        ["ftp://127.0.0.1:1"],
        ["tcp://127.0.0.1"],
        ["tcp://127.0.0.1:99999"],
        ["rdma://127.0.0.1"],
        [daemon.zmq, "--rate", 0],
        [daemon.zmq, "--resume"],
    ):
        assert send(*arguments, "-").returncode == 2, arguments
    done = send(daemon.zmq.replace("tcp", "rdma"), "-")
    assert done.returncode == 1 and "RDMA device" in done.stderr
