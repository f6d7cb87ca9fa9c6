"""Tables with a ZeroMQ socket of their own."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq
from harness import TIMEOUT, lasting_address, lines_of, penstock, wait_for

COPY = """CREATE TABLE out (n INT) WITH ('connector' = 'filesystem', 'path' = 'out');
          INSERT INTO out SELECT n FROM t"""


@pytest.fixture
def endpoint():
    return f"tcp://{lasting_address()}"


@pytest.fixture
def open_peer(endpoint):
    """Of a table that is to `bind` or `connect`."""
    context = zmq.Context()

    def peer(kind, table_does):
        socket = context.socket(kind)
        socket.rcvtimeo = socket.sndtimeo = TIMEOUT * 1000
        if table_does == "bind":
            socket.connect(endpoint)
        else:
            wait_for(lambda: tries_to_bind(socket, endpoint), "the port to be free")
        return socket

    yield peer
    context.destroy(linger=0)


def tries_to_bind(socket, endpoint):
    try:
        return socket.bind(endpoint) or True
    except zmq.ZMQError:
        return False


@pytest.mark.parametrize("way", ["bind", "connect"])
def test_pull_in_and_push_out(daemon, endpoint, open_peer, way):
    pusher = open_peer(zmq.PUSH, way)
    daemon.sql(f"CREATE TABLE t (n INT) WITH ('connector' = 'zeromq', '{way}' = '{endpoint}'); {COPY}")
    for n in range(3000):
        pusher.send_string(str(n))
    assert lines_of(daemon.files / "out", 3000) == list(map(str, range(3000)))
    daemon.sql("STOP JOB 'insert-into-out'")
    pusher.close()

    puller = open_peer(zmq.PULL, way)
    daemon.sql("INSERT INTO t SELECT n FROM out")
    assert [puller.recv_string() for _ in range(3000)] == list(map(str, range(3000)))


@pytest.mark.parametrize("way", ["bind", "connect"])
def test_sub_takes_its_topics_in_either_form(daemon, endpoint, open_peer, way):
    publisher = open_peer(zmq.XPUB, way)
    rows = daemon.select(f"""CREATE TABLE t (n INT, topic STRING METADATA)
                             WITH ('connector' = 'zeromq', 'socket' = 'sub',
                               '{way}' = '{endpoint}', 'topic' = 'watts', 'strip-topic' = 'true');
                             SELECT * FROM t""")
    assert publisher.recv() == b"\1watts"
    for frames in [[b"watts.hall", b"1"], [b"volts", b"2"], [b"watts 3"]]:
        publisher.send_multipart(frames)
    assert rows.rows(2) == [[1, "watts.hall"], [3, "watts"]]


def test_pub_waits_for_the_subscriber_that_it_connects_to(endpoint, open_peer):
    subscriber = open_peer(zmq.SUB, "connect")
    subscriber.subscribe("")
    script = f"""CREATE TABLE t (n INT) WITH ('connector' = 'zeromq', 'socket' = 'pub',
                   'connect' = '{endpoint}',
                   'topic' = 'news', 'format' = 'json'); INSERT INTO t VALUES (1)"""
    with ThreadPoolExecutor() as pool:
        done = pool.submit(penstock, "run", "-e", script)
        assert subscriber.recv_multipart() == [b"news", b'{"n":1}']
        assert done.result().returncode == 0


def test_a_source_outlasts_its_peer_and_its_daemon(daemon, endpoint, open_peer):
    pusher = open_peer(zmq.PUSH, "connect")
    daemon.sql(f"CREATE TABLE t (n INT) WITH ('connector' = 'zeromq', 'connect' = '{endpoint}'); {COPY}")
    pusher.send(b"1")
    lines_of(daemon.files / "out", 1)
    pusher.close()
    wait_for(lambda: f"cannot connect to {endpoint}" in daemon.job("insert-into-out")["waiting_for"])
    daemon.kill()
    daemon.start()
    pusher = open_peer(zmq.PUSH, "connect")
    pusher.send(b"2")
    assert lines_of(daemon.files / "out", 2) == ["1", "2"]
    wait_for(lambda: daemon.metric("penstock_connector_up", table="t") == 1)


def test_a_sink_waits_for_its_peer_to_come_back(daemon, endpoint, open_peer):
    puller = open_peer(zmq.PULL, "connect")
    daemon.sql(f"""CREATE TABLE t (n INT);
                   CREATE TABLE out (n INT) WITH ('connector' = 'zeromq', 'connect' = '{endpoint}');
                   INSERT INTO out SELECT n FROM t""")
    daemon.post_rows("t", "1\n")
    assert puller.recv() == b"1"
    puller.close()
    wait_for(lambda: daemon.metric("penstock_connector_up", table="out") == 0)
    upload = daemon.connect()
    upload.request("POST", "/v1/tables/t/rows", "2\n")
    wait_for(lambda: daemon.job("insert-into-out")["rows_in"] == 2)
    puller = open_peer(zmq.PULL, "connect")
    assert puller.recv() == b"2"
    assert upload.getresponse().status == 200


def test_a_port_in_use_is_told_at_once_and_tried_again(daemon, endpoint, open_peer):
    squatter = open_peer(zmq.PULL, "connect")
    lines = daemon.lines(
        f"CREATE TABLE t (n INT) WITH ('connector' = 'zeromq', 'bind' = '{endpoint}'); {COPY}"
    )
    assert any("Address already in use" in line.get("notice", "") for line in lines)
    squatter.close()
    wait_for(lambda: daemon.metric("penstock_connector_up", table="t") == 1)
    pusher = open_peer(zmq.PUSH, "bind")
    pusher.send(b"1")
    assert lines_of(daemon.files / "out", 1) == ["1"]


def test_a_clean_stop_waits_for_what_is_queued(daemon, endpoint):
    """Few enough for the sink's own queue, and too long for those of the peer and the kernel."""
    context = zmq.Context()
    with context.socket(zmq.PULL) as puller:
        puller.rcvhwm, puller.rcvtimeo = 1, TIMEOUT * 1000
        puller.bind(endpoint)
        daemon.sql(f"""CREATE TABLE t (n INT);
                       CREATE TABLE out (s STRING) WITH ('connector' = 'zeromq', 'connect' = '{endpoint}');
                       INSERT INTO out SELECT REPEAT('x', 50000 + n) FROM t""")
        daemon.post_rows("t", "".join(f"{n}\n" for n in range(500)))
        with ThreadPoolExecutor() as pool:
            stopped = pool.submit(daemon.stop)
            with pytest.raises(TimeoutError):
                stopped.result(0.5)
            assert [len(puller.recv()) - 50000 for _ in range(500)] == list(range(500))
            stopped.result(TIMEOUT)


def test_binding_replaces_neither_a_file_nor_a_socket_in_use(daemon):
    def notices_of(table, path):
        lines = daemon.lines(f"""
            CREATE TABLE {table} (n INT) WITH ('connector' = 'zeromq', 'bind' = 'ipc://{path}');
            INSERT INTO hole SELECT * FROM {table}""")
        return "".join(line.get("notice", "") for line in lines)

    daemon.sql("CREATE TABLE hole (n INT) WITH ('connector' = 'blackhole')")
    (daemon.files / "kept").write_text("1\n")
    assert "no socket" in notices_of("a", "kept")
    assert (daemon.files / "kept").read_text() == "1\n"
    assert "cannot bind" not in notices_of("b", "s")
    assert "Address already in use" in notices_of("c", "s")
    daemon.sql("STOP JOB 'insert-into-hole-3'")
    daemon.kill()
    daemon.start()
    with zmq.Context() as context, context.socket(zmq.PUSH) as pusher:
        pusher.connect(f"ipc://{daemon.files}/s")
        pusher.send(b"1")
        wait_for(lambda: daemon.job("insert-into-hole-2")["rows_in"] == 1)
