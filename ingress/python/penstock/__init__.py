"""Runs SQL on a Penstock daemon, streams its results, and sends it rows. Start with `Client`."""

from ._client import Client
from ._errors import BadValue, Error, RowsNotAccepted, SqlError, Unreachable
from ._producer import Producer
from ._receipt import Receipt, Rejection
from ._result import Outcome, Result
from ._schema import Column

__version__ = "0.1.0"

__all__ = [
    "BadValue",
    "Client",
    "Column",
    "Error",
    "Outcome",
    "Producer",
    "Receipt",
    "Rejection",
    "Result",
    "RowsNotAccepted",
    "SqlError",
    "Unreachable",
]
