"""Scripts and their results, through the Python package."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from harness import TIMEOUT, wait_for
from python_package import penstock

COUNT = """CREATE TEMPORARY TABLE numbers (n INT) WITH (
           'connector' = 'datagen', 'rows-per-second' = '10000000', 'errors' = 'fail',
           'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '30000');"""


@pytest.fixture
def db(daemon):
    return penstock.Client(daemon.url)


def test_values_have_the_types_of_their_columns(db):
    expected = {
        "9223372036854775807": 2**63 - 1,
        "12345678901234567890.123456789012345678": Decimal("12345678901234567890.123456789012345678"),
        "CAST(7 AS DECIMAL(3, 0))": Decimal(7),
        "1e10": 1e10,
        "CAST('-Infinity' AS FLOAT)": -math.inf,
        "FALSE": False,
        "'1.5 é\u2028'": "1.5 é\u2028",
        "NULL": None,
        "DATE '2024-01-31'": date(2024, 1, 31),
        "TIMESTAMP '2024-01-31 09:00:00.250'": datetime(2024, 1, 31, 9, 0, 0, 250_000),
        "TO_TIMESTAMP_LTZ(1, 0)": datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
        "ARRAY[1.50, NULL]": [Decimal("1.50"), None],
        "MAP[1, MAP[TRUE, DATE '2024-01-31'], NULL, NULL]": {None: None, 1: {True: date(2024, 1, 31)}},
        "CAST(ROW(1, 2) AS ROW<`a, ``b``> c` DOUBLE, d DECIMAL(2, 1)>)": {
            "a, `b`> c": 1.0,
            "d": Decimal("2.0"),
        },
    }
    [row] = db.execute(f"SET 'table.local-time-zone' = 'Asia/Tokyo'; SELECT {', '.join(expected)}").rows
    assert list(map(repr, row.values())) == list(map(repr, expected.values()))
    with pytest.raises(penstock.Error, match="Python cannot hold .*0000-01-01"):
        db.execute("SELECT DATE '0000-01-01'")


def test_a_data_frame_keeps_types_and_nulls(db):
    script = """SELECT * FROM (VALUES (9007199254740993, 1, TRUE, 1e0, TO_TIMESTAMP_LTZ(1, 0), 'a'),
                                      (NULL, 2, NULL, NULL, NULL, NULL)) AS t (big, n, ok, x, ts, s)"""
    frame = db.query(script).to_pandas()
    assert list(map(str, frame.dtypes))[:4] == ["Int64", "int64", "boolean", "float64"]
    assert list(frame.iloc[0]) == [2**53 + 1, 1, True, 1.0, datetime.fromtimestamp(1, UTC), "a"]
    assert list(frame.iloc[1].isna()) == [True, False, True, True, True, True]
    empty = db.query(script + " WHERE n > 2").to_pandas()
    assert empty.shape == (0, 6) and str(empty.ts.dt.tz) == "UTC"
    with pytest.raises(penstock.Error, match="different columns"):
        db.query("SELECT 1 AS a; SELECT 2 AS b").to_pandas()


def test_a_long_result_is_read_in_parts(db):
    result = db.query(COUNT + "SELECT n FROM numbers")
    assert result.columns == [("n", "INT")]
    assert result.fetch(2) == [{"n": 1}, {"n": 2}]
    assert list(result.to_pandas(3).n) == [3, 4, 5]
    assert [row["n"] for row in result] == list(range(6, 30_001))


def test_a_refusal_has_its_place_and_a_later_failure_is_raised_too(db):
    with pytest.raises(penstock.SqlError) as refusal:
        db.execute("CREATE TABLE t (house INT);\n    SELECT hous FROM t")
    error = pickle.loads(pickle.dumps(refusal.value))
    assert (error.line, error.column, error.length) == (2, 12, 4)
    assert str(error).split("\n")[1:] == [
        "  line 2, column 12:  SELECT hous FROM t",
        "                             ^^^^",
        'hint: did you mean "house"?',
    ]
    result = db.query(COUNT + "SELECT 6 / (3 - n) AS q FROM numbers")
    with pytest.raises(penstock.SqlError, match="division by zero"):
        result.fetch()


def test_notices_and_jobs_are_reported(db, caplog):
    outcome = db.execute("""CREATE TABLE t (n INT); CREATE TABLE sink (n INT) WITH ('connector' = 'print');
                            SET 'parallelism.default' = '4'; INSERT INTO sink SELECT n FROM t""")
    assert outcome.jobs == ["insert-into-sink"]
    assert "parallelism.default" in outcome.notices[0] and outcome.notices[0] in caplog.text


def test_only_a_session_remembers_and_it_runs_one_script_at_a_time(db):
    session = db.session()
    session.execute("CREATE TABLE t (n INT); CREATE TEMPORARY VIEW v AS SELECT 1 AS n")
    for stranger in (db, db.session()):
        with pytest.raises(penstock.SqlError):
            stranger.execute("SELECT * FROM v")
    with session.query("SELECT * FROM t"), pytest.raises(penstock.Error, match="still running a script"):
        session.execute("SELECT * FROM v")
    with pytest.raises(penstock.SqlError):
        session.execute("SELECT")
    assert session.execute("SELECT * FROM v").rows == [{"n": 1}]


def test_closing_or_dropping_a_result_cancels_its_query(db):
    def running():
        return sum(job["state"] == "RUNNING" for job in db.execute("SHOW JOBS").rows)

    db.execute("CREATE TABLE t (n INT)")
    closed, dropped = db.query("SELECT * FROM t"), db.query("SELECT * FROM t")
    with ThreadPoolExecutor() as pool, closed:
        reading = pool.submit(closed.fetch)
        assert running() == 2
        del dropped
        wait_for(lambda: running() == 1)
    assert reading.result(TIMEOUT) == []
    wait_for(lambda: running() == 0)


def test_a_result_that_breaks_off_does_not_pass_for_whole(db, daemon):
    result = db.query("CREATE TABLE t (n INT); SELECT * FROM t")
    daemon.kill()
    with pytest.raises(penstock.Unreachable, match="broke off"):
        result.fetch()
    with pytest.raises(penstock.Unreachable, match="no daemon answers"):
        db.execute("SHOW JOBS")
    daemon.start()
