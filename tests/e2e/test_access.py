"""Who may use a daemon, and what it keeps to itself."""

import http.client
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq
from harness import BIN, TIMEOUT, penstock, set_flags, wait_for

TOKEN = "0123456789abcdef0123"
COPY = """CREATE TABLE t (n INT);
          CREATE TABLE copy (n INT) WITH ('connector' = 'filesystem', 'path' = 'copy');
          INSERT INTO copy SELECT n FROM t"""


def status_of(connection, target="/metrics", **headers):
    connection.request("GET", target, headers=headers)
    response = connection.getresponse()
    response.read()
    return response.status


@pytest.fixture
def guarded(start_daemon, tmp_path):
    """A daemon with a token and TLS, and the flags that reach it."""
    (tmp_path / "token").write_text(TOKEN + "\n")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    daemon = start_daemon(
        *set_flags(
            f"auth.token_file={tmp_path}/token",
            f"http.certificate_file={tmp_path}/certificate.pem",
            f"http.key_file={tmp_path}/key.pem",
        )
    )
    return daemon, ["--token-file", tmp_path / "token", "--ca-file", tmp_path / "certificate.pem"]


@pytest.mark.parametrize(
    ("flag", "address", "needs"),
    [
        ("--http", "192.0.2.1:0", "a token and TLS"),
        ("--zmq", "tcp://192.0.2.1:0", "CURVE keys"),
        ("--zmq-pull", "tcp://[2001:db8::1]:0", "CURVE keys"),
        ("--rdma", "192.0.2.1:0", "a token"),
    ],
)
def test_an_endpoint_off_loopback_needs_credentials_or_an_opt_out(tmp_path, flag, address, needs):
    # With the opt-out it gets as far as the missing certificate, which is still before it binds anything.
    flags = {
        "--http": "127.0.0.1:0",
        "--zmq": "tcp://127.0.0.1:0",
        "--zmq-pull": "tcp://127.0.0.1:0",
        flag: address,
    }
    command = [
        BIN / "penstockd",
        *sum(flags.items(), ()),
        *set_flags("http.certificate_file=absent", "http.key_file=absent"),
    ]
    refused, opted_out = (
        subprocess.run(
            [*command, *more], capture_output=True, text=True, cwd=tmp_path, timeout=TIMEOUT, check=False
        )
        for more in ([], set_flags("endpoints.insecure=true"))
    )
    assert refused.returncode == 2
    assert (
        f"{flag} is not on loopback, so it needs {needs}" in refused.stderr
        and "endpoints.insecure" in refused.stderr
    )
    assert opted_out.returncode == 1 and "cannot use absent as a certificate" in opted_out.stderr


def test_the_clients_work_over_tls_with_the_token(guarded):
    daemon, flags = guarded
    assert daemon.url.startswith("https://")
    assert penstock("sql", "--server", daemon.url, *flags, "-e", COPY).returncode == 0
    rows = "".join(f"{n}\n" for n in range(200_000))
    assert penstock("send", "--to", daemon.url, *flags, "--table", "t", "-", stdin=rows).returncode == 0
    read = penstock("sql", "--server", daemon.url, *flags, "--format", "csv", "-e", "SELECT n FROM copy")
    assert read.stdout == "n\n" + rows

    def complaint(url, *some_flags):
        return penstock("sql", "--server", url, *some_flags, "-e", "SHOW TABLES").stderr

    assert "asks for a token" in complaint(daemon.url, *flags[2:])
    assert "not trusted" in complaint(daemon.url, *flags[:2])
    assert "not trusted: hostname mismatch" in complaint(daemon.url.replace("127.0.0.1", "localhost"), *flags)
    assert "needs https://" in complaint(daemon.url.replace("https", "http"), *flags)
    assert TOKEN not in daemon.log()


def test_every_route_but_health_needs_the_token(guarded):
    daemon, flags = guarded
    trust = ssl.create_default_context(cafile=flags[-1])
    connection = http.client.HTTPSConnection("127.0.0.1", daemon.port, timeout=TIMEOUT, context=trust)
    assert status_of(connection, Authorization=f"Bearer {TOKEN}") == 200
    for wrong in (f"Bearer {TOKEN}4", f"Bearer {TOKEN[:-1]}", TOKEN, "Bearer "):
        assert status_of(connection, Authorization=wrong) == 401
    targets = ("/metrics", "/v1/sql", "/v1/tables/t", "/nothing", "/healthz")
    assert [status_of(connection, target) for target in targets] == [401, 401, 401, 401, 200]


def test_a_foreign_origin_or_host_is_refused(start_daemon):
    daemon = start_daemon(*set_flags("http.hosts=penstock.test"))
    connection = daemon.connect()
    own = f"127.0.0.1:{daemon.port}"
    for host in (own, "localhost:8080", "[::1]:1", "Penstock.test"):
        assert status_of(connection, Host=host, Origin=f"http://{host}") == 200
    for host in ("other.test", "127.0.0.1.other.test", "localhost.other.test:1", "192.0.2.1", ""):
        assert status_of(connection, Host=host) == 403
    for origin in ("http://other.test", "null", "http://127.0.0.1:1", f"http://{own}.other.test"):
        assert status_of(connection, Origin=origin) == 403
    connection.request("POST", "/v1/sql", "CREATE TABLE t (n INT)", {"Origin": "http://other.test"})
    assert (connection.getresponse().status, daemon.sql("SHOW TABLES")) == (403, [])


def test_only_allowed_keys_reach_the_zeromq_endpoints(start_daemon, tmp_path):
    keys = {
        name: penstock("keygen", tmp_path / name).stdout.strip() for name in ("daemon", "friend", "stranger")
    }
    assert penstock("keygen", tmp_path / "daemon").stdout.strip() == keys["daemon"]
    assert (tmp_path / "daemon").stat().st_mode & 0o077 == 0
    daemon = start_daemon(*set_flags(f"zmq.key_file={tmp_path}/daemon", f"zmq.allowed_keys={keys['friend']}"))
    daemon.sql(COPY)
    with zmq.Context() as context:
        context.linger = 0
        for number, name in enumerate([None, "stranger", "friend"]):
            with context.socket(zmq.PUSH) as push:
                if name:
                    push.curve_serverkey, push.curve_publickey = keys["daemon"].encode(), keys[name].encode()
                    push.curve_secretkey = (tmp_path / name).read_bytes().strip()
                with push.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
                    push.connect(daemon.zmq_pull)
                    push.send_multipart([b"t", b"%d" % number])
                    if name == "friend":
                        wait_for((daemon.files / "copy").read_text, "the row")
                    else:
                        assert monitor.poll(TIMEOUT * 1000)
                    push.disable_monitor()
    wait_for(lambda: "not among zmq.allowed_keys" in daemon.log(), "the log")
    flags = [f"--server-key={keys['daemon']}", "--key-file", tmp_path / "friend"]
    assert penstock("send", "--to", daemon.zmq, *flags, "--table", "t", "-", stdin="3\n").returncode == 0
    assert (daemon.files / "copy").read_text() == "2\n3\n"

    mistakes = [[daemon.zmq], [daemon.zmq, *flags[:2], tmp_path / "stranger"], [daemon.zmq_pull, *flags]]
    with ThreadPoolExecutor() as pool:
        for done in pool.map(lambda to: penstock("send", "--table", "t", "-", "--to", *to), mistakes):
            assert done.returncode == 1 and "no daemon answers" in done.stderr


def test_a_zeromq_connection_past_the_limit_waits_for_room(start_daemon):
    daemon = start_daemon(*set_flags("zmq.max_connections=1"))
    daemon.sql(COPY)
    command = [BIN / "penstock", "send", "--to", daemon.zmq, "--table", "t", daemon.files / "rows"]
    command[-1].write_text("1\n")
    with socket.create_connection(("127.0.0.1", int(daemon.zmq_pull.rpartition(":")[2]))) as first:
        first.recv(1)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sender:
            wait_for(lambda: "zmq.max_connections" in daemon.log(), "the log")
            first.close()
            assert sender.wait(TIMEOUT) == 0


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE t (n INT) WITH ('connector' = 'kafka', 'properties.sasl.jaas.config' = 'hunter2')",
        "CREATE TABLE t (n INT) WITH ('password' 'hunter2')",
        "CREATE TABLE t (n INT) WITH ('password' = \"hunter2\")",
        "CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 's3://me:hunter2@bucket/rows')",
        "CREATE TABLE t (n INT) WITH ('csv.null-literal' = 'x://me:hunter2@y'); SHOW CREATE TABLE t",
        "CREATE TABLE t (n INT) WITH ('password' = hunter2)",
        "SET 'kubernetes.secrets' = 'hunter2'; SET",
    ],
)
def test_secrets_are_not_shown(daemon, script):
    done = penstock("sql", "--server", daemon.url, "-e", script)
    assert "****" in done.stdout + done.stderr
    assert "hunter2" not in done.stdout + done.stderr + daemon.log()
