"""One job on several daemons, over a real Kafka."""

import random

import pytest
from harness import penstock, wait_for
from split_queries import CAMPAIGNS, EXTRA_QUERIES, QUERIES, expected_rows, make_rows, stream_table
from topics import Topic

pytestmark = pytest.mark.xdist_group("kafka")

# So that a daemon's death is noticed soon.
HASTE = {
    "properties_session_timeout_ms": 3000,
    "properties_heartbeat_interval_ms": 100,
    "properties_transaction_timeout_ms": 4000,
    "properties_fetch_wait_max_ms": 50,
    "scan_watermark_idle__timeout": 0,
}
SECONDS = 30


class Jobs:
    """Some queries, each as a group of its own, over the same two topics."""

    def __init__(self, kafka, queries, **options):
        self.queries = queries
        self.inputs = {name: Topic(kafka, 6) for name in "ab"}
        self.outputs = {name: Topic(kafka) for name in queries}
        self.script = "SET 'scale-out.commit-interval' = '50ms';"
        for name, topic in self.inputs.items():
            self.script += f"{stream_table(name)} WITH ({topic.options(**{**HASTE, **options})});"
        self.script += f"{CAMPAIGNS};"
        for name, (columns, query) in queries.items():
            self.script += f"""CREATE TABLE {name} ({columns}) WITH ({self.outputs[name].options()});
                               SET 'pipeline.name' = '{name}';
                               SET 'scale-out.group' = '{self.outputs[name].name}';
                               INSERT INTO {name} {query};"""

    def start_on(self, daemon, folder):
        (daemon.files / "campaigns.csv").write_text((folder / "campaigns.csv").read_text())
        daemon.sql(self.script)
        return daemon

    def write(self, rows, first_second, end_second):
        for name, topic in self.inputs.items():
            topic.write(row for second in range(first_second, end_second) for row in rows[name][second])

    def close_windows(self):
        for topic in self.inputs.values():
            topic.write(["3600000,0,1,0"] * 6)

    def await_shares(self, daemons):
        """Until each daemon has a third, a half or all of the 12 ranges of every job."""
        share = f"merges {12 // len(daemons)} of the 12 ranges"
        for daemon in daemons:
            for name in self.queries:
                wait_for(lambda d=daemon, n=name: share in d.job(n)["waiting_for"], f"the share of {name}")

    def check(self, folder):
        for name, (_, query) in self.queries.items():
            expected = expected_rows(folder, query)
            assert sorted(self.outputs[name].await_count(len(expected))) == expected, name


def test_three_daemons_give_the_rows_of_one_through_a_kill_a_join_and_a_leave(kafka, start_daemon, tmp_path):
    rows = make_rows(tmp_path, SECONDS)
    jobs = Jobs(kafka, QUERIES)
    daemons = [jobs.start_on(start_daemon(), tmp_path) for _ in range(3)]
    jobs.await_shares(daemons)
    jobs.write(rows, 0, 8)
    for topic in jobs.outputs.values():
        topic.await_count(1)
    for name in QUERIES:
        for daemon in daemons:
            wait_for(lambda d=daemon, n=name: d.job(n)["rows_in"] > 0 and d.job(n)["rows_out"] > 0)

    seen = daemons[0].job("window_join")["rows_in"]
    jobs.write(rows, 8, 14)
    wait_for(lambda: daemons[0].job("window_join")["rows_in"] > seen)
    killed = daemons.pop(0)
    killed.kill()
    jobs.write(rows, 14, 18)
    daemons.append(jobs.start_on(start_daemon("--set", "engine.grouping=sort"), tmp_path))
    jobs.write(rows, 18, 22)
    jobs.await_shares(daemons)
    jobs.write(rows, 22, 26)
    daemons.pop(0).stop()
    killed.start()  # It is in the groups again by itself.
    jobs.write(rows, 26, SECONDS)
    jobs.close_windows()
    jobs.check(tmp_path)
    jobs.await_shares([*daemons, killed])
    assert all(daemon.job(name)["late_rows"] == 0 for daemon in daemons for name in QUERIES)


def test_bounded_topics_end_the_job_on_every_daemon(kafka, start_daemon, tmp_path):
    rows = make_rows(tmp_path, 6)
    jobs = Jobs(kafka, EXTRA_QUERIES, scan_bounded_mode="latest-offset")
    jobs.write(rows, 0, 6)
    daemons = [jobs.start_on(start_daemon(), tmp_path) for _ in range(2)]
    for daemon in daemons:
        wait_for(lambda d=daemon: {job["state"] for job in d.sql("SHOW JOBS")} == {"FINISHED"})
    jobs.check(tmp_path)


def test_a_restart_of_the_broker_changes_no_result(kafka, start_daemon, tmp_path):
    rows = make_rows(tmp_path, 12)
    jobs = Jobs(kafka, {"hop": EXTRA_QUERIES["hop"]})
    daemons = [jobs.start_on(start_daemon(), tmp_path) for _ in range(2)]
    jobs.await_shares(daemons)
    jobs.write(rows, 0, 6)
    jobs.outputs["hop"].await_count(1)
    kafka.stop()
    wait_for(lambda: "cannot use Kafka" in daemons[0].job("hop")["waiting_for"])
    kafka.start()
    jobs.write(rows, 6, 12)
    jobs.close_windows()
    jobs.check(tmp_path)


def test_ysb_exchanges_under_a_hundredth_of_its_input(kafka, start_daemon, tmp_path):
    make_rows(tmp_path, 1)
    jobs = Jobs(kafka, {"ysb": QUERIES["ysb"]})
    jobs.script = jobs.script.replace("'50ms'", "'500ms'")
    daemons = [jobs.start_on(start_daemon(), tmp_path) for _ in range(3)]
    jobs.await_shares(daemons)
    before = sum(daemon.metric("penstock_exchange_bytes_total", direction="sent") for daemon in daemons)
    chance = random.Random(1)
    block = [
        f",{chance.randrange(1000)},{chance.randrange(3)},{chance.randrange(10**9)}\n" for _ in range(2000)
    ]
    messages = ["".join(f"{ms}{row}" for row in block) for ms in range(0, 3000, 10)]
    jobs.inputs["a"].write(messages)
    jobs.close_windows()
    views = sum(int(row.split(",")[2]) for row in jobs.outputs["ysb"].await_count(300))
    assert views == 300 * sum(row.split(",")[2] == "0" for row in block)
    sent = sum(daemon.metric("penstock_exchange_bytes_total", direction="sent") for daemon in daemons)
    assert 0 < sent - before < sum(map(len, messages)) / 100


def test_idle_partitions_hold_back_no_daemon(kafka, start_daemon, tmp_path):
    make_rows(tmp_path, 1)
    jobs = Jobs(kafka, {"sum_per_key": QUERIES["sum_per_key"]}, scan_watermark_idle__timeout="500ms")
    jobs.await_shares([jobs.start_on(start_daemon(), tmp_path) for _ in range(2)])
    jobs.inputs["a"].write(["0,7,0,1", "10,7,0,2", "5000,7,0,4"], partition=3)
    assert jobs.outputs["sum_per_key"].await_count(1) == ["1970-01-01 00:00:00.000,7,3"]


def test_a_daemon_with_another_query_fails_and_leaves_the_group_alone(kafka, start_daemon, tmp_path):
    rows = make_rows(tmp_path, 2)
    jobs = Jobs(kafka, {"sum_per_key": QUERIES["sum_per_key"]})
    first = jobs.start_on(start_daemon(), tmp_path)
    jobs.write(rows, 0, 2)
    jobs.outputs["sum_per_key"].await_count(1)
    assert (
        "shared with other daemons"
        in first.lines("STOP JOB 'sum_per_key' WITH DRAIN")[-1]["error"]["message"]
    )
    for other in ["MAX(v)", "SUM(v) * 100"]:
        done = penstock("run", "-e", jobs.script.replace("SUM(v)", other), cwd=tmp_path)
        assert done.returncode == 1
        assert "belongs to another job" in done.stderr
    jobs.close_windows()
    jobs.check(tmp_path)


def start_sums(kafka, daemon, folder, **options):
    make_rows(folder, 1)
    jobs = Jobs(kafka, {"sum_per_key": QUERIES["sum_per_key"]}, **options)
    jobs.await_shares([jobs.start_on(daemon, folder)])
    return jobs, jobs.inputs["a"], jobs.outputs["sum_per_key"]


def test_a_group_that_has_lost_its_offsets_does_not_merge_its_old_states(kafka, daemon, tmp_path):
    jobs, source, results = start_sums(kafka, daemon, tmp_path)
    source.write(["0,7,0,1"])
    wait_for(lambda: source.committed(results.name)[0] == 1)
    daemon.sql("STOP JOB 'sum_per_key'")
    source.delete_group(results.name)
    done = penstock("run", "-e", jobs.script, cwd=tmp_path)
    assert (done.returncode, "which would count twice" in done.stderr) == (1, True)


def test_a_partition_that_is_added_is_read_from_its_beginning(kafka, daemon, tmp_path):
    options = {"scan_startup_mode": "latest-offset", "scan_topic__partition__discovery_interval": "200ms"}
    _, source, results = start_sums(kafka, daemon, tmp_path, **options)
    wait_for(lambda: source.committed(results.name) == [0] * 6)
    source.grow(7)
    source.write(["0,7,0,1"], partition=6)
    wait_for(lambda: source.committed(results.name)[6] == 1)
    daemon.stop()
    source.grow(8)
    source.write(["0,7,0,2"], partition=7)
    source.write(["3600000,0,1,0"] * 8)
    daemon.start()
    assert results.await_count(1) == ["1970-01-01 00:00:00.000,7,3"]


def test_a_group_goes_on_without_deleted_input_if_it_may(kafka, daemon, tmp_path):
    jobs, source, results = start_sums(kafka, daemon, tmp_path, properties_auto_offset_reset="earliest")
    wait_for(lambda: source.committed(results.name) == [0] * 6)
    daemon.stop()
    source.write(["0,7,0,1", "0,7,0,2"], partition=0)
    source.delete_before(0, 1)
    jobs.close_windows()
    daemon.start()
    assert results.await_count(1) == ["1970-01-01 00:00:00.000,7,2"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_partitions_that_are_ahead_wait_while_memory_is_short(kafka, is_shared):
    """Partition 1 is ten times as far on in time, and its rows would not fit if it were read as it comes."""
    source, results = Topic(kafka, 2), Topic(kafka)
    for partition, step in enumerate([1, 10]):
        blocks = ("".join(f"{n * step * 10},0,0,{v}\n" for v in range(1000)) * 5 for n in range(600))
        source.write(blocks, partition=partition)
    script = f"""{stream_table("a")} WITH ({source.options(scan_bounded_mode="latest-offset", **HASTE)});
        CREATE TABLE out (n BIGINT, x DOUBLE) WITH ({results.options()});
        {f"SET 'scale-out.group' = '{results.name}';" if is_shared else ""}
        INSERT INTO out SELECT COUNT(*), PERCENTILE(v, 0.5)
        FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '0.1' SECOND) GROUP BY window_start, window_end"""
    done = penstock("run", "--set", "memory.limit=32MiB", "-e", script)
    assert done.returncode == 0, done.stderr
    assert sum(int(row.split(",")[0]) for row in results.await_count(600)) == 6_000_000
