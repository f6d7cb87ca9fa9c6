"""GET /metrics: its names, labels and values."""

import re
from datetime import UTC, datetime

import zmq
from harness import ROOT, Daemon, lasting_address, penstock, set_flags, wait_for

LABELS = {
    "penstock_hbm_capacity_bytes": {"backend"},
    "penstock_hbm_used_bytes": {"backend"},
    "penstock_dram_used_bytes": set(),
    "penstock_memory_limit_bytes": set(),
    "penstock_dram_bandwidth_limit_bytes_per_second": set(),
    "penstock_dram_bandwidth_bytes_per_second": {"source"},
    "penstock_hbm_bandwidth_bytes_per_second": {"source"},
    "penstock_memory_mapped_bytes": set(),
    "penstock_dram_workers": set(),
    "penstock_ingress_paused_seconds_total": set(),
    "penstock_hbm_spills_total": set(),
    "penstock_knob": {"impact"},
    "penstock_kpa_allocations_total": {"tier", "impact"},
    "penstock_numa_nodes": set(),
    "penstock_remote_read_ratio": {"source"},
    "penstock_numa_read_bytes_total": {"from", "source"},
    "penstock_placement_changes_total": set(),
    "penstock_placement_stolen_tasks_total": set(),
    "penstock_serial_seconds_total": set(),
    "penstock_refused_messages_total": set(),
    "penstock_rdma_connections": set(),
    "penstock_rdma_slots": {"state"},
    "penstock_rdma_received_bytes_total": {"read"},
    "penstock_rdma_disconnects_total": {"cause"},
    "penstock_ingress_rows_total": {"table", "transport"},
    "penstock_rejected_rows_total": {"table"},
    "penstock_unread_rows_total": {"table"},
    "penstock_log_bytes": {"table"},
    "penstock_disk_stalled": set(),
    "penstock_connector_up": {"table"},
    "penstock_connector_retries_total": {"table"},
    "penstock_exchange_bytes_total": {"query", "direction"},
    "penstock_backpressure_seconds_total": {"table"},
    "penstock_watermark_timestamp_seconds": {"table"},
    "penstock_skipped_rows_total": {"query"},
    "penstock_late_rows_total": {"query"},
    "penstock_withheld_rows_total": {"query"},
    "penstock_output_rows_total": {"query"},
    "penstock_state_bytes": {"query"},
    "penstock_job_waiting_seconds": {"query"},
    "penstock_job_watermark_timestamp_seconds": {"query"},
    "penstock_target_delay_seconds": set(),
    "penstock_output_delay_seconds": {"query"},
    "penstock_job_state": {"query", "state"},
}

TABLES = """CREATE TABLE t (ts TIMESTAMP(3), k INT, WATERMARK FOR ts AS ts);
            CREATE TABLE hole (k INT, n BIGINT) WITH ('connector' = 'blackhole')"""
JOB = """SET 'pipeline.name' = 'counts';
         INSERT INTO hole SELECT k, COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
         GROUP BY window_start, window_end, k"""


def rows(*times: str) -> str:
    return "".join(f"2024-01-01 00:{time},{key}\n" for key, time in enumerate(times))


def page(daemon: Daemon) -> str:
    status, text = daemon.request("GET", "/metrics")
    assert status == 200
    return text


def states(daemon: Daemon, query: str) -> dict[str, float | None]:
    names = ("running", "finished", "stopped", "failed")
    return {name: daemon.metric("penstock_job_state", query=query, state=name) for name in names}


def test_every_metric_is_declared_from_the_start_and_documented(daemon):
    for mark in ("HELP", "TYPE"):
        assert sorted(re.findall(rf"^# {mark} (\w+) \w", page(daemon), re.MULTILINE)) == sorted(LABELS)
    manual = (ROOT / "docs" / "metrics.md").read_text()
    assert set(re.findall(r"^\| `(penstock_\w+)`", manual, re.MULTILINE)) == set(LABELS)


def test_every_metric_has_exactly_its_labels(daemon):
    daemon.sql(f"{TABLES}; {JOB}")
    daemon.sql(f"""CREATE TABLE away (k INT, n BIGINT) WITH ('connector' = 'kafka', 'topic' = 'away',
                     'properties.bootstrap.servers' = '{lasting_address()}',
                     'scan.startup.mode' = 'latest-offset');
                   SET 'scale-out.group' = 'g'; INSERT INTO hole SELECT * FROM away""")
    daemon.post_rows("t", rows("00:01"))
    found = {}
    for name, labels in re.findall(r"^(\w+?)(?:_bucket|_sum|_count)?(\{.*\})? ", page(daemon), re.MULTILINE):
        assert found.setdefault(name, keys := set(re.findall(r'(\w+)="', labels)) - {"le"}) == keys
    assert found == LABELS


def test_memory_figures_say_what_they_are(start_daemon):
    settings = ["memory.limit=256MiB", "memory.hbm.mode=emulate", "memory.hbm.capacity=32MiB"]
    settings += ["memory.knob=0.25,1", "engine.grouping=sort"]
    daemon = start_daemon(*set_flags(*settings))
    assert daemon.metric("penstock_memory_limit_bytes") == 256 << 20
    assert daemon.metric("penstock_hbm_capacity_bytes", backend="emulated") == 32 << 20
    assert daemon.metric("penstock_dram_bandwidth_limit_bytes_per_second") == 10e9
    assert [daemon.metric("penstock_knob", impact=impact) for impact in ("low", "high")] == [0.25, 1]
    assert daemon.metric("penstock_kpa_allocations_total") == 0

    daemon.sql(f"{TABLES}; {JOB}")
    daemon.post_rows("t", rows(*["00:01"] * 50_000))
    assert daemon.metric("penstock_dram_used_bytes") > 0
    assert daemon.metric("penstock_state_bytes", query="counts") > 50_000 * 4
    wait_for(lambda: daemon.metric("penstock_dram_bandwidth_bytes_per_second", source="estimated"), "traffic")
    daemon.post_rows("t", "", flush=True)
    assert daemon.metric("penstock_kpa_allocations_total", tier="hbm") > 0

    without = start_daemon("--set", "memory.hbm.mode=off")
    assert without.metric("penstock_hbm_capacity_bytes", backend="none") == 0


def test_rows_are_counted_where_they_went(daemon):
    daemon.sql(TABLES)
    assert daemon.metric("penstock_watermark_timestamp_seconds") is None
    daemon.post_rows("t", rows("00:01"), goodbye=True)
    daemon.sql(JOB)
    daemon.post_rows("t", rows("00:02", "01:00") + "bad\n", goodbye=True)
    penstock("send", "--to", daemon.zmq, "--table", "t", "-", stdin=rows("01:01", "01:02", "02:00", "00:30"))
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.connect(daemon.zmq_pull)
        push.send_multipart([b"t", rows("02:01.500").encode()])
    wait_for(lambda: daemon.metric("penstock_ingress_rows_total", transport="zmq_pull"), "the pushed row")
    daemon.post_rows("t", "")  # Answered once all before it is sequenced.

    by_transport = {"http": 3, "zmq": 4, "zmq_pull": 1}
    for transport, count in by_transport.items():
        assert daemon.metric("penstock_ingress_rows_total", table="t", transport=transport) == count
    assert daemon.metric("penstock_unread_rows_total", table="t") == 1
    assert daemon.metric("penstock_rejected_rows_total", table="t") == 1
    assert daemon.metric("penstock_backpressure_seconds_total", table="t") == 0
    latest = datetime(2024, 1, 1, 0, 2, 1, 500_000, UTC).timestamp()
    assert daemon.metric("penstock_watermark_timestamp_seconds", table="t") == latest
    assert daemon.metric("penstock_late_rows_total", query="counts") == 1
    assert daemon.metric("penstock_withheld_rows_total", query="counts") == 1
    assert daemon.metric("penstock_output_rows_total", query="counts") == 2

    buckets = re.findall(
        r'^penstock_output_delay_seconds_bucket\{query="counts".* (\d+)$', page(daemon), re.MULTILINE
    )
    counts = list(map(int, buckets))
    assert counts == sorted(counts)
    assert counts[-1] == daemon.metric("penstock_output_delay_seconds_count", query="counts") > 0


def test_a_job_is_in_one_state(daemon):
    daemon.sql(f"{TABLES}; {JOB}")
    assert states(daemon, "counts") == {"running": 1, "finished": 0, "stopped": 0, "failed": 0}
    daemon.sql("STOP JOB 'counts'")
    assert states(daemon, "counts") == {"running": 0, "finished": 0, "stopped": 1, "failed": 0}

    daemon.sql(r"""CREATE TABLE made (k INT, n BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '7');
                   SET 'pipeline.name' = 'a "b" c'; INSERT INTO hole SELECT * FROM made""")
    escaped = r"a \"b\" c"
    wait_for(lambda: states(daemon, escaped)["finished"], "the job's end")
    assert daemon.metric("penstock_ingress_rows_total", table="made", transport="datagen") == 7


def test_a_row_is_skipped_only_by_the_jobs_that_cannot_compute_it(daemon):
    daemon.sql("""CREATE TABLE t (v INT); CREATE TABLE hole (v INT) WITH ('connector' = 'blackhole');
        SET 'pipeline.name' = 'divides'; INSERT INTO hole SELECT 10 / v FROM t;
        SET 'pipeline.name' = 'copies'; INSERT INTO hole SELECT v FROM t""")
    daemon.post_rows("t", "0\n1\nx\n0\n")
    daemon.sql("STOP JOB 'divides'")
    for name, skipped in [("divides", 2), ("copies", 0)]:
        assert daemon.metric("penstock_skipped_rows_total", query=name) == skipped
        assert (daemon.job(name)["skipped_rows"], daemon.job(name)["rejected_rows"]) == (skipped, 1)
    assert daemon.metric("penstock_rejected_rows_total", table="t") == 3
