"""What the Python package sends is what a query then sees, in each format."""

import base64
import math
from collections import namedtuple
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import count
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from harness import Daemon
from proto_oracle import PROTOS, classes_in, compile_protos
from python_package import penstock

NINE = datetime(2024, 1, 31, 9)
TEN_IN_PARIS = datetime(2024, 1, 31, 10, tzinfo=timezone(timedelta(hours=1)))
PACKED = "'format' = 'packed'"
JSON = "'format' = 'json'"
CSV = r"'csv.null-literal' = '\N'"
NUMBERS = count()


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("daemon"))
    yield penstock.Client(daemon.url)
    daemon.stop()


def create(db, columns, options):
    table = f"t{next(NUMBERS)}"
    db.execute(f"CREATE TABLE {table} ({columns}) WITH ('durability' = 'none', {options})")
    return table


def echo(db, columns, options, *batches):
    table = create(db, columns, options)
    with db.query(f"SELECT * FROM {table}") as result:
        with db.producer(table) as producer:
            for batch in batches:
                producer.send(batch)
        return [tuple(row.values()) for row in result.fetch(producer.receipt.accepted)]


@pytest.mark.parametrize(
    "options",
    [
        JSON,
        CSV,
        CSV + ", 'csv.field-delimiter' = ';', 'csv.decimal-separator' = ',', 'csv.quote-character' = ''''",
        CSV + ", 'csv.decimal-separator' = ',', 'csv.charset' = 'ISO-8859-1', 'csv.header' = 'true'",
        CSV + r", 'csv.field-delimiter' = '\t', 'csv.escape-character' = '\', 'csv.trim-spaces' = 'true'",
        CSV + r", 'csv.disable-quote-character' = 'true', 'csv.escape-character' = '\u005c'",
        CSV
        + ", 'csv.field-delimiter' = ' ', 'csv.allow-comments' = 'TRUE', 'csv.ignore-first-line' = 'true'",
    ],
)
def test_awkward_values_survive_each_dialect(db, options):
    texts = [
        "s",
        "",
        " a ",
        "#b",
        "sep=;",
        "a,b;c\td|e",
        "\"q\" 'r'",
        "x\ny\r\nz\r",
        "\\n\\",
        "é€",
        "%s",
        None,
    ]
    rows = [(text, -(2**63), 1.234, Decimal("1.250"), True, date(2024, 1, 31), NINE) for text in texts]
    rows += [("a", None, None, None, None, None, None), ("b", 0, math.inf, 0, False, None, None)]
    columns = "s STRING, n BIGINT, `x%` DOUBLE, d DECIMAL(5, 3), b BOOLEAN, dt DATE, ts TIMESTAMP(3)"
    assert echo(db, columns, options, rows, *rows) == 2 * rows


def test_a_row_that_looks_like_a_header_or_a_blank_line_is_data(db):
    assert echo(db, "s STRING", CSV, [("s",), ("",), (" ",), ("\ufeff",)]) == [
        ("s",),
        ("",),
        (" ",),
        ("\ufeff",),
    ]
    assert echo(db, "n INT", "'format' = 'csv'", [(None,), (1,)]) == [(None,), (1,)]


def test_a_row_of_nulls_that_the_daemon_skips_counts_as_rejected(db):
    with pytest.raises(penstock.RowsNotAccepted, match="(?s)accepted 1, rejected 1.*nothing but NULLs"):
        echo(db, "ts TIMESTAMP(3), n INT, WATERMARK FOR ts AS ts", "'format' = 'csv'", [{}, (NINE, 1)])


def test_a_null_that_csv_cannot_spell_is_warned_of_once(db, caplog):
    assert echo(db, "n INT, s STRING", "'format' = 'csv'", (1, None), (2, None)) == [(1, ""), (2, "")]
    assert caplog.text.count("csv.null-literal") == 1


@pytest.mark.parametrize(
    ("sql_type", "value", "option"),
    [
        ("STRING", "NA", "'csv.null-literal' = 'NA'"),
        ("STRING", "", "'csv.null-literal' = ''"),
        ("INT", -1, "'csv.null-literal' = '-1'"),
        ("STRING", "", "'csv.empty-string-as-null' = 'true'"),
    ],
)
def test_a_value_that_csv_reads_as_null_is_warned_of_once(db, caplog, sql_type, value, option):
    assert echo(db, f"n INT, v {sql_type}", option, [(1, None), (2, value)], (3, value)) == [
        (n, None) for n in (1, 2, 3)
    ]
    (warning,) = caplog.messages
    assert (
        f"""row 2, column "v": {value!r} is read as NULL under the table's {option.split()[0]}""" in warning
    )
    with pytest.raises(penstock.BadValue, match="read as NULL .* NOT NULL"):
        echo(db, f"n INT, v {sql_type} NOT NULL", option, (1, value))


def test_the_null_literal_as_text_in_a_number_is_plainly_null(db, caplog):
    assert echo(db, "n INT, s STRING", "'csv.null-literal' = 'NA'", ("NA", "")) == [(None, "")]
    assert caplog.messages == []


@pytest.mark.parametrize("options", [CSV, JSON, PACKED])
def test_a_uuid_is_its_text(db, options):
    text = "123e4567-e89b-12d3-a456-426614174000"
    assert (
        echo(db, "id CHAR(36)", options, (UUID(text),), pd.DataFrame({"id": [UUID(text)]})) == [(text,)] * 2
    )


def test_nested_values(db):
    columns = "v ARRAY<DECIMAL(20, 1)>, m MAP<INT, ARRAY<DATE>>, r ROW<ts TIMESTAMP_LTZ(3), x DOUBLE>"
    row = ([Decimal("1234567890123456789.5"), None], {7: [date(2024, 1, 31)]}, {"ts": TEN_IN_PARIS, "x": 1.5})
    assert echo(db, columns, JSON, row, (np.array([1, 2]), None, (None, math.nan))) == [
        row,
        ([1, 2], None, {"ts": None, "x": None}),
    ]


@pytest.mark.parametrize("options", [CSV, JSON, PACKED])
def test_every_kind_of_input_gives_the_same_row(db, options):
    fields = [("extra", "i1"), ("s", "U4"), ("x", ">f8"), ("n", "u8"), ("ts", "M8[ns]")]
    array = np.array([(0, "é", 1.5, 7, "2024-01-31T09:00:00.000999")], fields)
    frame = pd.DataFrame({"n": [7.0], "x": [1.5], "s": ["é"], "ts": [TEN_IN_PARIS], "extra": [[]]})
    batches = [
        {"s": "é", "n": 7, "x": 1.5, "ts": TEN_IN_PARIS, "extra": object()},
        (1706691600000, np.int8(7), np.float32(1.5), "é".encode()),
        iter([["2024-01-31T09:00:00Z", Decimal(7), Decimal("1.5"), np.str_("é")]]),
        namedtuple("Row", "s x n ts")("é", 1.5, 7.0, pd.Timestamp(NINE)),
        array,
        array[0],
        np.array([[NINE, 7, 1.5, "é"]], object),
        frame,
        frame.set_index("ts"),
        frame.astype({"n": "Int64", "x": "Float64", "s": "category"}),
    ]
    columns = "ts TIMESTAMP(3), n INT, x FLOAT, s CHAR(2)"
    assert echo(db, columns, options, [], frame[:0], array[:0], *batches) == [(NINE, 7, 1.5, "é")] * len(
        batches
    )


@pytest.mark.parametrize("options", [CSV, JSON])
def test_every_kind_of_missing_value_is_null(db, options):
    frame = pd.DataFrame(
        {
            "n": pd.array([2**53 + 1, None], "Int64"),
            "x": [0.1, math.nan],
            "s": ["a", math.nan],
            "ts": [TEN_IN_PARIS, pd.NaT],
            "dt": pd.to_datetime(["2024-01-31", None]),
        }
    )
    scalars = (pd.NA, np.float32("nan"), None, pd.NaT, np.datetime64("NaT", "D"))
    masked = np.ma.masked_all((1, 5))
    rows = echo(
        db, "n BIGINT, x DOUBLE, s STRING, ts TIMESTAMP_LTZ(3), dt DATE", options, frame, scalars, masked
    )
    assert rows == [(2**53 + 1, 0.1, "a", NINE.replace(tzinfo=UTC), date(2024, 1, 31))] + [(None,) * 5] * 3


@pytest.mark.parametrize(
    ("sql_type", "values"),
    [
        ("TINYINT", np.array([127, 128])),
        ("INT", np.array([1, 1.5])),
        ("INT", np.array([1, math.nan])),
        ("INT", np.array([1, "2"], object)),
        ("BIGINT", np.array([1, 2**63], "u8")),
        ("BIGINT", np.array([1, 2.0**63])),
        ("FLOAT", np.array([math.inf, 1e39])),
        ("DOUBLE", np.array([1, None])),
        ("BOOLEAN", np.array([1, 2])),
        ("CHAR(2)", np.array(["ab", "éa"])),
        ("CHAR(2)", np.array([b"ab", b"abc"])),
        ("TIMESTAMP(3)", np.array([0, "NaT"], "M8[ms]")),
        ("TIMESTAMP(3)", np.array([0, 2**61], "M8[s]")),
    ],
)
def test_packed_refuses_a_value_that_would_change_and_sends_nothing(db, sql_type, values):
    with db.producer(create(db, f"v {sql_type}", PACKED)) as producer:
        for rows in (values.reshape(2, 1), [(value,) for value in values]):
            with pytest.raises(penstock.BadValue, match='row 2, column "v"'):
                producer.send(rows)
    assert producer.receipt == penstock.Receipt()


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([(1, "a")] * 5000 + [(1,)], r"row 5001: expected 2 values \(n, s\), not 1"),
        ({"n": 1, "S": "a"}, "the key 'S' is no column, and the column 's' has no key"),
        ([1, "a"], "row 1: 1 is not a row"),
        (([1], "a"), r'column "n": \[1\] is not of type INT'),
        ((1, None), 'column "s": the column is NOT NULL'),
        ((1, "a,b"), "neither a quote nor an escape"),
        (pd.DataFrame({"n": [1]}), 'no column "s"'),
        (np.zeros(2), r"an array of shape \(2,\)"),
        (7, "cannot send"),
    ],
)
def test_mistakes_are_named_and_nothing_is_sent(db, rows, complaint):
    table = create(db, "n INT, s STRING NOT NULL", "'csv.disable-quote-character' = 'true'")
    with db.producer(table) as producer, pytest.raises(penstock.BadValue, match=complaint):
        producer.send(rows)
    assert producer.receipt == penstock.Receipt()


def test_encoded_bytes_may_have_a_header_and_no_last_newline(db):
    rows = echo(db, "a INT, b INT", CSV, b"b,a\n2,1", (3, 4), "5,6", (7, 8))
    assert rows == [(1, 2), (3, 4), (5, 6), (7, 8)]


def test_an_array_in_the_packed_layout_is_not_copied():
    columns = [{"name": "ts", "type": "TIMESTAMP(3)"}, {"name": "n", "type": "INT"}]
    batcher = penstock._batches.Batcher({"columns": columns, "options": {"format": "packed"}}, 120, 1000)
    for time in ("<i8", "<M8[ms]"):
        array = np.zeros(25, [("ts", time), ("n", "<i4")])
        payloads = [np.asarray(message.payload) for message in batcher.messages(array)]
        assert list(map(len, payloads)) == [120, 120, 60]
        assert all(np.shares_memory(payload, array) for payload in payloads)


@pytest.mark.parametrize("name", ["shop.v1.Reading", "v1.Reading", "com.example.Outer$Reading"])
def test_a_protobuf_message_of_another_type_is_refused(db, tmp_path, name):
    descriptors = compile_protos(tmp_path / "all.desc", *sorted(PROTOS.glob("*.proto")))
    types = classes_in(descriptors)
    options = f"""'format' = 'protobuf', 'protobuf.message-class-name' = '{name}',
        'protobuf.descriptor-base64' = '{base64.b64encode(descriptors.read_bytes()).decode()}'"""
    right, wrong = types["shop.v1.Reading"](n=7), types["shop.v1.All"]()
    assert echo(db, "n BIGINT", options, right) == [(7,)]
    with pytest.raises(
        penstock.BadValue, match="row 2: the table's message is shop.v1.Reading, not shop.v1.All"
    ):
        echo(db, "n BIGINT", options, [right, wrong])


def test_protobuf_messages_follow_their_lengths():
    batcher = penstock._batches.Batcher({"columns": [], "options": {"format": "protobuf"}}, 1000, 1000)
    rows = [SimpleNamespace(SerializeToString=lambda data=data: data) for data in (b"", b"a", b"b" * 300)]
    assert [message.payload for message in batcher.messages(rows)] == [b"\x00\x01a\xac\x02" + b"b" * 300]


def test_unframed_protobuf_messages_travel_alone():
    options = {"format": "protobuf", "protobuf.framing": "none"}
    batcher = penstock._batches.Batcher({"columns": [], "options": options}, 1000, 1000)
    rows = [SimpleNamespace(SerializeToString=lambda data=data: data) for data in (b"a", b"b", b"")]
    assert [message.payload for message in batcher.messages(rows[:2])] == [b"a", b"b"]
    with pytest.raises(penstock.BadValue, match="row 3: an empty message"):
        list(batcher.messages(rows))
