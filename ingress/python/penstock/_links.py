"""What carries a session's requests and replies. A link may lose either; the session makes that good."""

import socket
import ssl
import threading
from contextlib import suppress
from typing import Protocol

from ._errors import Error, Unreachable, require
from ._http import FAILURES, Endpoint
from ._wire import CLOSE, ROWS, Payload


class Link(Protocol):
    """One thread uses it, but any may call `wake`."""

    message_bytes: int  # The size that travels best.

    def send(self, kind: int, header: bytes, payload: Payload) -> None: ...

    def receive(self, timeout: float | None) -> list[bytes]:
        """The replies that have come, after waiting for one, for `wake` or for the timeout."""

    def wake(self) -> None: ...

    def silence(self) -> Error:
        """The likeliest reason why nothing comes."""

    def close(self) -> None: ...


class HttpLink:
    message_bytes = 2 << 20  # Large, since the daemon runs dry at the end of each.
    _MOST_LOSSES = 5

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        # The daemon holds a request for up to a second.
        self._connection = endpoint.connection(min(max(timeout, 2), 10))
        self._replies: list[bytes] = []
        self._woken = threading.Event()
        self._failure: Error | None = None  # Of the last request.
        self._losses = 0  # Of connections, since rows last got through.

    def send(self, kind: int, header: bytes, payload: Payload) -> None:
        if self._failure and kind in (ROWS, CLOSE):
            return  # Only a ping is worth its wait. The reply says what to send again.
        try:
            status, body = self._post(len(header).to_bytes(2, "little") + header, payload)
        except FAILURES as error:
            self._failure = self._endpoint.unreachable(error)
            if isinstance(error, ssl.SSLCertVerificationError):
                raise self._failure from None
            # A message that itself ends each connection would be sent for ever, since pings get through.
            self._losses += kind == ROWS
            if self._losses == self._MOST_LOSSES:
                message = f"the connection to {self._endpoint.url} was lost whenever rows were sent: {error}"
                raise Unreachable(message, "does a proxy limit the size of requests?") from None
            return
        self._failure = None if status == 200 else self._endpoint.refusal(status, body)
        if self._failure and status < 500:
            raise self._failure
        if kind == ROWS:
            self._losses = 0
        if body and not self._failure:
            self._replies.append(body)

    def _post(self, *body: Payload) -> tuple[int, bytes]:
        was_open = self._connection.sock is not None
        try:
            response = self._endpoint.post(self._connection, "/v1/session", *body)
            return response.status, response.read()
        except FAILURES as error:
            self._connection.close()
            if not was_open or isinstance(error, TimeoutError):
                raise
        return self._post(*body)  # The daemon closes idle connections, and drops a message that is a repeat.

    def receive(self, timeout: float | None) -> list[bytes]:
        if not self._replies and self._woken.wait(timeout):
            self._woken.clear()
        replies, self._replies = self._replies, []
        return replies

    def wake(self) -> None:
        self._woken.set()

    def silence(self) -> Error:
        return self._failure or Unreachable(f"no daemon answers at {self._endpoint.url}")

    def close(self) -> None:
        self._connection.close()


class ZmqLink:
    message_bytes = 256 << 10  # Several fit the credit, so that the daemon decodes them in parallel.

    def __init__(self, url: str, server_key: str | None, secret_key: str | None) -> None:
        self._zmq = zmq = require("zmq", "pyzmq", "sending to tcp://")
        self._url = url
        self._has_keys = server_key is not None or secret_key is not None
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.linger = 100  # Milliseconds, for the CLOSE.
        self._socket.sndhwm = 0  # Credit bounds the queue.
        self._socket.ipv6 = "[" in url
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._bell.fileno(), zmq.POLLIN)
        fault = "CURVE needs server_key and secret_key, each as 40 characters of Z85"
        try:
            if self._has_keys:
                self._socket.curve_serverkey = (server_key or "").strip().encode()
                self._socket.curve_secretkey = secret = (secret_key or "").strip().encode()
                self._socket.curve_publickey = zmq.curve_public(secret)
            fault = f"expected an address such as tcp://127.0.0.1:7461, not {url!r}"
            self._socket.connect(url)
        except zmq.ZMQError:
            self.close()
            raise ValueError(fault) from None

    def send(self, kind: int, header: bytes, payload: Payload) -> None:
        try:
            frames = [header, payload] if payload else [header]
            self._socket.send_multipart(frames, self._zmq.DONTWAIT, copy=False)
        except self._zmq.Again:
            # libzmq does not try again after a handshake that was refused.
            with suppress(self._zmq.ZMQError):
                self._socket.disconnect(self._url)
            self._socket.connect(self._url)

    def receive(self, timeout: float | None) -> list[bytes]:
        if self._bell.fileno() in dict(self._poller.poll(None if timeout is None else timeout * 1000 + 1)):
            self._bell.recv(4096)
        replies = []
        with suppress(self._zmq.Again):
            while True:
                replies.append(self._socket.recv(self._zmq.DONTWAIT))
        return replies

    def wake(self) -> None:
        with suppress(OSError):  # It is ringing already, or closed.
            self._ringer.send(b"!")

    def silence(self) -> Error:
        keys = (
            "unless that is its key and it allows this one" if self._has_keys else "if it asks for CURVE keys"
        )
        hint = f"is penstockd running, and is that its --zmq endpoint? It is also silent {keys}"
        return Unreachable(f"no daemon answers at {self._url}", hint)

    def close(self) -> None:
        self._socket.close()
        self._context.term()
        self._bell.close()
        self._ringer.close()
