"""The kafka connector, against a real broker."""

import json
import random
import shutil

import pytest
from confluent_kafka import Producer
from harness import TIMEOUT, lines_of, penstock, set_flags, wait_for
from topics import Topic

pytestmark = pytest.mark.xdist_group("kafka")

TIMED = "ms BIGINT, v INT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
SUMS = """SELECT MIN(ms) / 1000, SUM(v) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND)
          GROUP BY window_start, window_end"""
FILE = "CREATE TABLE out (second BIGINT, v BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out')"


def run(script, output="csv"):
    done = penstock("run", "--format", output, "-e", script)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[output == "csv" :]


def numbers(topic, **options):
    options = topic.options(**{"scan_bounded_mode": "latest-offset", **options})
    return sorted(map(int, run(f"CREATE TABLE t (n INT) WITH ({options}); SELECT n FROM t")))


def test_start_up_and_bounded_modes(kafka):
    topic = Topic(kafka, 2)
    topic.write("0123", timestamp=1000)
    topic.write("4567", timestamp=2000)
    assert numbers(topic) == list(range(8))
    assert numbers(topic, scan_startup_mode="latest-offset") == []
    assert numbers(topic, scan_startup_mode="timestamp", scan_startup_timestamp__millis=1500) == [4, 5, 6, 7]
    assert numbers(topic, scan_startup_mode="timestamp", scan_startup_timestamp__millis=2500) == []
    assert numbers(topic, scan_bounded_mode="timestamp", scan_bounded_timestamp__millis=2000) == [0, 1, 2, 3]
    offsets = "partition:0,offset:3;partition:1,offset:1"
    starts = {"scan_startup_mode": "specific-offsets", "scan_startup_specific__offsets": offsets}
    assert numbers(topic, **starts) == [3, 5, 6, 7]
    ends = {"scan_bounded_mode": "specific-offsets", "scan_bounded_specific__offsets": offsets}
    assert numbers(topic, **ends) == [0, 1, 2, 4]
    in_group = {"scan_startup_mode": None, "properties_group_id": "nobody"}
    assert numbers(topic, **in_group, properties_auto_offset_reset="earliest") == list(range(8))

    table = f"CREATE TABLE t (n INT) WITH ({topic.options(**in_group, scan_bounded_mode='latest-offset')})"
    assert "has no offset for partition" in penstock("run", "-e", f"{table}; SELECT n FROM t").stderr
    hint = "/*+ OPTIONS('scan.startup.mode' = 'timestamp', 'scan.startup.timestamp-millis' = '2000') */"
    assert sorted(run(f"{table}; SELECT n FROM t {hint}")) == list("4567")


def test_metadata_columns_and_messages_of_every_shape(kafka):
    topic = Topic(kafka)
    topic.write(['{"n": 1}'], key="a", timestamp=1500, headers={"from": "hall"})
    topic.write(
        [None, "", '{\n  "n": 2\n}', "nonsense", '[{"n": 3}, {"n": 4}]', '{"n": 5}\n{"n": 6}'], timestamp=7
    )
    script = f"""CREATE TABLE t (`offset` BIGINT METADATA VIRTUAL, n INT, k STRING METADATA FROM 'key',
                   ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', part INT METADATA FROM 'partition',
                   headers MAP<STRING, STRING> METADATA, topic STRING METADATA)
                 WITH ({topic.options(value_format="json", scan_bounded_mode="latest-offset")});
                 SELECT * FROM t"""
    done = penstock("run", "--format", "json", "-e", script)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows[0] == {
        "offset": 0,
        "n": 1,
        "k": "a",
        "ts": "1970-01-01 00:00:01.500",
        "part": 0,
        "headers": {"from": "hall"},
        "topic": topic.name,
    }
    assert [(row["offset"], row["n"], row["k"]) for row in rows[1:]] == [
        (3, 2, None),
        (5, 3, None),
        (5, 4, None),
        (6, 5, None),
        (6, 6, None),
    ]
    assert "1 row was rejected" in done.stderr
    assert f"{topic.name}-0, line 4" in done.stderr


def test_a_bad_message_can_fail_the_job_after_those_before_it(kafka):
    topic = Topic(kafka)
    topic.write([*map(str, range(100)), '"open', *map(str, range(100))])
    options = topic.options(errors="fail", scan_bounded_mode="latest-offset")
    done = penstock(
        "run", "--format", "csv", "-e", f"CREATE TABLE t (n INT) WITH ({options}); SELECT n FROM t"
    )
    assert (done.returncode, done.stdout.split()[1:]) == (1, list(map(str, range(100))))
    assert f"{topic.name}-0, line 100" in done.stderr


def test_a_sink_writes_a_message_a_row_with_its_key_and_timestamp(kafka):
    topic = Topic(kafka, 3)
    options = topic.options(key_format="raw", key_fields="k", scan_bounded_mode="latest-offset")
    table = f"""CREATE TABLE t (ts TIMESTAMP(3) METADATA FROM 'timestamp', k STRING, note STRING,
                                part INT METADATA FROM 'partition' VIRTUAL) WITH ({options});"""
    run(f"""{table} INSERT INTO t VALUES (TIMESTAMP '1970-01-01 00:00:05', 'a', 'two
lines'), (TIMESTAMP '1970-01-01 00:00:06', 'b', 'one')""")
    topic.await_count(2)
    # The partitions are those that Java's client gives these keys.
    assert sorted((m.key(), m.value(), m.timestamp()[1], m.partition()) for m in topic.messages) == [
        (b"a", b'a,"two\nlines"', 5000, 1),
        (b"b", b"b,one", 6000, 2),
    ]
    assert sorted(run(f"{table} SELECT note FROM t", "json")) == ['{"note":"one"}', '{"note":"two\\nlines"}']


@pytest.mark.parametrize("more", [{"format": "packed"}, {"format": "packed", "sink_rows__per__message": 100}])
def test_what_a_sink_writes_a_source_reads(kafka, more):
    topic = Topic(kafka, 2)
    run(f"""CREATE TABLE made (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000',
              'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '4999');
            CREATE TABLE t (n INT) WITH ({topic.options(**more)}); INSERT INTO t SELECT n FROM made""")
    assert numbers(topic, **more) == list(range(5000))


def test_aborted_transactions_are_not_read(kafka):
    topic = Topic(kafka)
    producer = Producer({**topic.settings, "transactional.id": topic.name})
    producer.init_transactions(TIMEOUT)
    for value, end in [("1", producer.commit_transaction), ("2", producer.abort_transaction)]:
        producer.begin_transaction()
        producer.produce(topic.name, value)
        producer.flush(TIMEOUT)
        end(TIMEOUT)
    assert numbers(topic) == [1]


def test_each_partition_has_a_watermark_which_outlasts_a_restart(kafka, start_daemon):
    topic = Topic(kafka, 3)
    daemon = start_daemon()
    options = topic.options(scan_watermark_idle__timeout=0, scan_startup_mode="latest-offset")
    daemon.sql(f"CREATE TABLE t ({TIMED}) WITH ({options}); {FILE}; INSERT INTO out {SUMS}")
    topic.write(["0,1", "5000,2"], partition=0)
    topic.write(["3500,4"], partition=1)
    wait_for(lambda: daemon.job("insert-into-out")["rows_in"] == 3)
    assert f'held by partition "{topic.name}-2"' in daemon.job("insert-into-out")["waiting_for"]
    daemon.stop()
    topic.write(["10,8", "9000,16"], partition=2)
    daemon.start()
    wait_for(lambda: daemon.metric("penstock_watermark_timestamp_seconds", table="t") == 3.5)
    assert lines_of(daemon.files / "out", 1) == ["0,9"]
    assert daemon.job("insert-into-out")["late_rows"] == 0


def test_an_idle_partition_lets_go_and_a_quiet_topic_wakes_as_one(kafka, daemon):
    topic = Topic(kafka, 3)
    options = topic.options(scan_watermark_idle__timeout="2s")
    daemon.sql(f"CREATE TABLE t ({TIMED}) WITH ({options}); {FILE}; INSERT INTO out {SUMS}")
    topic.write(["0,1", "1500,2"], partition=0)
    assert lines_of(daemon.files / "out", 1) == ["0,1"]
    wait_for(lambda: "no producer is active" in daemon.job("insert-into-out")["waiting_for"])
    topic.write(["9000,4"], partition=1)
    topic.write(["1600,8"], partition=2)
    assert lines_of(daemon.files / "out", 2) == ["0,1", "1,10"]


def test_new_partitions_and_topics_are_found(kafka, daemon):
    first, second = Topic(kafka), Topic(kafka)
    options = first.options(
        topic=None,
        topic__pattern=f"{first.name}|{second.name}",
        scan_topic__partition__discovery_interval="100ms",
    )
    rows = daemon.select(f"CREATE TABLE t (n INT) WITH ({options}); SELECT n FROM t")
    first.grow(2)
    first.write("1", partition=1)
    second.write("2")
    assert sorted(rows.rows(2)) == [[1], [2]]


def test_checkpoints_are_committed_to_the_group_and_a_new_job_starts_there(kafka, start_daemon):
    topic = Topic(kafka, 2)
    topic.write("012")
    daemon = start_daemon(*set_flags("data.checkpoint_interval=50ms"))
    daemon.sql(f"""CREATE TABLE t (n INT) WITH ({topic.options(properties_group_id=topic.name)});
                   CREATE TABLE out (n INT) WITH ('connector' = 'blackhole');
                   INSERT INTO out SELECT * FROM t""")
    wait_for(lambda: topic.committed(topic.name) == [2, 1])
    daemon.stop()
    topic.write("34")
    assert numbers(topic, scan_startup_mode=None, properties_group_id=topic.name) == [3, 4]


def test_tls_and_sasl_with_javas_spellings(kafka, daemon):
    topic = Topic(kafka)
    topic.write("7")
    shutil.copy(kafka.certificate, daemon.files / "ca.pem")

    def options(password):
        return topic.options(
            properties_bootstrap_servers=f"127.0.0.1:{kafka.tls_port}",
            properties_security_protocol="SASL_SSL",
            properties_ssl_truststore_location="ca.pem",
            properties_sasl_mechanism="PLAIN",
            properties_sasl_jaas_config=f'PlainLoginModule required username="ada" password="{password}";',
        )

    rows = daemon.select(f"CREATE TABLE t (n INT) WITH ({options('lovelace')}); SELECT n FROM t")
    assert rows.rows(1) == [[7]]
    daemon.select(f"CREATE TABLE u (n INT) WITH ({options('babbage')}); SELECT n FROM u")
    wait_for(lambda: "Invalid username or password" in daemon.job("select-2")["waiting_for"])
    assert "babbage" not in daemon.log()


def exactly_once_job(kafka, daemon):
    source, sink = Topic(kafka, 3), Topic(kafka, 2)
    daemon.sql(f"""CREATE TABLE t ({TIMED}) WITH ({source.options()});
                   CREATE TABLE out (second BIGINT, v BIGINT)
                   WITH ({sink.options(sink_delivery__guarantee="exactly-once")});
                   INSERT INTO out {SUMS}""")
    return source, sink


def write_seconds(topic, first, end):
    """Each second's values add up to 435."""
    topic.write(f"{second * 1000 + v},{v}" for second in range(first, end) for v in range(30))


def test_exactly_once_across_kills(kafka, start_daemon):
    daemon = start_daemon(*set_flags("data.checkpoint_interval=30ms"))
    source, sink = exactly_once_job(kafka, daemon)
    chance = random.Random(1)
    for round_number in range(8):
        write_seconds(source, round_number * 100, round_number * 100 + 100)
        # Either with results that are not yet safe, or as they are being delivered.
        if chance.random() < 0.5:
            wait_for(lambda n=round_number: daemon.job("insert-into-out")["rows_out"] > n * 100)
        else:
            sink.await_count(round_number * 100 + 1)
        daemon.kill()
        daemon.start()
    write_seconds(source, 800, 802)
    assert sorted(sink.await_count(801)) == sorted(f"{second},435" for second in range(801))
    daemon.sql("STOP JOB 'insert-into-out' WITH DRAIN")
    assert sorted(sink.await_count(802)) == sorted(f"{second},435" for second in range(802))
    assert not list((daemon.data / "jobs").glob("*.spool"))


def test_a_broker_that_restarts_loses_nothing_and_the_job_says_so(kafka, start_daemon):
    daemon = start_daemon()
    source, once = exactly_once_job(kafka, daemon)
    at_least_once, afterwards = Topic(kafka), Topic(kafka)
    daemon.sql(f"""CREATE TABLE fed (n INT); CREATE TABLE copy (n INT) WITH ({at_least_once.options()});
                   INSERT INTO copy SELECT * FROM fed""")
    write_seconds(source, 0, 50)
    once.await_count(1)
    kafka.stop()

    wait_for(lambda: "cannot use Kafka" in daemon.job("insert-into-out")["waiting_for"])
    assert daemon.job("insert-into-out")["state"] == "RUNNING"
    wait_for(lambda: daemon.metric("penstock_connector_retries_total", table="t") >= 2)
    assert daemon.metric("penstock_connector_up", table="t") == 0
    # A job can start meanwhile, and one can even end, and then lose its daemon.
    options = afterwards.options(sink_delivery__guarantee="exactly-once")
    daemon.sql(f"CREATE TABLE late (n INT) WITH ({options}); INSERT INTO late VALUES (1), (2)")
    wait_for(lambda: "cannot use Kafka" in daemon.job("insert-into-late")["waiting_for"])
    wait_for(lambda: list((daemon.data / "jobs").glob("insert-into-late*.spool/1")))
    upload = daemon.connect()
    upload.request("POST", "/v1/tables/fed/rows", "1\n2\n3\n")
    wait_for(lambda: daemon.job("insert-into-copy")["rows_in"] == 3)
    assert 'job "insert-into-out": table "t": cannot use Kafka' in daemon.log()
    daemon.kill()
    daemon.start()
    kafka.start()

    write_seconds(source, 50, 101)
    assert sorted(once.await_count(100)) == sorted(f"{second},435" for second in range(100))
    assert at_least_once.await_count(3) == list("123")
    assert sorted(afterwards.await_count(2)) == list("12")
    wait_for(lambda: daemon.metric("penstock_connector_up") == 4)
