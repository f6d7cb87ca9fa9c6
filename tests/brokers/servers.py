"""Real brokers on loopback, which tests can kill and start again on the same data and ports."""

import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pytest
from harness import lasting_address, wait_for

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "penstock" / "brokers"
START_SECONDS = 180


def free_port() -> int:
    return int(lasting_address().rpartition(":")[2])


def find(what: str, *places: object) -> Path:
    """The first that exists. Without one the test is skipped, or fails under PENSTOCK_REQUIRE_TOOLS=1."""
    for place in places:
        if place and Path(str(place)).exists():
            return Path(str(place))
    reason = f"{what} is missing; scripts/fetch-brokers gets it"
    if os.environ.get("PENSTOCK_REQUIRE_TOOLS") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def make_certificate(folder: Path) -> None:
    """key.pem and certificate.pem, which is its own authority, for localhost and 127.0.0.1."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    command += " -addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


class Server:
    """A subclass sets `command`, and `ready`, which is what its log says once it serves."""

    command: Sequence[object]
    ready: str

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port, self.tls_port = free_port(), free_port()
        self.certificate = folder / "certificate.pem"
        self.environment = {**os.environ, "HOME": str(folder)}
        self.process: subprocess.Popen[bytes] | None = None
        make_certificate(folder)

    def start(self) -> None:
        """Unless it is running."""
        if self.process is not None:
            return
        log_path = self.folder / "server.log"
        with log_path.open("wb") as log:
            self.process = process = subprocess.Popen(
                list(map(str, self.command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
            )

        def is_ready() -> bool:
            assert process.poll() is None, log_path.read_text()
            return self.ready in log_path.read_text()

        wait_for(is_ready, type(self).__name__, START_SECONDS)

    def stop(self, signal_number: int = signal.SIGKILL) -> None:
        if self.process is None:
            return
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal_number)
        self.process.wait()
        self.process = None

        def has_let_go() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) != 0

        wait_for(has_let_go, "the port to close")

    def close(self) -> None:
        self.stop()


class Kafka(Server):
    """Its TLS port also asks for SASL PLAIN, as ada with the password lovelace."""

    ready = "Kafka Server started"

    def __init__(self, folder: Path) -> None:
        libraries = find("Kafka", CACHE / "kafka" / "pom.xml").parent
        java = [find("Java", shutil.which("java")), "-Xmx512m", "-XX:TieredStopAtLevel=1"]
        java += ["-XX:+UseSerialGC", "-cp", libraries / "*"]
        super().__init__(folder)
        self.address = f"127.0.0.1:{self.port}"
        controller = f"127.0.0.1:{free_port()}"
        (folder / "both.pem").write_text((folder / "key.pem").read_text() + self.certificate.read_text())
        login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="lovelace";'
        settings = f"""
            process.roles=broker,controller
            node.id=1
            controller.quorum.voters=1@{controller}
            controller.listener.names=CONTROLLER
            listeners=PLAINTEXT://{self.address},SASL_SSL://127.0.0.1:{self.tls_port},CONTROLLER://{controller}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_ssl.plain.sasl.jaas.config={login}
            ssl.keystore.type=PEM
            ssl.keystore.location={folder}/both.pem
            log.dirs={folder}/data
            log.retention.ms=-1
            log.cleaner.dedupe.buffer.size=2000000
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            transaction.abort.timed.out.transaction.cleanup.interval.ms=500
            group.initial.rebalance.delay.ms=0
            group.min.session.timeout.ms=1000
            broker.heartbeat.interval.ms=500
            broker.session.timeout.ms=3000
        """
        (folder / "kafka.properties").write_text("\n".join(map(str.strip, settings.splitlines())))
        format_it = ["kafka.tools.StorageTool", "format", "-t", "cGVuc3RvY2stdGVzdC0wMQ", "-c"]
        subprocess.run([*java, *format_it, "kafka.properties"], cwd=folder, check=True, capture_output=True)
        self.command = [*java, "kafka.Kafka", "kafka.properties"]


class Mosquitto(Server):
    """It keeps its sessions through SIGTERM. Its TLS port lets in only ada, with the password lovelace."""

    ready = " running"

    def __init__(self, folder: Path) -> None:
        program = find("Mosquitto", CACHE / "usr/sbin/mosquitto", "/usr/sbin/mosquitto")
        super().__init__(folder)
        add_user = [program.parents[1] / "bin/mosquitto_passwd", "-b", "-c", "users", "ada", "lovelace"]
        subprocess.run(add_user, cwd=folder, check=True, capture_output=True)
        settings = f"""
            user root
            per_listener_settings true
            persistence true
            persistence_location {folder}/
            max_queued_messages 0
            listener {self.port} 127.0.0.1
            allow_anonymous true
            listener {self.tls_port} 127.0.0.1
            password_file {folder}/users
            certfile {self.certificate}
            keyfile {folder}/key.pem
        """
        (folder / "mosquitto.conf").write_text("\n".join(map(str.strip, settings.splitlines())))
        self.command = [program, "-c", "mosquitto.conf"]


class RabbitMQ(Server):
    ready = "Server startup complete"

    def __init__(self, folder: Path) -> None:
        script = "usr/lib/rabbitmq/bin/rabbitmq-server"  # The one on the PATH changes user.
        self.command = [find("RabbitMQ", CACHE / script, Path("/", script))]
        epmd = find("Erlang", shutil.which("epmd"))
        super().__init__(folder)
        settings = f"""
            listeners.tcp.1 = 127.0.0.1:{self.port}
            listeners.ssl.1 = 127.0.0.1:{self.tls_port}
            ssl_options.certfile = {self.certificate}
            ssl_options.keyfile = {folder}/key.pem
        """
        (folder / "rabbitmq.conf").write_text("\n".join(map(str.strip, settings.splitlines())))
        self.environment |= {
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "ERL_AFLAGS": "+sbwt none +sbwtdcpu none +sbwtdio none "
            "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        }
        # Or else the server would start one that nobody could end.
        self.epmd = subprocess.Popen([epmd], env=self.environment)

    def close(self) -> None:
        super().close()
        self.epmd.kill()
        self.epmd.wait()
