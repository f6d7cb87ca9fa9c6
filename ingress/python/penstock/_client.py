"""The way in: SQL and rows through one URL."""

import copy
import secrets
import threading

from ._errors import Error
from ._http import Endpoint, Path
from ._producer import Producer, Rows
from ._receipt import Receipt
from ._result import Outcome, Result


class Client:
    """A daemon, by its HTTP endpoint. It needs no closing, and threads may share it.

    `token` defaults to PENSTOCK_TOKEN. `ca_file` is for a certificate that the system does not trust.
    `timeout` is how many seconds the daemon may be silent; one that is running a quiet query is not.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:7460",
        *,
        token: str | None = None,
        ca_file: Path | None = None,
        timeout: float = 30,
    ) -> None:
        self._endpoint = Endpoint(url, token, ca_file)
        self._token = token
        self._ca_file = ca_file
        self._timeout = timeout
        self._path = "/v1/sql"
        self._turn: threading.Lock | None = None

    def session(self) -> "Client":
        """A client whose scripts share SET keys and temporary objects. It runs one at a time."""
        client = copy.copy(self)
        client._path = f"/v1/sql?session={secrets.token_hex(16)}"
        client._turn = threading.Lock()
        return client

    def execute(self, script: str) -> Outcome:
        """Runs a script to its end. An INSERT ends once its job is receiving."""
        with self.query(script) as result:
            return Outcome(result.fetch(), result.notices, result.jobs)

    def query(self, script: str) -> Result:
        """Runs a script until its first result begins, so a SELECT sees the rows that are sent afterwards."""
        # The daemon would make it wait, which in the thread that has the result open is for ever.
        if self._turn and not self._turn.acquire(blocking=False):
            raise Error("this session is still running a script", "close its result, or use another session")
        return Result(self._endpoint, self._path, script, self._timeout, self._turn)

    def producer(
        self, table: str, *, name: str | None = None, resume: bool = False, check: bool = True
    ) -> Producer:
        """Opens a `Producer` with this client's URL, credentials and timeout."""
        return Producer(
            self._endpoint.url,
            table,
            name=name,
            resume=resume,
            check=check,
            token=self._token,
            ca_file=self._ca_file,
            timeout=self._timeout,
        )

    def send(
        self, table: str, rows: Rows, *, name: str | None = None, flush: bool = False, check: bool = True
    ) -> Receipt:
        """Sends rows as a producer of their own, and returns once they are acknowledged."""
        with self.producer(table, name=name, check=check) as producer:
            producer.send(rows)
            if flush:
                producer.flush()
        return producer.receipt
