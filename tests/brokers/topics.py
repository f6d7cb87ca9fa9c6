"""Kafka as its other users see it."""

import socket
import struct
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from harness import TIMEOUT, wait_for

DELETE_RECORDS, DELETE_GROUPS = 21, 42


def text(value):
    return struct.pack(">h", len(value)) + value.encode()


class Topic:
    def __init__(self, kafka, partitions=1, **config):
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.partitions = partitions
        self.settings = {"bootstrap.servers": kafka.address, "log_level": 0}
        admin = AdminClient(self.settings)
        admin.create_topics([NewTopic(self.name, partitions, 1, config=config)])[self.name].result(TIMEOUT)
        self.await_partitions()
        self.consumer = None
        self.messages = []

    def await_partitions(self):
        admin = AdminClient(self.settings)

        def are_there():
            found = admin.list_topics(timeout=TIMEOUT).topics.get(self.name)
            return found and sum(each.leader > 0 for each in found.partitions.values()) == self.partitions

        wait_for(are_there, "the topic's partitions")

    def grow(self, partitions):
        self.partitions = partitions
        admin = AdminClient(self.settings)
        admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result(TIMEOUT)
        self.await_partitions()

    def options(self, **more):
        """For WITH. In `more`, _ stands for a dot and __ for a dash."""
        options = {"connector": "kafka", "topic": self.name}
        options["properties.bootstrap.servers"] = self.settings["bootstrap.servers"]
        options["scan.startup.mode"] = "earliest-offset"
        options |= {key.replace("__", "-").replace("_", "."): value for key, value in more.items()}
        return ", ".join(f"'{key}' = '{value}'" for key, value in options.items() if value is not None)

    def write(self, values, partition=None, **details):
        """With no partition, they are dealt out in turn."""
        producer = Producer({**self.settings, "enable.idempotence": True, "retry.backoff.ms": 20})
        producer.list_topics(self.name, TIMEOUT)
        for number, value in enumerate(values):
            place = number % self.partitions if partition is None else partition
            producer.produce(self.name, value, partition=place, **details)
        assert producer.flush(TIMEOUT) == 0

    def read(self):
        """The values that a read_committed consumer has seen by now."""
        if self.consumer is None:
            self.consumer = Consumer({**self.settings, "group.id": "test", "enable.auto.commit": False})
            self.consumer.assign(
                [TopicPartition(self.name, n, OFFSET_BEGINNING) for n in range(self.partitions)]
            )
        while messages := self.consumer.consume(10_000, 0.02):
            self.messages += [message for message in messages if not message.error()]
        return [message.value().decode() for message in self.messages]

    def await_count(self, count):
        wait_for(lambda: len(self.read()) >= count, f"{count} messages")
        return self.read()

    def committed(self, group):
        consumer = Consumer({**self.settings, "group.id": group})
        offsets = consumer.committed([TopicPartition(self.name, n) for n in range(self.partitions)], TIMEOUT)
        consumer.close()
        return [each.offset for each in offsets]

    def delete_group(self, group):
        wait_for(lambda: self.ask(DELETE_GROUPS, struct.pack(">i", 1) + text(group)), "the group to be empty")

    def delete_before(self, partition, offset):
        topics = struct.pack(">i", 1) + text(self.name) + struct.pack(">iiq", 1, partition, offset)
        assert self.ask(DELETE_RECORDS, topics + struct.pack(">i", TIMEOUT * 1000))

    def ask(self, key, body):
        """For requests that Debian's client lacks. Their replies end in an error code."""
        request = struct.pack(">hhi", key, 0, 1) + text("test") + body
        host, port = self.settings["bootstrap.servers"].split(":")
        with socket.create_connection((host, int(port)), TIMEOUT) as broker, broker.makefile("rb") as reply:
            broker.sendall(struct.pack(">i", len(request)) + request)
            return reply.read(int.from_bytes(reply.read(4), "big")).endswith(b"\0\0")
