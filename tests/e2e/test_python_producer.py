"""The Python producer's promises, over both of its transports."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import harness
import numpy as np
import pytest
from harness import TIMEOUT, set_flags, wait_for
from python_package import penstock
from test_access import TOKEN, guarded  # noqa: F401

both_transports = pytest.mark.parametrize("transport", ["url", "zmq"])


def copy_to_file(daemon, options="'format' = 'csv'"):
    """Has table t written to a file, and returns what reads the file."""
    daemon.sql(f"""CREATE TABLE t (n BIGINT) WITH ({options});
                   CREATE TABLE copy (n BIGINT)
                     WITH ('connector' = 'filesystem', 'path' = 'copy', 'format' = 'packed');
                   INSERT INTO copy SELECT n FROM t""")
    return lambda: np.fromfile(daemon.files / "copy", "<i8")


@both_transports
def test_no_row_is_lost_or_doubled_when_the_daemon_is_killed(start_daemon, transport):
    daemon = start_daemon(lasting=True)
    copied = copy_to_file(daemon, "'format' = 'packed'")
    restarted = threading.Event()

    def produce(producer):
        batch = np.arange(300_000).view([("n", "<i8")])  # Of several messages, and reused at once.
        while not restarted.is_set():
            producer.send(batch)
            batch["n"] += len(batch)
        return batch["n"][0]

    with ThreadPoolExecutor() as pool, penstock.Producer(getattr(daemon, transport), "t") as producer:
        producing = pool.submit(produce, producer)
        try:
            for _ in range(2):
                before = producer.receipt.accepted
                wait_for(lambda before=before: producer.receipt.accepted > before or producing.done())
                daemon.kill()
                daemon.start()
        finally:
            restarted.set()
        sent = producing.result(TIMEOUT)
    assert producer.receipt == penstock.Receipt(accepted=sent)
    assert np.array_equal(copied(), np.arange(sent))


@both_transports
def test_a_lost_last_message_is_resent_while_the_program_does_something_else(start_daemon, transport):
    daemon = start_daemon(lasting=True)
    copied = copy_to_file(daemon)
    with penstock.Producer(getattr(daemon, transport), "t") as producer:
        daemon.process.send_signal(signal.SIGSTOP)
        producer.send((7,))
        daemon.kill()
        daemon.start()
        wait_for(lambda: list(copied()) == [7])


@both_transports
def test_more_than_the_daemons_memory_is_sent_in_one_call(start_daemon, transport):
    daemon = start_daemon(*set_flags("memory.limit=16MiB"))
    copied = copy_to_file(daemon, "'format' = 'packed', 'durability' = 'none'")
    numbers = np.arange(3_000_000, dtype="i4")
    with penstock.Producer(getattr(daemon, transport), "t") as producer:
        producer.send(numbers.reshape(-1, 1))
    assert np.array_equal(copied(), numbers)


def test_a_daemon_that_takes_nothing_holds_the_producer_up(daemon):
    copy_to_file(daemon, "'durability' = 'none'")
    with (
        pytest.raises(penstock.Unreachable, match="no daemon answers"),
        penstock.Producer(daemon.zmq, "t", timeout=1) as producer,
    ):
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(200):
                producer.send(b"1\n" * 500_000)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        pytest.fail("200 MB were queued")


@both_transports
def test_rejected_and_unread_rows_are_raised_once(daemon, transport):
    url = getattr(daemon, transport)
    daemon.sql("CREATE TABLE t (n INT)")
    with penstock.Producer(url, "t") as producer:
        producer.send((1,))
        with pytest.raises(penstock.RowsNotAccepted, match="(?s)unread 1.*no job was reading"):
            producer.wait()
        daemon.select("SELECT * FROM t")
        producer.send((n,) for n in [2, 2**31, 4])
        with pytest.raises(penstock.RowsNotAccepted) as raised:
            producer.wait()
        [rejection] = raised.value.receipt.rejections
        assert (rejection.line, rejection.column, rejection.text) == (3, "n", "2147483648")
        producer.send((5,))
    assert str(producer.receipt) == "accepted 3, rejected 1, unread 1"
    with pytest.raises(penstock.Error, match="closed"):
        producer.send((6,))
    assert penstock.Client(daemon.url).send("t", ("x",), check=False).rejected == 1


def test_a_producer_that_never_waits_logs_its_losses(daemon, caplog, monkeypatch):
    monkeypatch.setattr(penstock._producer, "_WARNING_SECONDS", 0)
    daemon.sql("CREATE TABLE t (n INT)")
    with pytest.raises(penstock.RowsNotAccepted), penstock.Producer(daemon.url, "t") as producer:
        wait_for(lambda: producer.send((1,)) or "no job was reading" in caplog.text)


def test_an_exception_in_the_block_is_not_hidden_and_loses_no_row(daemon, caplog):
    copied = copy_to_file(daemon)
    with pytest.raises(KeyError), penstock.Producer(daemon.url, "t") as producer:
        producer.send([(1,), ("x",)])
        raise KeyError
    assert list(copied()) == [1] and "rejected 1" in caplog.text


def test_named_producers_hold_the_watermark_until_they_raise_it_or_leave(daemon):
    db = penstock.Client(daemon.url)
    query = """CREATE TABLE t (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
                 WITH ('scan.watermark.idle-timeout' = '0');
               SELECT COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND)
               GROUP BY window_start, window_end"""
    with db.query(query) as counts, db.producer("t", name="slow") as slow:
        slow.send((0,))
        slow.wait()
        db.send("t", [(500,), (1500,), (2500,)], name="fast")
        slow.send((900,))
        slow.watermark(datetime(1970, 1, 1, 0, 0, 1))
        assert next(counts) == {"n": 3}
        slow.goodbye()
        assert next(counts) == {"n": 1}
        slow.flush()
        assert next(counts) == {"n": 1}


@both_transports
def test_a_producer_resumes_from_a_bookmark_and_ousts_the_last(daemon, transport):
    copied, url = copy_to_file(daemon), getattr(daemon, transport)
    first = penstock.Producer(url, "t", name="p", resume=True)
    assert first.resumed_at is None
    first.send([(1,), (2,)], bookmark="two")
    with pytest.raises(TypeError, match="a bookmark is bytes or text, not int"):
        first.send((9,), bookmark=12)
    first.wait()
    with penstock.Producer(url, "t", name="p", resume=True) as second:
        assert (second.resumed_at, second.receipt.accepted) == (b"two", 2)
        second.send((3,), bookmark=b"three")
    with pytest.raises(penstock.Error, match="has resumed this session"), first:
        first.send((3,))
    assert list(copied()) == [1, 2, 3]


@both_transports
def test_a_table_that_is_missing_or_replaced_is_refused(daemon, transport):
    url = getattr(daemon, transport)
    daemon.sql("CREATE TABLE plugs (n INT)")
    with pytest.raises(penstock.Error, match='did you mean "plugs"'):
        penstock.Producer(url, "plug")
    with pytest.raises(penstock.Error, match="created again"), penstock.Producer(url, "plugs") as producer:
        daemon.sql("DROP TABLE plugs; CREATE TABLE plugs (s STRING)")
        producer.send((1,))


def test_tls_and_a_token(guarded, monkeypatch):  # noqa: F811
    daemon, (*_, certificate) = guarded
    monkeypatch.delenv("PENSTOCK_TOKEN", raising=False)
    db = penstock.Client(daemon.url, token=TOKEN, ca_file=certificate)
    with db.query("CREATE TABLE t (n INT); SELECT * FROM t") as rows:
        db.send("t", (1,))
        assert next(rows) == {"n": 1}
    for options, hint in [({"ca_file": certificate}, "PENSTOCK_TOKEN"), ({"token": TOKEN}, "ca_file")]:
        for call in (penstock.Client.execute, penstock.Client.producer):
            with pytest.raises(penstock.Error, match=hint):
                call(penstock.Client(daemon.url, **options), "t")
    monkeypatch.setenv("PENSTOCK_TOKEN", TOKEN)
    assert penstock.Client(daemon.url, ca_file=certificate).execute("SHOW TABLES").rows
    with pytest.raises(ValueError, match="in the clear"):
        penstock.Client("http://daemon.invalid:7460")  # Making a client connects to nothing.


def test_curve_keys(start_daemon, tmp_path):
    public = {
        name: harness.penstock("keygen", tmp_path / name).stdout.strip() for name in ("daemon", "meter")
    }
    daemon = start_daemon(
        *set_flags(f"zmq.key_file={tmp_path}/daemon", f"zmq.allowed_keys={public['meter']}")
    )
    copied = copy_to_file(daemon)
    keys = {"server_key": public["daemon"], "secret_key": (tmp_path / "meter").read_text()}
    with penstock.Producer(daemon.zmq, "t", **keys) as producer:
        producer.send((1,))
    assert list(copied()) == [1]
    with pytest.raises(penstock.Unreachable, match="CURVE"):
        penstock.Producer(daemon.zmq, "t", timeout=0)
    with pytest.raises(ValueError, match="40 characters"):
        penstock.Producer(daemon.zmq, "t", server_key=public["daemon"])
