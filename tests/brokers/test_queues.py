"""The mqtt and rabbitmq connectors, against real brokers. They promise the same, so most tests serve both."""

import os
import shutil
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import paho.mqtt.client as paho
import pika
import pytest
from harness import TIMEOUT, lines_of, penstock, wait_for

pytestmark = pytest.mark.xdist_group("queues")

COPY = """CREATE TABLE out (n INT) WITH ('connector' = 'filesystem', 'path' = 'out');
          INSERT INTO out SELECT n FROM t"""


class MqttTopic:
    words = "MQTT broker"

    def __init__(self, server):
        self.server, self.name = server, uuid.uuid4().hex
        self.options = (
            f"'connector' = 'mqtt', 'url' = 'mqtt://127.0.0.1:{server.port}', 'topic' = '{self.name}'"
        )
        self.seen = []

    def connect(self, name=""):
        client = paho.Client(name, clean_session=not name)
        client.max_inflight_messages_set(0)
        client.on_message = lambda _client, _data, message: self.seen.append(message.payload.decode())
        client.connect("127.0.0.1", self.server.port)
        return client

    def write(self, values, below=""):
        client = self.connect()
        sent = [client.publish(self.name + below, str(value), qos=1) for value in values]
        while not sent[-1].is_published():
            assert client.loop(TIMEOUT) == paho.MQTT_ERR_SUCCESS
        client.disconnect()

    def read(self, count):
        """The first call subscribes, for good."""
        client, subscribed = self.connect(self.name), []
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.subscribe(self.name, qos=1)

        def has_all():
            for _ in range(100):
                client.loop(0)
            return subscribed and len(set(self.seen)) >= count

        wait_for(has_all)
        client.disconnect()
        return self.seen

    def stop_broker(self):
        self.server.stop(signal.SIGTERM)  # It saves its sessions only then.


class RabbitQueue:
    words = "RabbitMQ"

    def __init__(self, server):
        self.server, self.name = server, uuid.uuid4().hex
        self.options = (
            f"'connector' = 'rabbitmq', 'url' = 'amqp://127.0.0.1:{server.port}', 'queue' = '{self.name}'"
        )
        self.seen = []

    def connect(self):
        return pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", self.server.port))

    def write(self, values, exchange="", key=None, **properties):
        with self.connect() as connection:
            channel = connection.channel()
            channel.tx_select()
            for value in values:
                persistent = pika.BasicProperties(delivery_mode=2, **properties)
                channel.basic_publish(exchange, key or self.name, str(value), persistent)
            channel.tx_commit()

    def read(self, count):
        with self.connect() as connection:
            channel = connection.channel()
            channel.queue_declare(self.name, durable=True)
            messages = channel.consume(self.name, auto_ack=True, inactivity_timeout=TIMEOUT)
            while len(set(self.seen)) < count:
                self.seen.append(next(messages)[2].decode())
        return self.seen

    def stop_broker(self):
        self.server.stop()


@pytest.fixture(params=[("mosquitto", MqttTopic), ("rabbitmq", RabbitQueue)], ids=["mqtt", "rabbitmq"])
def new_queue(request):
    server, kind = request.param
    return lambda: kind(request.getfixturevalue(server))


def numbers_in(path, count):
    wait_for(lambda: len(set(lines_of(path, count))) >= count)
    return [int(line) for line in lines_of(path, count)]


def test_jobs_share_the_messages_and_a_clean_restart_repeats_none(new_queue, daemon):
    queue = new_queue()
    daemon.sql(f"CREATE TABLE t (n INT) WITH ({queue.options}); {COPY}")
    other = daemon.select("SELECT n FROM t")
    queue.write([*range(500), "bad", "500\n501"])
    assert other.rows(502) == [[n] for n in range(502)]
    assert daemon.metric("penstock_rejected_rows_total", table="t") == 1
    assert daemon.metric("penstock_ingress_rows_total", table="t") == 502
    daemon.stop()
    queue.write(range(502, 600))
    daemon.start()
    assert numbers_in(daemon.files / "out", 600) == list(range(600))


def test_messages_wait_at_the_broker_while_no_job_reads(new_queue, daemon):
    queue = new_queue()
    daemon.sql(f"CREATE TABLE t (n INT) WITH ({queue.options}); {COPY}; STOP JOB 'insert-into-out'")
    queue.write(range(100))
    daemon.sql("INSERT INTO out SELECT n FROM t")
    assert numbers_in(daemon.files / "out", 100) == list(range(100))


def test_what_is_not_yet_safe_is_not_acknowledged(new_queue, daemon):
    """With no log, a message is safe once its results are written, which an unread FIFO prevents."""
    queue = new_queue()
    stuck = daemon.files / "out"
    os.mkfifo(stuck)
    daemon.sql(f"CREATE TABLE t (n INT) WITH ({queue.options}, 'durability' = 'none'); {COPY}")
    queue.write(range(100))
    wait_for(
        lambda: "to take" in daemon.job("insert-into-out")["waiting_for"]
        and daemon.job("insert-into-out")["rows_in"]
    )
    daemon.kill()
    stuck.unlink()
    daemon.start()
    assert numbers_in(stuck, 100) == list(range(100))


def test_kills_of_the_daemon_lose_nothing(new_queue, daemon):
    queue = new_queue()
    daemon.sql(f"CREATE TABLE t (n INT) WITH ({queue.options}); {COPY}")
    for first in range(0, 6000, 2000):
        daemon.process.send_signal(signal.SIGSTOP)
        queue.write(range(first, first + 2000))
        daemon.process.send_signal(signal.SIGCONT)
        lines_of(daemon.files / "out", first + 1)
        daemon.kill()
        daemon.start()
    assert set(numbers_in(daemon.files / "out", 6000)) == set(range(6000))


def test_a_broker_that_restarts_loses_nothing_and_the_job_says_so(new_queue, daemon):
    source, sink = new_queue(), new_queue()
    sink.read(0)
    daemon.sql(f"""CREATE TABLE t (n INT) WITH ({source.options}); {COPY};
                   CREATE TABLE fed (n INT); CREATE TABLE sent (n INT) WITH ({sink.options});
                   INSERT INTO sent SELECT n FROM fed""")
    daemon.post_rows("fed", "".join(f"{n}\n" for n in range(1000)))
    source.write(range(1000))
    source.stop_broker()
    upload = daemon.connect()
    upload.request("POST", "/v1/tables/fed/rows", "".join(f"{n}\n" for n in range(1000, 2000)))
    for job in ["insert-into-out", "insert-into-sent"]:
        wait_for(lambda job=job: source.words in daemon.job(job)["waiting_for"])
    wait_for(lambda: daemon.metric("penstock_connector_retries_total", table="t") >= 2)
    assert daemon.metric("penstock_connector_up") == 0
    source.server.start()
    source.write(range(1000, 2000))
    assert set(numbers_in(daemon.files / "out", 2000)) == set(range(2000))
    assert upload.getresponse().status == 200
    assert set(sink.read(2000)) == set(map(str, range(2000)))
    wait_for(lambda: "its tables are within reach again" in daemon.log())


def test_run_writes_all_before_it_ends(new_queue):
    queue = new_queue()
    queue.read(0)
    done = penstock(
        "run",
        "-e",
        f"""CREATE TABLE t (n INT, s STRING) WITH ({queue.options}, 'format' = 'json');
            INSERT INTO t VALUES (1, 'a')""",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert queue.read(1) == ['{"n":1,"s":"a"}']


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_mqtt_filters_metadata_tls_and_passwords(mosquitto, daemon, version):
    topic = MqttTopic(mosquitto)
    shutil.copy(mosquitto.certificate, daemon.files / "ca.pem")

    def select(name, password, more=", 'ssl.ca-file' = 'ca.pem'"):
        return daemon.select(f"""
            CREATE TABLE {name} (n INT, topic STRING METADATA VIRTUAL) WITH ('connector' = 'mqtt',
              'url' = 'mqtts://ada:{password}@localhost:{mosquitto.tls_port}',
              'protocol-version' = '{version}',
              'topic' = '{topic.name}/+/watts;{topic.name}/total' {more});
            SET 'pipeline.name' = '{name}'; SELECT * FROM {name}""")

    rows = select("t", "lovelace")
    for number, below in enumerate(["/hall/watts", "/hall/volts", "/total"]):
        topic.write([number], below)
    assert rows.rows(2) == [[0, f"{topic.name}/hall/watts"], [2, f"{topic.name}/total"]]
    select("wrong", "babbage")
    assert "refuses the connection" in daemon.job("wrong")["waiting_for"]
    select("untrusted", "lovelace", "")
    assert "certificate verify failed" in daemon.job("untrusted")["waiting_for"]


def test_rabbitmq_exchanges_metadata_tls_and_passwords(rabbitmq, daemon):
    queue = RabbitQueue(rabbitmq)
    shutil.copy(rabbitmq.certificate, daemon.files / "ca.pem")

    def select(name, more):
        return daemon.select(f"""
            CREATE TABLE {name} (n INT, k STRING METADATA FROM 'routing-key',
                id STRING METADATA FROM 'message-id',
                                 ts TIMESTAMP(3) METADATA FROM 'timestamp')
            WITH ('connector' = 'rabbitmq', 'url' = 'amqps://localhost:{rabbitmq.tls_port}/%2F',
                  'queue' = '{queue.name}', 'exchange' = 'amq.topic',
                  'routing-key' = '{queue.name}.*' {more});
            SET 'pipeline.name' = '{name}'; SELECT * FROM {name}""")

    rows = select("t", ", 'ssl.ca-file' = 'ca.pem'")
    queue.write([1], "amq.topic", f"{queue.name}.hall", message_id="m", timestamp=60)
    assert rows.rows(1) == [[1, f"{queue.name}.hall", "m", "1970-01-01 00:01:00.000"]]
    daemon.sql(f"""CREATE TABLE out (n INT) WITH ('connector' = 'rabbitmq', 'url' = 'amqp://127.0.0.1:{rabbitmq.port}',
                     'exchange' = 'amq.topic', 'routing-key' = '{queue.name}.porch');
                   INSERT INTO out VALUES (2)""")
    assert rows.rows(1) == [[2, f"{queue.name}.porch", None, None]]
    select("wrong", ", 'ssl.ca-file' = 'ca.pem', 'password' = 'babbage'")
    assert "ACCESS_REFUSED" in daemon.job("wrong")["waiting_for"]
    select("untrusted", "")
    assert "SSL" in daemon.job("untrusted")["waiting_for"]


def test_a_job_that_cannot_write_leaves_its_messages_at_the_broker(new_queue, daemon):
    queue = new_queue()
    named = ", 'client-id' = 'full'" if isinstance(queue, MqttTopic) else ""
    table = f"CREATE TABLE t (n INT) WITH ({queue.options}, 'durability' = 'none' {named})"
    daemon.sql(f"{table}; {COPY}; STOP JOB 'insert-into-out'")
    queue.write(range(500))
    done = penstock("run", "-e", f"{table};" + COPY.replace("'out'", "'/dev/full'"))
    assert (done.returncode, "No space left" in done.stderr) == (1, True)
    daemon.sql("INSERT INTO out SELECT n FROM t")
    assert sorted(numbers_in(daemon.files / "out", 500)) == list(range(500))


def test_clean_restarts_in_a_backlog_repeat_nothing(new_queue, daemon):
    queue = new_queue()
    daemon.sql(f"CREATE TABLE t (n INT) WITH ({queue.options}); {COPY}")
    with ThreadPoolExecutor() as pool:
        written = pool.submit(queue.write, range(10_000))
        for count in [1, 2000, 4000]:
            lines_of(daemon.files / "out", count)
            daemon.stop()
            daemon.start()
        written.result(TIMEOUT)
    assert sorted(numbers_in(daemon.files / "out", 10_000)) == list(range(10_000))


def test_a_table_that_may_not_skip_gets_past_a_bad_message_or_says_that_it_cannot(new_queue, daemon):
    queue = new_queue()
    daemon.sql(f"""CREATE TABLE t (n INT) WITH ({queue.options}, 'errors' = 'fail', 'retention' = '1h');
                   {COPY}""")
    daemon.stop()
    queue.write([1, 2, "bad", 3, "4\nworse\n5"])
    daemon.start()
    wait_for(lambda: daemon.metric("penstock_connector_retries_total", table="t") >= 2)
    assert daemon.metric("penstock_connector_up", table="t") == 0
    if isinstance(queue, RabbitQueue):
        daemon.stop()
        assert queue.read(1) == ["4\nworse\n5"]


def test_a_full_queue_gets_each_result_once(rabbitmq, daemon):
    queue = RabbitQueue(rabbitmq)
    with queue.connect() as connection:
        channel = connection.channel()
        limit = {"x-max-length": 50, "x-overflow": "reject-publish"}
        channel.queue_declare(queue.name, durable=True, arguments=limit)
        values = ", ".join(f"({n})" for n in range(300))
        daemon.sql(f"CREATE TABLE t (n INT) WITH ({queue.options}); INSERT INTO t VALUES {values}")
        wait_for(lambda: "is its queue full" in daemon.job("insert-into-t")["waiting_for"])
        messages = channel.consume(queue.name, auto_ack=True, inactivity_timeout=TIMEOUT)
        assert sorted(int(next(messages)[2]) for _ in range(300)) == list(range(300))
    wait_for(lambda: daemon.job("insert-into-t")["state"] == "FINISHED")


def test_an_mqtt_table_ignores_the_topics_of_an_earlier_one(mosquitto, daemon):
    old, new = MqttTopic(mosquitto), MqttTopic(mosquitto)
    table = f"CREATE TABLE t (n INT) WITH ('client-id' = '{old.name}',"
    daemon.sql(f"{table} {old.options}); {COPY}; STOP JOB 'insert-into-out'; DROP TABLE t")
    rows = daemon.select(f"{table} {new.options}); SELECT * FROM t")
    old.write([1])
    new.write([2])
    assert rows.rows(1) == [[2]]
