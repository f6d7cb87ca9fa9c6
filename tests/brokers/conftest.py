"""Each broker is started once for all the tests of its xdist group, and is running when a test starts."""

import pytest
from daemon_fixtures import daemon, start_daemon  # noqa: F401
from servers import Kafka, Mosquitto, RabbitMQ


@pytest.fixture(scope="session")
def broker_of(tmp_path_factory):
    servers = {}

    def running(kind):
        if kind not in servers:
            servers[kind] = kind(tmp_path_factory.mktemp(kind.__name__))
        servers[kind].start()
        return servers[kind]

    yield running
    for server in servers.values():
        server.close()


@pytest.fixture
def kafka(broker_of):
    return broker_of(Kafka)


@pytest.fixture
def mosquitto(broker_of):
    return broker_of(Mosquitto)


@pytest.fixture
def rabbitmq(broker_of):
    return broker_of(RabbitMQ)
