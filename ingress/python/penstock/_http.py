"""The way to a daemon's HTTP endpoint."""

import json
import os
import ssl
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from ._errors import Error, Unreachable

FAILURES = (OSError, HTTPException)
_PIECE_BYTES = 256 << 10
Path = str | os.PathLike[str]


class Endpoint:
    """An address and its credentials. It holds no connection, so threads may share it."""

    def __init__(self, url: str, token: str | None, ca_file: Path | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"expected a URL such as http://127.0.0.1:7460, not {url!r}")
        self.url = url
        self._host = parts.hostname
        self._port = parts.port or (443 if parts.scheme == "https" else 80)
        self._prefix = parts.path.rstrip("/")
        self._tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "https" else None
        token = (os.environ.get("PENSTOCK_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("a token is one line of printable ASCII")
        if token and not self._tls and not _is_loopback(self._host):
            raise ValueError(
                f"the token would travel in the clear to {url}; write https://, or give no token"
            )
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def connection(self, timeout: float) -> HTTPConnection:
        """It connects when it is used, and again after it is closed."""
        if self._tls:
            return HTTPSConnection(self._host, self._port, timeout=timeout, context=self._tls)
        return HTTPConnection(self._host, self._port, timeout=timeout)

    def post(self, connection: HTTPConnection, path: str, *body: bytes | memoryview) -> HTTPResponse:
        length = {"Content-Length": str(sum(map(len, body)))}
        # The timeout is for each piece, so a slow network is not taken for silence.
        pieces = (part[at : at + _PIECE_BYTES] for part in body for at in range(0, len(part), _PIECE_BYTES))
        connection.request("POST", self._prefix + path, pieces, self._headers | length)
        return connection.getresponse()

    def unreachable(self, cause: BaseException) -> Unreachable:
        hint = "is penstockd running, is that its --http endpoint, and is it http:// or https://?"
        if isinstance(cause, ssl.SSLCertVerificationError):
            hint = "pass the daemon's certificate, or its issuer's, as ca_file"
        return Unreachable(f"no daemon answers at {self.url}: {cause}", hint)

    def refusal(self, status: int, body: bytes) -> Error:
        details = error_details(body)
        if details is None:
            return Error(f"{self.url} answered with status {status}: {body[:200]!r}")
        hint = "pass the daemon's token as token, or set PENSTOCK_TOKEN" if status == 401 else details["hint"]
        return Error(details["message"], hint)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def error_details(body: bytes) -> dict[str, Any] | None:
    """None unless it is a daemon's refusal. A proxy may answer in its own way."""
    try:
        details = json.loads(body)["error"]
        return {key: details[key] for key in ("message", "hint", "line", "column", "length")}
    except (ValueError, LookupError, TypeError):
        return None
