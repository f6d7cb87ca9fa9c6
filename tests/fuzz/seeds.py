"""Writes the inputs that a fuzzer starts from, out of the other tests' own: seeds.py TARGET FOLDER"""

import gzip
import json
import struct
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]


def scripts() -> Iterator[bytes]:
    for path in (TESTS / "sql" / "conformance").glob("*/*.sql"):
        *setup, query = path.read_text().rstrip().rstrip(";").split(";")
        yield ";".join([*setup, f"EXPLAIN {query}"]).encode()
    for path in (TESTS / "sql" / "cases").glob("*.txt"):
        for block in path.read_text().split("\n== "):
            yield block.partition("\n")[2].partition("\n--\n")[0].encode()


def files(texts: list[str]) -> Iterator[bytes]:
    for table in range(12):
        for text in texts:
            for saved in (text.encode(), text.encode("utf-16"), gzip.compress(text.encode())):
                yield bytes([table, 40]) + saved


def messages() -> Iterator[bytes]:
    body = bytes.fromhex(
        "0a020801 1002 190100000000000000 2a0161 3a01ff 4001 4a050d0000803f 52020102 5801"
        "62070a016b12025001 6b08016c 320632021002 7200"
    )
    run = (bytes([len(body)]) + body + b"\x08\x0a\x02\x08\x01\x10\x02\x40\x01") * 5
    for table in range(6):
        yield from (bytes([table, 4]) + saved for saved in (body, run, gzip.compress(run)))


def requests() -> Iterator[bytes]:
    def request(kind: int, flags: int, session: int, sequence: int, rows: bytes = b"") -> bytes:
        header = struct.pack(
            "<4sBBHQQQQqQIHH", b"PNST", 1, kind, flags, session, sequence, 0, 0, 5, 0, len(rows), 1, 1
        )
        header += b"tp\1b"
        return bytes([len(header)]) + header + rows

    start = request(1, 0, 1, 0) + request(2, 17, 1, 1, b"1\nx\n") + request(3, 64, 1, 1)
    yield start + request(2, 4, 1, 3) + request(4, 0, 1, 1)
    yield start + request(1, 32, 2, 0) + request(2, 2, 2, 2, b"n\n2\n")
    yield b"PNST\1\x81" + bytes(90)


def segments() -> Iterator[bytes]:
    for path in (TESTS / "e2e" / "stored").glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            for member in archive:
                if member.name.endswith(".log") and (file := archive.extractfile(member)):
                    segment = file.read()
                    yield from (b"\0" + segment, b"\1" + segment)


ROW = {"ts": "2024-01-31 09:00:00", "n": 1, "x": 1.5, "b": True, "s": "\u00e9", "m": {"k": 1e3}, "t": 1}
ROW |= {"a": [{"n": 1, "d": "31 Jan 2024"}]}
SEEDS = {
    "sql": scripts(),
    "csv": files(
        [
            "ts,n,x,b,s\n" + '2024-01-31 09:00:00,1,1.5,true,"a""b"\r\n' * 20,
            "Title\nsep=;\na;1,5;31.01.2024;1;NA\n",
        ]
    ),
    "json": files([(json.dumps(ROW) + "\n") * 6, json.dumps([ROW, ROW], indent=1)]),
    "packed": files(["abcd" * 25]),
    "protobuf": messages(),
    "wire": requests(),
    "log": segments(),
}

if __name__ == "__main__":
    for number, seed in enumerate(SEEDS[sys.argv[1]]):
        Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
