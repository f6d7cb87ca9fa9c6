"""A filesystem table that follows a file or a folder as it grows, and a sink that rolls its files."""

import gzip
import json
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from collections import Counter
from itertools import count

import pytest
from harness import BIN, TIMEOUT, penstock, set_flags, wait_for

NOTES = "id INT, note STRING"
TIMED = "ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
MINUTES = """SELECT MINUTE(window_start), COUNT(*) FROM TUMBLE(TABLE {}, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
             GROUP BY window_start, window_end"""
OFTEN = set_flags("data.checkpoint_interval=10ms")
LONG_AGO = (0, 0)


def table(name, columns, path, **options):
    """In an option's name, __ stands for a dot and _ for a hyphen."""
    more = "".join(f", '{k.replace('__', '.').replace('_', '-')}' = '{v}'" for k, v in options.items())
    return f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', 'path' = '{path}'{more});"


def followed(name, columns, path, idle=None, **options):
    if idle is not None:
        options["scan__watermark__idle_timeout"] = idle
    return table(name, columns, path, source__monitor_interval="5ms", **options)


def append(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def drop(path, text, times=None):
    """Writes a file under a hidden name, and renames it."""
    hidden = path.with_name(".new")
    append(hidden, text)
    if times:
        os.utime(hidden, times)
    hidden.rename(path)


def lines(path):
    return path.read_text().split("\n")[:-1] if path.exists() else []


def notes(ids):
    return "".join(f"{n},note {n}\n" for n in ids)


def at(*minutes):
    return "".join(f"2024-01-31 09:{minute:02}:30\n" for minute in minutes)


class Copy:
    """A job that copies the ids in the folder "in" to a file."""

    def __init__(self, daemon, columns=NOTES, **options):
        self.daemon, self.folder, self.marks = daemon, daemon.files / "in", count(-1, -1)
        self.format = options.get("format", "csv")
        daemon.sql(f"""{followed("src", columns, "in", **options)} {table("dst", "id INT", "out")}
                       SET 'pipeline.name' = 'copy'; INSERT INTO dst SELECT id FROM src""")

    def ids(self):
        """Those that came through, once whatever is in the folder now has been looked at twice."""
        for mark in (next(self.marks) for _ in range(2)):
            row = {"csv": f"{mark},\n", "json": f'{{"id": {mark}}}\n', "packed": struct.pack("<i", mark)}
            drop(self.folder / f"mark{mark}.log", row[self.format])
            self.wait_for(mark)
        return [n for n in map(int, lines(self.daemon.files / "out")) if n >= 0]

    def wait_for(self, number):
        def has_come():
            job = self.daemon.job("copy")
            assert job["state"] == "RUNNING", job
            return str(number) in lines(self.daemon.files / "out")

        wait_for(has_come, f"row {number}")

    def failure(self):
        wait_for(lambda: self.daemon.job("copy")["state"] == "FAILED")
        return self.daemon.job("copy")["error"]


class Minutes:
    """A job that counts the rows of each minute in the folder "in"."""

    def __init__(self, daemon, **options):
        self.daemon = daemon
        daemon.sql(f"""{followed("src", TIMED, "in", **options)} {table("dst", "m BIGINT, n BIGINT", "out")}
                       SET 'pipeline.name' = 'minutes'; INSERT INTO dst {MINUTES.format("src")}""")

    def expect(self, *rows):
        wait_for(lambda: len(lines(self.daemon.files / "out")) >= len(rows), "windows")
        assert lines(self.daemon.files / "out") == list(rows)
        assert self.daemon.metric("penstock_late_rows_total", query="minutes") == 0

    def wait_for(self, words):
        wait_for(lambda: words in self.daemon.job("minutes")["waiting_for"], words)


def test_new_files_are_read_each_with_its_header(daemon):
    copy = Copy(daemon)
    assert daemon.job("copy")["waiting_for"] == 'rows from table "src"; none has come since the job started'
    append(copy.folder / "a.csv", "id,note\n1,a\n")
    append(copy.folder / "below" / "b.csv", "note;id\nb;2\n")
    append(copy.folder / "_c.csv", "3,c\n")
    append(copy.folder / ".tmp" / "d.csv", "4,d\n")
    os.mkfifo(copy.folder / "pipe")
    (copy.folder / "current").symlink_to("a.csv")
    assert sorted(copy.ids()) == [1, 2]
    (copy.folder / "_c.csv").rename(copy.folder / "c.csv")
    append(copy.folder / "below" / "b.csv", "e;5\n")
    assert sorted(copy.ids()) == [1, 2, 3, 5]


def as_csv(ids):
    return "id,note\r\n" + "".join(f'{n},"caf\u00e9\n{n}"\r\n' for n in ids)


def as_json(ids):
    return json.dumps([{"id": n, "note": "a"} for n in ids], indent=1)


@pytest.mark.parametrize(
    ("kind", "encode"),
    [
        ("csv", lambda ids: as_csv(ids).encode()),
        ("csv", lambda ids: as_csv(ids).encode("utf-16")),
        ("csv", lambda ids: gzip.compress(as_csv(ids).encode())),
        ("json", lambda ids: as_json(ids).encode()),
        ("json", lambda ids: gzip.compress(as_json(ids).encode("utf-16"))),
        ("packed", lambda ids: struct.pack(f"<{len(ids)}i", *ids)),
    ],
    ids=["csv", "utf-16", "gzip", "json-array", "all-three", "packed"],
)
def test_a_file_that_is_being_copied_in_survives_a_crash(start_daemon, kind, encode):
    daemon = start_daemon(*OFTEN)
    copy = Copy(daemon, "id INT" if kind == "packed" else NOTES, format=kind)
    ids = list(range(3000))
    data = encode(ids)
    cuts = [0, 1, 3, 11, *sorted(random.Random(1).sample(range(12, len(data)), 5)), len(data) - 1, len(data)]
    for step, (begin, end) in enumerate(zip(cuts, cuts[1:], strict=False)):
        append(copy.folder / "slow", data[begin:end])
        so_far = copy.ids()
        assert so_far == ids[: len(so_far)]
        if step == 6:
            daemon.kill()
            daemon.start()
    assert so_far == ids


def test_a_last_line_waits_for_its_end_while_the_file_may_grow(daemon):
    copy = Copy(daemon, "note STRING, id INT", format="json")
    append(copy.folder / "a", '{"id": 1}\n{"id": 2}')
    assert copy.ids() == [1]
    append(copy.folder / "a", '\n{"id"')
    assert copy.ids() == [1, 2]
    drop(copy.folder / "old", '{"id": 3}', LONG_AGO)
    drop(copy.folder / "torn", '[{"id": 4}, {"id": 5', LONG_AGO)
    assert sorted(copy.ids()) == [1, 2, 3, 4]


def test_a_last_line_is_taken_once_the_file_is_idle(daemon):
    copy = Copy(daemon, idle="20ms")
    append(copy.folder / "a", "1,a\n2,b")
    copy.wait_for(2)
    append(copy.folder / "a", "\r\n3,c")
    copy.wait_for(3)
    assert copy.ids() == [1, 2, 3]
    append(copy.folder / "a", "ut\n")
    assert "in/a, line 3: the line was taken as a row when the file had stopped growing" in copy.failure()


def test_a_bad_row_is_named_by_its_own_files_line(daemon):
    copy = Copy(daemon)
    append(copy.folder / "a", "id,note\n1,a\n")
    append(copy.folder / "b", notes(range(2, 9)))
    copy.ids()
    append(copy.folder / "a", "9,a\nx,a\n")
    assert 'in/a, line 4, column "id": "x" is not an INT' in copy.failure()


def test_a_damaged_file_is_a_bad_row(daemon):
    copy = Copy(daemon, errors="skip")
    drop(copy.folder / "a.gz", gzip.compress(b"1,a\n") + b"not gzip at all")
    assert copy.ids() == [1]
    assert daemon.metric("penstock_rejected_rows_total", table="src") == 1


def test_rotation_reads_each_row_once(start_daemon):
    daemon = start_daemon(*OFTEN)
    copy = Copy(daemon, source__path__regex_pattern=r".*\.log")
    log, first = copy.folder / "app.log", copy.folder / "app.log.1"
    append(log, notes([1]))
    append(copy.folder / "app.log.txt", notes([99]))
    assert copy.ids() == [1]
    log.rename(first)
    append(first, notes([2]))
    append(log, notes([3]))
    assert copy.ids() == [1, 2, 3]
    # Only a checkpoint that began after this knows the second log, which is about to lose its name.
    for _ in range(2):
        daemon.await_checkpoint(copy.ids)
    daemon.kill()
    append(copy.folder / "app.log.2.gz", gzip.compress(first.read_bytes()))
    append(log, notes([4]))
    log.rename(first)
    append(log, notes([5]))
    daemon.start()
    assert copy.ids() == [1, 2, 3, 4, 5]


def test_no_rename_during_a_look_makes_a_file_new(daemon):
    for n in range(100):
        append(daemon.files / "in" / f"log.{n}", notes([n]))
    copy = Copy(daemon)
    copy.ids()
    for first in range(150):
        for n in reversed(range(first, first + 100)):
            (copy.folder / f"log.{n}").rename(copy.folder / f"log.{n + 1}")
    assert sorted(copy.ids()) == list(range(100))


def test_files_that_shrink_or_are_replaced(daemon):
    copy = Copy(daemon)
    path, expected = copy.folder / "a", []

    def gives(*ids):
        expected.extend(ids)
        assert copy.ids() == expected

    drop(path, notes(range(300)))
    gives(*range(300))
    drop(path, notes(range(302)))  # A longer copy.
    gives(300, 301)
    os.truncate(path, len(notes(range(200))))  # Cut back, and written again.
    gives()
    append(path, notes(range(200, 303)))
    gives(302)
    path.write_text(notes([7]))  # Emptied, as by copytruncate.
    gives(7)
    drop(path, notes([8, 9]))
    gives(8, 9)
    path.unlink()
    gives()
    drop(path, notes([8, 9]))
    gives(8, 9)


def test_a_folder_that_is_away_or_copied_is_not_read_again(start_daemon):
    daemon = start_daemon(*OFTEN)
    copy = Copy(daemon)
    append(copy.folder / "a", notes([1]))
    assert copy.ids() == [1]
    away = copy.folder.rename(daemon.files / "away")
    daemon.stop()
    daemon.start()
    append(away / "a", notes([2]))
    shutil.copytree(away, daemon.files / "back").rename(copy.folder)
    assert copy.ids() == [1, 2]


def test_no_link_leads_out_of_the_root(daemon, tmp_path):
    copy = Copy(daemon)
    append(tmp_path / "outside" / "a", notes([1]))
    copy.folder.mkdir(parents=True)
    (copy.folder / "file").symlink_to(tmp_path / "outside" / "a")
    (copy.folder / "folder").symlink_to(tmp_path / "outside")
    assert copy.ids() == []


def test_files_of_one_look_make_no_row_late_and_then_let_go(daemon):
    minutes = Minutes(daemon)
    for name, text in {"a": at(2, 3, 6), "b": at(0, 1, 4), "c": at(3), "empty": ""}.items():
        drop(daemon.files / "new" / name, text, LONG_AGO)
    (daemon.files / "new").rename(daemon.files / "in")
    minutes.expect("0,1", "1,1", "2,1", "3,2", "4,1")
    minutes.wait_for('table "src" is at 2024-01-31 09:06:30.000, held by its source')


def test_a_growing_file_holds_the_watermark_even_after_a_crash(start_daemon):
    daemon = start_daemon(*OFTEN)
    append(daemon.files / "in" / "slow", at(0, 1))
    append(daemon.files / "in" / "fast", at(0, 5))
    minutes = Minutes(daemon, idle="1h")
    minutes.expect("0,2")
    minutes.wait_for('held by file "in/slow"')
    daemon.kill()
    daemon.start()
    append(daemon.files / "in" / "fast", at(7))
    append(daemon.files / "in" / "slow", at(1, 2))
    minutes.expect("0,2", "1,2")
    (daemon.files / "in" / "slow").unlink()
    minutes.expect("0,2", "1,2", "2,1", "5,1")


def test_an_idle_file_lets_the_watermark_go(daemon):
    append(daemon.files / "in" / "slow", at(0, 1))
    append(daemon.files / "in" / "fast", at(0, 5))
    Minutes(daemon, idle="200ms").expect("0,2", "1,1")


@pytest.mark.parametrize("idle", [None, "50ms"])
def test_a_quiet_table_holds_a_union_back_unless_it_has_an_idle_timeout(daemon, idle):
    drop(daemon.files / "a" / "1", at(0, 1), LONG_AGO)
    drop(daemon.files / "b" / "1", at(0, 5), LONG_AGO)
    stream = daemon.select(f"""{followed("a", TIMED, "a", idle)} {followed("b", TIMED, "b")}
        CREATE VIEW v AS SELECT * FROM a UNION ALL SELECT * FROM b; {MINUTES.format("v")}""")
    assert stream.rows(1) == [[0, 2]]
    if idle is None:
        drop(daemon.files / "a" / "2", at(1, 2), LONG_AGO)
    assert stream.rows(1) == [[1, 1 if idle else 2]]


def test_kills_amid_many_files_lose_and_double_nothing(start_daemon):
    daemon = start_daemon(*OFTEN)
    for n in range(2000):
        append(daemon.files / "in" / f"{n % 10}" / f"{n}", notes(range(5 * n, 5 * n + 5)))
    copy = Copy(daemon)
    for round_number in range(1, 5):
        wait_for(lambda least=2000 * round_number: len(lines(daemon.files / "out")) >= least)
        daemon.kill()
        append(copy.folder / "0" / "0", notes([9999 + round_number]))
        daemon.start()
    assert sorted(copy.ids()) == list(range(10_004))


def test_run_follows_one_file_until_interrupted(tmp_path):
    script = followed("src", NOTES, "app.log") + "SELECT id FROM src"
    with (tmp_path / "out").open("w") as out:
        command = [BIN / "penstock", "run", "--format", "csv", "-e", script]
        process = subprocess.Popen(command, cwd=tmp_path, stdout=out)
    try:
        append(tmp_path / "app.log", notes([1]))
        wait_for(lambda: lines(tmp_path / "out") == ["id", "1"])
        (tmp_path / "app.log").rename(tmp_path / "app.log.1")
        append(tmp_path / "app.log.1", notes([2]))
        append(tmp_path / "app.log", notes([3]))
        wait_for(lambda: lines(tmp_path / "out") == ["id", "1", "2", "3"])
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 0
    finally:
        process.kill()


@pytest.mark.parametrize("pattern", [r"2024/\w\.csv", r"/.*/in/2024/[^/]*\.csv"])
def test_a_pattern_chooses_among_a_bounded_folders_files(tmp_path, pattern):
    for n, name in enumerate(["2024/a.csv", "2024/a.csv.bak", "2023/a.csv"]):
        append(tmp_path / "in" / name, notes([n]))
    script = table("src", NOTES, "in", source__path__regex_pattern=pattern) + "SELECT id FROM src"
    assert penstock("run", "--format", "csv", "-e", script, cwd=tmp_path).stdout == "id\n0\n"


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [
        ("in", {"source__monitor_intervall": "1s"}, "source.monitor-interval"),
        ("in", {"source__monitor_interval": "0"}, "must be at least 1 ms"),
        ("in", {"source__path__regex_pattern": "*.csv"}, r"for *.csv, write .*\.csv"),
        ("/dev/stdin", {"source__monitor_interval": "1s"}, "cannot be followed"),
        ("in", {"sink__rolling_policy__file_size": "0"}, "must be at least 1 byte"),
        ("in", {"sink__rolling_policy__file_size": "big"}, "a size such as"),
        ("file", {"sink__rolling_policy__file_size": "1m"}, "only a folder's part files can roll"),
    ],
)
def test_refusals(tmp_path, path, options, words):
    append(tmp_path / "file", "")
    use = "SELECT * FROM t" if "source" in str(options) else "INSERT INTO t VALUES (1, 'a')"
    done = penstock("run", "-e", table("t", NOTES, path, **options) + use, cwd=tmp_path)
    assert done.returncode == 1
    assert words in done.stderr


def test_parts_keep_to_their_size(tmp_path):
    rows = [f'{n},"a\n{n}"\n' for n in range(100, 400)]
    rows.insert(200, f"0,{'x' * 2000}\n")
    append(tmp_path / "in", "".join(rows))
    sink = table("dst", NOTES, "out", sink__rolling_policy__file_size="1 kb")
    script = f"{table('src', NOTES, 'in')} {sink} INSERT INTO dst SELECT * FROM src"
    assert penstock("run", "-e", script, cwd=tmp_path).returncode == 0
    cuts = [0, 85, 170, 200, 201, 286, 301]
    assert [part.read_text() for part in sorted((tmp_path / "out").iterdir())] == [
        "".join(rows[begin:end]) for begin, end in zip(cuts, cuts[1:], strict=False)
    ]


@pytest.mark.parametrize("option", ["rollover_interval", "inactivity_interval"])
def test_parts_roll_by_time(daemon, option):
    daemon.sql(f"""CREATE TABLE src ({NOTES});
        {table("dst", NOTES, "out", **{f"sink__rolling_policy__{option}": "20ms"})}
        INSERT INTO dst SELECT * FROM src""")
    for n in range(2):
        part = daemon.files / "out" / f"part-0000{n}"
        daemon.post_rows("src", notes([n]))
        wait_for(lambda part=part: lines(part) and time.time() > part.stat().st_mtime + 0.05)
        assert part.read_text() == notes([n])


def test_a_rolling_sink_feeds_a_follower(start_daemon):
    daemon = start_daemon(*set_flags("data.checkpoint_interval=24h"))
    rolling = table("parts", NOTES, "in", csv__header="true", sink__rolling_policy__file_size="4k")
    daemon.sql(f"CREATE TABLE fed ({NOTES}); {rolling} INSERT INTO parts SELECT * FROM fed")
    copy = Copy(daemon)

    def send(ids):
        daemon.post_rows("fed", notes(ids))
        copy.wait_for(ids[-1])

    send(range(700))
    daemon.stop()
    daemon.start()
    send(range(700, 1400))
    assert copy.ids() == list(range(1400))
    # A crash takes the last parts back, and the follower may have seen both versions of them.
    daemon.kill()
    daemon.start()
    send(range(1400, 2100))
    counts = Counter(copy.ids())
    assert sorted(counts) == list(range(2100))
    assert {n for n in counts if counts[n] > 1} <= set(range(700, 1400))
