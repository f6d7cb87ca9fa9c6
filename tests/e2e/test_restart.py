"""What a daemon finds again after a restart, also in a data folder that is not as it left it."""

import random
import resource
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import every_operator
import pytest
from harness import BIN, TIMEOUT, Daemon, penstock, set_flags, wait_for
from test_jobs import COUNTS, EVENTS, count_into, events, stamp, written

OFTEN = set_flags("data.checkpoint_interval=10ms")
NEVER = set_flags("data.checkpoint_interval=24h")
RETAINED = EVENTS.replace(";", " WITH ('retention' = '24h');")


def restart(daemon):
    daemon.kill()
    daemon.start()


def refusal_to_start(daemon):
    done = subprocess.run(daemon.command, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x20
    path.write_bytes(data)


def test_names_keep_their_meaning(daemon):
    daemon.sql("""SET 'table.local-time-zone' = 'Asia/Tokyo';
        CREATE TABLE `a/b` (ms BIGINT, ts AS CAST(TO_TIMESTAMP_LTZ(ms, 3) AS TIMESTAMP(3)),
                            WATERMARK FOR ts AS ts);
        CREATE VIEW v AS SELECT ts FROM `a/b`; CREATE VIEW w AS SELECT * FROM v;
        DROP VIEW v; CREATE VIEW v AS SELECT 1 AS one;
        CREATE TABLE gone (n INT); DROP TABLE gone; CREATE TEMPORARY TABLE brief (n INT)""")
    shown = daemon.sql("SHOW TABLES; SHOW CREATE TABLE `a/b`; SHOW CREATE VIEW w")
    restart(daemon)
    assert daemon.sql("SHOW TABLES; SHOW CREATE TABLE `a/b`; SHOW CREATE VIEW w") == shown
    stream = daemon.select("SET 'table.local-time-zone' = 'Asia/Tokyo'; SELECT * FROM w")
    daemon.post_rows("a/b", "0\n")
    assert stream.rows(1) == [["1970-01-01 09:00:00.000"]]


def test_ended_jobs_stay_ended_and_listed(daemon):
    daemon.sql(f"""{EVENTS} {count_into("stopped")}
        CREATE TABLE once (n INT) WITH ('connector' = 'filesystem', 'path' = 'once');
        SET 'table.dml-sync' = 'true';
        SET 'pipeline.name' = 'finished'; INSERT INTO once VALUES (1); STOP JOB 'stopped'""")
    daemon.lines(
        "SET 'table.dml-sync' = 'true'; INSERT INTO once SELECT 1 / (n - 1) FROM (VALUES (1)) AS v (n)"
    )
    jobs = daemon.sql("SHOW JOBS")
    assert [job["state"] for job in jobs] == ["STOPPED", "FINISHED", "FAILED"]
    restart(daemon)
    assert sorted(daemon.sql("SHOW JOBS"), key=str) == sorted(jobs, key=str)
    assert (daemon.files / "once").read_text() == "1\n"
    assert daemon.post_rows("t", events(1))["unread"] == 1


def test_a_second_daemon_is_refused_the_folder(daemon):
    assert f"{daemon.data} is in use by another penstockd" in refusal_to_start(daemon)


@pytest.mark.parametrize("checkpoints", [OFTEN, NEVER])
def test_the_watermark_is_restored(start_daemon, checkpoints):
    daemon = start_daemon(*checkpoints)
    hop = count_into("hop").replace(
        "TUMBLE(TABLE t, DESCRIPTOR(ts),", "HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND,"
    )
    daemon.sql(EVENTS + hop)
    if checkpoints == OFTEN:
        daemon.await_checkpoint(lambda: daemon.post_rows("t", events(1, 12)))
    else:
        daemon.post_rows("t", events(1, 12))
    restart(daemon)
    before = [(stamp(-5), 1), (stamp(0), 1)]
    assert written(daemon, "hop") == before
    daemon.post_rows("t", events(2, 13, 30), flush=True)
    assert written(daemon, "hop") == [*before, (stamp(5), 2), (stamp(10), 2), (stamp(25), 1), (stamp(30), 1)]
    assert daemon.job("hop")["late_rows"] == 1


def test_the_first_producer_back_makes_no_other_late_and_one_that_left_holds_up_nothing(daemon):
    daemon.sql(EVENTS + count_into("counts"))
    for producer in ("slow", "fast", "gone"):
        daemon.post_rows("t", events(1), producer=producer, goodbye=producer == "gone")
    restart(daemon)
    daemon.post_rows("t", events(25), producer="fast")
    daemon.post_rows("t", events(2, 21), producer="slow")
    assert written(daemon, "counts") == [(stamp(0), 4)]


def test_a_restored_producer_that_never_returns_times_out(daemon):
    daemon.sql(EVENTS.replace(";", " WITH ('scan.watermark.idle-timeout' = '1s');") + count_into("counts"))
    daemon.post_rows("t", events(1), producer="dead")
    restart(daemon)
    daemon.post_rows("t", events(25), producer="alive")
    wait_for(lambda: written(daemon, "counts") == [(stamp(0), 1)], "the window")


def test_what_was_late_beside_an_idle_table_is_late_again(start_daemon):
    daemon = start_daemon(*NEVER)
    tables = EVENTS.replace(" t ", " a ") + EVENTS.replace(" t ", " b ")
    daemon.sql(f"{tables} CREATE VIEW t AS SELECT * FROM a UNION ALL SELECT * FROM b; {count_into('counts')}")
    daemon.post_rows("b", events(1), goodbye=True)
    daemon.post_rows("a", events(2, 15))
    daemon.post_rows("b", events(3, 16))
    daemon.post_rows("a", events(35))
    daemon.post_rows("b", events(17, 36))
    counts = [(stamp(0), 2), (stamp(10), 3)]
    assert written(daemon, "counts") == counts
    restart(daemon)
    assert (written(daemon, "counts"), daemon.job("counts")["late_rows"]) == (counts, 1)


@pytest.mark.parametrize("endpoint", ["zmq", "url"])
def test_send_resumes_after_both_ends_have_died(start_daemon, endpoint):
    daemon = start_daemon(lasting=True)
    daemon.sql(EVENTS + count_into("counts"))
    send = ["send", "--to", getattr(daemon, endpoint), "--table", "t", "--producer", "p", "--resume", "-"]
    assert penstock(*send, stdin=events(1, 2)).returncode == 0
    restart(daemon)
    assert penstock(*send, "--flush", stdin=events(1, 2, 3)).stdout == "accepted 3, rejected 0, unread 0\n"
    assert written(daemon, "counts") == [(stamp(0), 3)]


def test_a_job_on_a_table_with_no_log_starts_afresh_and_keeps_its_whole_results(daemon):
    daemon.sql(
        EVENTS.replace(";", " WITH ('durability' = 'none');")
        + count_into("counts").replace("INTO", "OVERWRITE")
    )
    daemon.post_rows("t", events(1, 12))
    assert list(daemon.data.glob("tables/*/*.log")) == []
    daemon.kill()
    with (daemon.files / "counts").open("a") as sink:
        sink.write("1970-01-")
    daemon.start()
    daemon.post_rows("t", events(21), flush=True)
    assert written(daemon, "counts") == [(stamp(0), 1), (stamp(20), 1)]
    assert "lost its open windows" in daemon.job("counts")["notice"]


def test_a_sink_that_was_replaced_is_not_cut(start_daemon):
    daemon = start_daemon(*OFTEN)
    daemon.sql(EVENTS + count_into("counts"))
    daemon.post_rows("t", events(1, 12))
    daemon.stop()
    others = f"{stamp(70)},7\n{stamp(80)},8\n"
    (daemon.files / "counts").write_text(others)
    daemon.start()
    daemon.post_rows("t", "", flush=True)
    assert written(daemon, "counts") == [(stamp(70), 7), (stamp(80), 8), (stamp(10), 1)]
    assert "is not as the job left it" in daemon.job("counts")["notice"]


@pytest.mark.parametrize("path", ["counts", "counts/"])
def test_what_is_added_to_a_sink_after_a_clean_stop_stays_through_later_crashes(start_daemon, path):
    daemon = start_daemon(*NEVER)
    daemon.sql(EVENTS + count_into("counts").replace("'path' = 'counts'", f"'path' = '{path}'"))
    daemon.post_rows("t", events(1, 12))
    daemon.stop()
    with (daemon.files / ("counts/part-00007" if "/" in path else path)).open("a") as sink:
        sink.write("other,7\n")
    daemon.start()
    assert "is not as the job left it" in daemon.job("counts")["notice"]
    for second in (21, 31):
        daemon.post_rows("t", events(second))
        restart(daemon)
    files = sorted(file for file in daemon.files.rglob("*") if file.is_file())
    ours = [f"{stamp(second)},1" for second in (0, 10, 20)]
    assert "".join(file.read_text() for file in files).splitlines() == [ours[0], "other,7", *ours[1:]]


def test_a_job_that_will_not_recover_says_so_if_its_table_has_a_log(daemon):
    script = EVENTS + EVENTS.replace(" t ", " u ").replace(";", " WITH ('durability' = 'none');")
    script += """CREATE TABLE o (v INT) WITH ('connector' = 'filesystem', 'path' = 'o');
        EXECUTE STATEMENT SET BEGIN INSERT INTO o SELECT v FROM t; INSERT INTO o SELECT v FROM u; END"""
    assert sum("would start afresh" in line.get("notice", "") for line in daemon.lines(script)) == 1


@pytest.mark.parametrize("rows", [1, 1500])
def test_a_missing_last_segment_is_named_and_giving_it_up_costs_no_later_row(start_daemon, rows):
    daemon = start_daemon(*NEVER, *set_flags("data.segment_size=4KiB"))
    daemon.sql(RETAINED + count_into("counts"))
    for _ in range(3):
        daemon.post_rows("t", events(1) * rows)
    daemon.stop()
    last = max(daemon.data.glob("tables/*/*.log"))
    last.unlink()
    assert f"{last} is damaged at offset 0: it is missing" in refusal_to_start(daemon)
    last.with_suffix(".last").unlink()
    daemon.start()
    assert 'rows that job "counts" had taken' in daemon.log()
    for _ in range(5):
        daemon.post_rows("t", events(2))
    restart(daemon)
    daemon.post_rows("t", events(10))
    assert written(daemon, "counts") == [(stamp(0), 3 * rows + 5)]


def test_too_little_memory_for_the_replay_costs_nothing(start_daemon):
    daemon = start_daemon(*NEVER)
    daemon.sql(f"""{EVENTS} CREATE TABLE o (v DOUBLE) WITH ('connector' = 'filesystem', 'path' = 'o');
        SET 'pipeline.name' = 'median'; INSERT INTO o SELECT PERCENTILE(v, 0.5)
        FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end""")
    daemon.post_rows("t", events(1) * 1_000_000)
    daemon.kill()
    daemon.start(*set_flags("memory.limit=8MiB"))
    assert "next start" in wait_for(lambda: daemon.job("median")["error"], "the failure")
    restart(daemon)
    daemon.post_rows("t", events(10))
    assert (daemon.job("median")["rows_in"], daemon.job("median")["rows_out"]) == (1_000_001, 1)


def test_a_folder_whose_file_has_gone_waits_for_its_return(start_daemon):
    daemon = start_daemon()
    (daemon.files / "in").mkdir()
    file = daemon.files / "in" / "rows"
    file.write_text(events(*range(100, 200_000)))
    folder = EVENTS.replace(" t ", " f ").replace(";", " WITH ('connector' = 'filesystem', 'path' = 'in');")
    fed = EVENTS.replace(" t ", " a ").replace(";", " WITH ('scan.watermark.idle-timeout' = '0');")
    daemon.sql(
        f"{folder} {fed} CREATE VIEW t AS SELECT * FROM a UNION ALL SELECT * FROM f; {count_into('c')}"
    )
    wait_for(lambda: daemon.job("c")["rows_in"], "the first rows, which then wait for the other table")
    daemon.stop()
    file.rename(daemon.folder / "away")
    daemon.start()
    assert "next start" in wait_for(lambda: daemon.job("c")["error"], "the failure")
    daemon.stop()
    (daemon.folder / "away").rename(file)
    daemon.start()
    daemon.post_rows("a", events(200_000))
    wait_for(lambda: daemon.job("c")["rows_in"] == 199_901, "every row")


def test_disk_use_follows_the_state(start_daemon):
    daemon = start_daemon(*OFTEN, *set_flags("data.segment_size=256KiB"))
    daemon.sql(EVENTS + count_into("counts"))
    for second in range(20):
        daemon.post_rows("t", events(second) * 10_000)
    wait_for(lambda: daemon.metric("penstock_log_bytes") < 100_000, "the log to shrink")
    wait_for(lambda: len(list(daemon.data.glob("tables/*/*.log"))) == 1, "its files to go")
    restart(daemon)
    daemon.post_rows("t", "", flush=True)
    assert written(daemon, "counts") == [(stamp(0), 100_000), (stamp(10), 100_000)]
    daemon.sql("STOP JOB 'counts'; DROP TABLE t")
    assert list(daemon.data.glob("tables/*")) == []


@pytest.mark.parametrize("tail", [b"\x01", b"\x00" * 5000, bytes(range(256))])
def test_a_torn_tail_is_cut_off(start_daemon, tail):
    daemon = start_daemon(*NEVER)
    daemon.sql(EVENTS + count_into("counts"))
    daemon.post_rows("t", events(1, 2))
    daemon.kill()
    (log,) = daemon.data.glob("tables/*/*.log")
    size = log.stat().st_size
    log.write_bytes(log.read_bytes() + tail)
    daemon.start()
    assert f"cut a torn tail of {len(tail)} bytes off {log} at offset {size}" in daemon.log()
    daemon.post_rows("t", events(3, 10))
    restart(daemon)
    assert written(daemon, "counts") == [(stamp(0), 3)]


def test_damage_to_any_stored_file_is_placed_and_costs_nothing_once_mended(start_daemon):
    daemon = start_daemon(*NEVER)
    daemon.sql(EVENTS + count_into("counts"))
    daemon.post_rows("t", events(1, 2))
    daemon.kill()
    seal_bytes = 24
    for pattern in ("tables/*/*.log", "tables/*/definition", "jobs/*.job"):
        (path,) = daemon.data.glob(pattern)
        for offset in (0, 8, 14, 40, path.stat().st_size - seal_bytes - 1):
            flip(path, offset)
            complaint = refusal_to_start(daemon)
            assert str(path) in complaint and "offset" in complaint, (offset, complaint)
            flip(path, offset)
    daemon.start()
    daemon.post_rows("t", events(10))
    assert written(daemon, "counts") == [(stamp(0), 2)]


@pytest.mark.parametrize("damaged", ["state", "old segment"])
def test_a_job_that_cannot_go_on_waits_for_the_next_start(start_daemon, damaged):
    daemon = start_daemon(*NEVER, *set_flags("data.segment_size=4KiB"))
    daemon.sql(EVENTS + count_into("counts"))
    for _ in range(3):
        daemon.post_rows("t", events(1) * 500)
    daemon.stop() if damaged == "state" else daemon.kill()
    path = min(daemon.data.glob("jobs/*.job" if damaged == "state" else "tables/*/*.log"))
    flip(path, -30)
    daemon.start()
    error = wait_for(lambda: daemon.job("counts")["error"], "the failure")
    assert f"{path} is damaged at offset" in error and "next start" in error
    assert (
        "already writes"
        in daemon.refusal(count_into("counts").replace("name' = 'c", "name' = 'C"))["message"]
    )
    assert daemon.post_rows("t", events(2, 10))["accepted"] == 2
    daemon.stop()
    flip(path, -30)
    daemon.start()
    assert written(daemon, "counts") == [(stamp(0), 1501)]


def test_a_job_whose_file_has_gone_can_be_given_up(daemon):
    (daemon.files / "names").write_text("1\n")
    daemon.sql(f"""{EVENTS} CREATE TABLE names (v INT) WITH ('connector' = 'filesystem', 'path' = 'names');
        CREATE TABLE hole (v INT) WITH ('connector' = 'blackhole');
        SET 'pipeline.name' = 'join'; INSERT INTO hole SELECT t.v FROM t JOIN names ON t.v = names.v""")
    daemon.kill()
    (daemon.files / "names").unlink()
    daemon.start()
    assert 'cannot open "names"' in daemon.job("join")["error"]
    assert "in use by job" in daemon.refusal("DROP TABLE t")["message"]
    daemon.sql("STOP JOB 'join'; DROP TABLE t")
    restart(daemon)
    assert daemon.sql("SHOW JOBS") == []


def test_a_full_disk_stops_acknowledgements_and_says_so(daemon):
    daemon.sql(EVENTS + count_into("counts"))
    unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (100_000, unlimited[1]))
    command = [BIN / "penstock", "send", "--to", daemon.zmq, "--table", "t", "--flush", daemon.files / "rows"]
    command[-1].write_text(events(1) * 20_000)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as sender:
        assert "waiting for the daemon: cannot write" in sender.stderr.readline()
        status, body = daemon.request("GET", "/healthz")
        assert (status, daemon.metric("penstock_disk_stalled")) == (503, 1) and "File too large" in body
        wait_for(lambda: "File too large" in daemon.log(), "the log")
        assert sender.poll() is None
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert sender.communicate(timeout=TIMEOUT)[0] == "accepted 20000, rejected 0, unread 0\n"
    assert written(daemon, "counts") == [(stamp(0), 20_000)]
    assert daemon.request("GET", "/healthz")[0] == 200


@pytest.mark.parametrize("endpoint", ["zmq", "url"])
def test_a_send_that_begins_on_a_full_disk_rides_through_a_restart(start_daemon, endpoint):
    daemon = start_daemon(lasting=True)
    daemon.sql(EVENTS + count_into("counts"))
    daemon.post_rows("t", events(1) * 500, goodbye=True)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (5000, 5000))
    command = [BIN / "penstock", "send", "--to", getattr(daemon, endpoint), "--table", "t", "--flush", "-"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as sender:
        assert "waiting for the daemon: cannot write" in sender.stderr.readline()
        restart(daemon)
        assert sender.communicate(events(2), timeout=TIMEOUT)[0] == "accepted 1, rejected 0, unread 0\n"
    assert written(daemon, "counts") == [(stamp(0), 501)]


def test_a_job_whose_table_was_removed_by_hand_waits_for_its_return(daemon):
    daemon.sql(EVENTS + count_into("counts"))
    daemon.post_rows("t", events(1))
    daemon.stop()
    (folder,) = daemon.data.glob("tables/t-*")
    folder.rename(daemon.folder / "away")
    daemon.start()
    assert f"{folder}, has gone" in daemon.job("counts")["error"]
    daemon.stop()
    (daemon.folder / "away").rename(folder)
    daemon.start()
    daemon.post_rows("t", events(10))
    assert written(daemon, "counts") == [(stamp(0), 1)]


def test_a_row_that_is_torn_within_quotes_is_cut_too(start_daemon):
    daemon = start_daemon(*OFTEN)
    daemon.sql("""CREATE TABLE t (s STRING) WITH ('durability' = 'none');
        CREATE TABLE o (s STRING) WITH ('connector' = 'filesystem', 'path' = 'o');
        INSERT INTO o SELECT s FROM t""")
    daemon.await_checkpoint(lambda: daemon.post_rows("t", '"a\nb"\n'))
    daemon.kill()
    with (daemon.files / "o").open("a") as sink:
        sink.write('"c\nd"\n"e\n')
    daemon.start()
    assert (daemon.files / "o").read_text() == '"a\nb"\n"c\nd"\n'


def starting(mode, millis=None):
    options = f"'scan.startup.mode' = '{mode}'" + (
        f", 'scan.startup.timestamp-millis' = '{millis}'" if millis else ""
    )
    return COUNTS.replace("TABLE t,", f"TABLE t /*+ OPTIONS({options}) */,")


def test_a_job_starts_in_the_past_and_meets_the_present_exactly(start_daemon):
    daemon = start_daemon(*set_flags("data.segment_size=4KiB"))
    daemon.sql(RETAINED)
    seconds = range(300)
    with ThreadPoolExecutor(1) as pool:
        for second in seconds[:100]:
            assert daemon.post_rows("t", events(second) * 20)["accepted"] == 20
        rest = pool.submit(lambda: [daemon.post_rows("t", events(second) * 20) for second in seconds[100:]])
        daemon.sql(count_into("all").replace(COUNTS, starting("earliest-offset")))
        daemon.sql(count_into("later").replace(COUNTS, starting("timestamp", 50_000)))
        stream = daemon.select(starting("timestamp", 55_000))
        rest.result()
    daemon.post_rows("t", "", flush=True)
    counts = [(stamp(second), 200) for second in seconds[::10]]
    assert stream.rows(24) == [list(count) for count in counts[6:]]
    for _ in range(2):
        wait_for(lambda: [daemon.job(name)["rows_out"] for name in ("all", "later")] == [30, 25], "the jobs")
        assert (written(daemon, "all"), written(daemon, "later")) == (counts, counts[5:])
        restart(daemon)


def test_a_timestamp_leaves_out_earlier_rows_whenever_they_come(daemon):
    daemon.sql(
        EVENTS.replace(
            ";",
            """ WITH ('retention' = '1h', 'scan.startup.mode' = 'timestamp',
        'scan.startup.timestamp-millis' = '5000')""",
        )
    )
    daemon.post_rows("t", events(4, 5, 3))
    stream = daemon.select("SELECT ts FROM t")
    latest = daemon.select("SELECT ts FROM t /*+ OPTIONS('scan.startup.mode' = 'latest-offset') */ AS other")
    daemon.post_rows("t", events(2, 6))
    assert (stream.rows(2), latest.rows(2)) == ([[stamp(5)], [stamp(6)]], [[stamp(2)], [stamp(6)]])


def test_over_says_that_it_has_not_seen_the_earlier_rows(daemon):
    daemon.sql(EVENTS)
    daemon.post_rows("t", events(1))
    stream = daemon.select("SELECT COUNT(*) OVER (ORDER BY ts) FROM t")
    daemon.post_rows("t", events(2, 3))
    assert stream.rows(1) == [[1]]
    assert [notice.partition(", ")[2] for notice in stream.notices] == [
        "which OVER, deduplication and versioned joins do not see"
    ]


def test_rows_expire_and_their_windows_are_withheld(daemon):
    daemon.sql(EVENTS.replace(";", " WITH ('retention' = '200ms')"))
    daemon.post_rows("t", events(1) * 100)
    wait_for(lambda: daemon.metric("penstock_log_bytes") < 500, "the rows to expire")
    stream = daemon.select(starting("earliest-offset"))
    daemon.post_rows("t", events(2, 11, 20))
    assert stream.rows(1) == [[stamp(10), 1]]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (EVENTS + starting("earliest-offset"), "has no 'retention'"),
        (RETAINED + starting("timestamp"), "needs 'scan.startup.timestamp-millis'"),
        (RETAINED + starting("earliest-offset", 1), "needs 'scan.startup.mode' = 'timestamp'"),
        (RETAINED + "SELECT * FROM t /*+ OPTIONS('format' = 'json') */", "not supported in a hint"),
        (RETAINED + "SELECT * FROM t AS u /*+ OPTIONS('a' = 'b') */", "no table that the job reads"),
        (RETAINED + f"CREATE VIEW v AS {starting('earliest-offset')}", "only in a query or an INSERT"),
        (RETAINED + f"{starting('earliest-offset')} UNION ALL {starting('latest-offset')}", "must agree"),
        ("CREATE TABLE t (n INT) WITH ('retention' = '1h', 'durability' = 'none')", "writes none"),
    ],
)
def test_a_start_that_cannot_be_had_is_refused(daemon, script, complaint):
    assert complaint in daemon.refusal(script)["message"]


def test_a_far_future_time_is_rejected_or_else_logged(start_daemon):
    daemon = start_daemon(*NEVER)
    daemon.sql(EVENTS.replace(";", " WITH ('watermark.max-jump' = '1h');") + count_into("counts"))
    daemon.sql(EVENTS.replace(" t ", " unguarded "))
    far = 4_000_000_000
    for seconds in ((far, 1, 2), (3, 7200, far, 4), (3000, 6000, 9000)):
        receipt = daemon.post_rows("t", events(*seconds))
        lines = [line for line, second in enumerate(seconds, 1) if second in (far, 7200)]
        assert [row["line"] for row in receipt["rejections"]] == lines
        assert all("watermark.max-jump" in row["cause"] for row in receipt["rejections"])
    restart(daemon)
    assert written(daemon, "counts") == [(stamp(0), 4), (stamp(3000), 1), (stamp(6000), 1)]
    daemon.post_rows("unguarded", events(1, far, 2))
    wait_for(lambda: f'line 2, column "ts": the event time jumps to {stamp(far)}' in daemon.log(), "the log")


STORED = Path(__file__).parent / "stored"


def finish_stored(daemon, folder):
    for table in "ab":
        daemon.post_rows(table, (folder / table).read_text(), flush=True)
    daemon.sql("".join(f"STOP JOB '{job['name']}' WITH DRAIN;" for job in daemon.sql("SHOW JOBS")))
    assert {job["error"] for job in daemon.sql("SHOW JOBS")} == {None}
    daemon.stop()


@pytest.mark.parametrize("name", ["version-1"])
def test_a_data_folder_of_each_released_version_opens_whole(tmp_path, name):
    with tarfile.open(STORED / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path)
    daemon = Daemon(tmp_path)
    try:
        finish_stored(daemon, tmp_path)
    finally:
        daemon.kill()
    assert every_operator.results(daemon.files) == every_operator.results(tmp_path / "uninterrupted")


def store_a_new_version(folder, name):
    """Not a test: see stored/README.md."""
    for part in ("uninterrupted", "interrupted"):
        data = random.Random(1)
        every_operator.write_files(folder / part / "data" / "files", data, 450)
        rows = {table: every_operator.rows(data, 450) for table in "ab"}
        daemon = Daemon(folder / part, NEVER)
        daemon.sql(every_operator.script(generated_rows=20))
        for first in (0, 150):
            for table in "ab":
                daemon.post_rows(table, "".join(rows[table][first : first + 150]))
                (daemon.folder / table).write_text("".join(rows[table][300:]))
            for job in every_operator.BOUNDED:
                wait_for(lambda daemon=daemon, job=job: daemon.job(job)["state"] == "FINISHED")
            if part == "interrupted" and first == 0:
                daemon.stop()
                daemon.start()
        penstock("send", "--to", daemon.zmq, "--table", "a", "--producer", "p", "-", stdin="ts,k,v,s\n")
        daemon.kill() if part == "interrupted" else finish_stored(daemon, daemon.folder)

    def anonymous(entry):
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(STORED / f"{name}.tar.xz", "w:xz") as archive:
        for entry in ("data", "a", "b"):
            archive.add(folder / "interrupted" / entry, entry, filter=anonymous)
        archive.add(
            folder / "uninterrupted" / "data" / "files" / "out", "uninterrupted/out", filter=anonymous
        )
