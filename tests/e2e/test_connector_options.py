"""What the connectors with a far end refuse, and how a query is split. No broker is needed for that."""

import pytest
from harness import lasting_address, penstock
from split_queries import CAMPAIGNS, EXTRA_QUERIES, QUERIES, WINDOW, per_key, stream_table, tumble

NOBODY = lasting_address()
KAFKA = f"""'connector' = 'kafka', 'properties.bootstrap.servers' = '{NOBODY}',
            'scan.startup.mode' = 'earliest-offset'"""
TOPIC = f"{KAFKA}, 'topic' = 't'"
MQTT = f"'connector' = 'mqtt', 'url' = 'mqtt://{NOBODY}', 'topic' = 't'"
RABBITMQ = f"'connector' = 'rabbitmq', 'url' = 'amqp://{NOBODY}'"
ZEROMQ = f"'connector' = 'zeromq', 'connect' = 'tcp://{NOBODY}'"
PENSTOCK = f"'connector' = 'penstock', 'url' = 'tcp://{NOBODY}'"

BAD_OPTIONS = [
    (f"{KAFKA}, 'topik' = 't'", 'did you mean "topic"?'),
    (f"{TOPIC}, 'properties.security.protocl' = 'SSL'", 'did you mean "properties.security.protocol"?'),
    (f"{TOPIC}, 'properties.security.protocol' = 'TLS'", 'Invalid value "TLS"'),
    (f"{TOPIC}, 'sink.delivery-guarante' = 'none'", 'did you mean "sink.delivery-guarantee"?'),
    (f"{TOPIC}, 'key.format' = 'csv', 'key.fields' = 'n', 'key.csv.delimiter' = ';'", "takes no option"),
    (f"{TOPIC}, 'key.format' = 'raw', 'key.fields' = 'n'", "one column of text"),
    (f"{TOPIC}, 'topic-pattern' = 't.*'", "one of 'topic' and 'topic-pattern'"),
    (f"{KAFKA}, 'topic' = 'a,b'", "put semicolons between several"),
    (f"{TOPIC}, 'scan.startup.timestamp-millis' = '1'", "needs 'scan.startup.mode' = 'timestamp'"),
    (f"{TOPIC}, 'scan.bounded.mode' = 'specific-offsets'", "needs 'scan.bounded.specific-offsets'"),
    (f"{TOPIC}, 'properties.plugin.library.paths' = 'x'", "would run code"),
    (f"{TOPIC}, 'properties.sasl.kerberos.principal' = 'a; b'", "may hold only letters"),
    (f"{TOPIC}, 'properties.transactional.id' = 'x'", "is for Penstock to set"),
    (f"{TOPIC}, 'properties.ssl.truststore.location' = 'trust.jks'", "a Java key store"),
    (f"{TOPIC}, 'properties.ssl.ca.location' = '../ca.pem'", "files.root"),
    ("'connector' = 'kafka', 'topic' = 't'", "needs 'properties.bootstrap.servers'"),
    (f"{MQTT}, 'clientid' = 'c'", 'did you mean "client-id"?'),
    (f"{MQTT}, 'topic' = 'a/#/b'", "no MQTT topic or filter"),
    (f"{MQTT}, 'url' = 'tcp://{NOBODY}'", "write mqtt://HOST:PORT"),
    (f"{MQTT}, 'ssl.ca-file' = 'ca.pem'", "starts with mqtts://"),
    (f"{RABBITMQ}, 'qeue' = 'q'", 'did you mean "queue"?'),
    (f"{RABBITMQ}, 'queue' = 'q', 'routing-key' = 'k'", "needs an 'exchange'"),
    (f"{ZEROMQ}, 'sockett' = 'sub'", 'did you mean "socket"?'),
    (f"{ZEROMQ}, 'topic' = 't'", "needs 'socket' = 'sub' or 'pub'"),
    ("'connector' = 'zeromq', 'bind' = 'tcp://*:5555'", "endpoints.insecure"),
    ("'connector' = 'zeromq', 'bind' = 'ipc://../socket'", "files.root"),
    (f"{PENSTOCK}, 'tabel' = 't'", 'did you mean "table"?'),
    (f"{PENSTOCK}, 'url' = 'http://{NOBODY}'", "is no endpoint of a daemon"),
    (f"{PENSTOCK}, 'server-key' = 'short'", "40 characters"),
]
BAD_USES = [
    (f"(n INT, m INT METADATA) WITH ({TOPIC})", 'has no metadata "m"'),
    (f"(n INT, `offset` INT METADATA) WITH ({TOPIC})", "is of type BIGINT"),
    ("(n INT, topic STRING METADATA)", "METADATA column is not supported in this table"),
    (f"(n INT, topic STRING METADATA) WITH ({TOPIC}); INSERT INTO t VALUES (1, 'a')", "declare it VIRTUAL"),
    (
        f"(n INT) WITH ({TOPIC}, 'scan.startup.mode' = 'group-offsets'); SELECT * FROM t",
        "properties.group.id",
    ),
    (f"(n INT) WITH ({KAFKA}, 'topic' = 'a;b'); INSERT INTO t VALUES (1)", "needs one 'topic'"),
    (f"(n INT) WITH ({MQTT}, 'topic' = 'a/+'); INSERT INTO t VALUES (1)", "no wildcard"),
    (f"(n INT) WITH ({RABBITMQ}, 'exchange' = 'x'); SELECT * FROM t", "needs a 'queue'"),
    (f"(n INT) WITH ({ZEROMQ}, 'socket' = 'pub'); SELECT * FROM t", "only be written"),
    (f"(n INT) WITH ({PENSTOCK}); SELECT * FROM t", "only be written"),
    (
        "(n INT) WITH ('connector' = 'penstock', 'content' = 'partial-states'); SELECT * FROM t",
        "no partial states",
    ),
]


def test_mistakes_are_refused_by_name(daemon):
    for table, words in [(f"(n INT) WITH ({options})", words) for options, words in BAD_OPTIONS] + BAD_USES:
        error = daemon.refusal(f"CREATE TABLE t {table}")
        assert words in f"{error['message']} {error['hint']}", table


def explain(columns, query, folder, b="'topic' = 'b'"):
    (folder / "campaigns.csv").touch()
    script = f"""{stream_table("a")} WITH ({KAFKA}, 'topic' = 'a'); {stream_table("b")} WITH ({KAFKA}, {b});
                 {CAMPAIGNS}; CREATE TABLE out ({columns}) WITH ({TOPIC});
                 SET 'scale-out.group' = 'g'; EXPLAIN INSERT INTO out {query}"""
    return penstock("run", "-e", script, cwd=folder)


def test_explain_shows_both_halves(tmp_path):
    lines = [" ".join(line.split()) for line in explain(*QUERIES["ysb"], tmp_path).stdout.splitlines()]
    wanted = [
        'Each daemon of group "g", over its partitions:',
        "Pipeline 1: table campaigns -> state 1",
        "Pipeline 2: table a -> state 2",
        "KeyedReduce to one partial state for each slice and key",
        "Exchange sends partial states, in 12 ranges of campaign_id",
        "Each daemon, over its share of the exchange:",
        "Pipeline 1: table penstock-exchange-g -> state 2",
        "Pipeline 2: state 2 -> sink",
    ]
    assert [line for line in lines if line in wanted] == wanted


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("median_per_key", "sorted runs of each slice"),
        ("window_join", "sorted runs of each slice"),
        ("no_key", "in 12 sets of windows"),
        ("top_of_sums", "in 12 sets of windows"),
    ],
)
def test_explain_says_what_is_exchanged(tmp_path, name, words):
    assert words in explain(*(QUERIES | EXTRA_QUERIES)[name], tmp_path).stdout


def test_a_query_that_cannot_be_split_is_refused_with_the_reason(tmp_path):
    keyed = QUERIES["sum_per_key"][0]
    session = "SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' SECOND)"
    seconds = (
        f"(SELECT window_time AS t, k, SUM(v) AS v FROM {tumble('a')} GROUP BY {WINDOW}, window_time, k)"
    )
    clocked = "(SELECT k, v, PROCTIME() AS t FROM a)"
    for query, reason in [
        (per_key("SUM(v)", session), "need each key's rows in order"),
        ("SELECT ts, k, SUM(v) OVER (PARTITION BY k ORDER BY ts) FROM a", "need each key's rows in order"),
        (per_key("FIRST_VALUE(v)"), "go by the order of the input"),
        (
            per_key("SUM(v)", f"TUMBLE({seconds}, DESCRIPTOR(t), INTERVAL '1' MINUTE)"),
            "a later step keeps state",
        ),
        (per_key("SUM(v)", f"TUMBLE({clocked}, DESCRIPTOR(t), INTERVAL '1' MINUTE)"), "processing time"),
        (f"{per_key('SUM(v)')} UNION ALL SELECT ts, k, v FROM a", "a union of a stream's own rows"),
        ("VALUES (TIMESTAMP '2024-01-31 09:00:00', 1, 1)", "come from no table"),
        ("SELECT TIMESTAMP '2024-01-31 09:00:00', ad_id, campaign_id FROM campaigns", "is not in Kafka"),
    ]:
        stderr = explain(keyed, query, tmp_path).stderr
        assert "cannot be split over daemons" in stderr and reason in stderr, stderr
    for b, reason in [("'topic' = 'a'", "shares topic"), ("'topic-pattern' = 'b'", "has a 'topic-pattern'")]:
        assert reason in explain(*QUERIES["window_join"], tmp_path, b).stderr
