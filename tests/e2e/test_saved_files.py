"""Files as people save them give the same rows, or say what to set, whichever way they come in."""

import codecs
import gzip
import json
import time

import pytest
from harness import penstock, wait_for

COLUMNS = "ts TIMESTAMP(3), name STRING, watts DOUBLE"
NAME, QUOTED = "Zo\u00eb \U0001f50c", '"a;""b"",\nc"'
ROWS = [
    ["2024-01-31 09:05:00.000", "Zo\u00eb \U0001f50c", 1.5],
    ["2024-02-13 21:00:07.000", 'a;"b",\nc', 1234.25],
]
PLAIN = (
    'ts,name,watts\n2024-01-31 09:05:00,Zo\u00eb \U0001f50c,1.5\n2024-02-13 21:00:07,"a;""b"",\nc",1234.25\n'
)
BODY = '{};Zo\u00eb \U0001f50c;1,5\r\n{};"a;""b"",\nc";1.234,25'
GERMAN = BODY.format("31.01.2024 09:05", "13.02.2024 21:00:07")
OBJECTS = [dict(zip(("ts", "name", "watts"), row, strict=True)) for row in ROWS]

CSV_FILES = {
    "gzip": gzip.compress(PLAIN.encode()),
    "gzip in two members": gzip.compress(PLAIN[:20].encode()) + gzip.compress(PLAIN[20:].encode()) + bytes(9),
    "UTF-16": PLAIN.encode("utf-16"),
    "UTF-16BE with no mark": PLAIN.encode("utf-16-be"),
    "UTF-16 in gzip": gzip.compress(PLAIN.encode("utf-16")),
    "semicolons": codecs.BOM_UTF8 + f"TS; Name ;Watts\r\n{GERMAN}".encode(),
    "semicolons with no header": GERMAN.encode(),
    "a line that names them": f"sep=;\r\nts;name;watts\r\n{GERMAN}".encode(),
    "titles": f"Meters, by house;;\nExported 2024-03-01\n\n;;\nts;name;watts\n{GERMAN}".encode(),
    "titles as wide as the rows": f"Meters, north, 2024\n{PLAIN}".encode(),
    "tabs": f"watts\tx\tname\tts\n 1,5\t\t{NAME}\t1/31/2024 9:05 AM\n".encode()
    + f"1234.25\t\t{QUOTED}\t2024/2/13 9:00:07pm\n".encode(),
    "runs of spaces": f' 2024-01-31T09:05:00Z   "{NAME}" 1.5 \n20240213T210007Z {QUOTED}    1234.25'.encode(),
    "months by name": BODY.format("Wed, 31 Jan 2024 10:05:00 +0100", "February 13th, 2024 21:00:07").encode(),
    "as ctime and phones have them": BODY.format(
        "Wed Jan 31 09:05:00 UTC 2024", "2/13/2024, 9:00:07\u202fPM"
    ).encode(),
    "as logs have them": BODY.format("31/Jan/2024:09:05:00 +0000", "2024-02-13 21:00:07,000").encode(),
}
JSON_FILES = {
    "an array": json.dumps(OBJECTS).encode(),
    "an indented array": codecs.BOM_UTF8 + json.dumps(OBJECTS, indent=2).replace("\n", "\r\n").encode(),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in OBJECTS).encode(),
    "an array in UTF-16 in gzip": gzip.compress(json.dumps(OBJECTS, ensure_ascii=False).encode("utf-16")),
}


def read(folder, contents, columns=COLUMNS, options="", query="SELECT * FROM t"):
    if contents is not None:
        (folder / "input").write_bytes(contents)
    table = f"CREATE TABLE t ({columns}) WITH ('connector' = 'filesystem', 'path' = 'input' {options})"
    done = penstock("run", "--format", "json", "-e", f"{table}; {query}", cwd=folder)
    return [list(json.loads(line).values()) for line in done.stdout.split("\n")[:-1]], done.stderr


def byte_by_byte(contents):
    for offset in range(len(contents)):
        time.sleep(0.0002)  # So that most arrive alone. The rows are the same if not.
        yield contents[offset : offset + 1]


@pytest.mark.parametrize(("file_format", "files"), [("csv", CSV_FILES), ("json", JSON_FILES)])
def test_no_option_is_needed(daemon, tmp_path, file_format, files):
    daemon.sql(f"CREATE TABLE t ({COLUMNS}) WITH ('format' = '{file_format}')")
    stream = daemon.select("SELECT * FROM t")
    for name, contents in files.items():
        assert read(tmp_path, contents, options=f", 'format' = '{file_format}'") == (ROWS, ""), name
        # A rate this low gives each row a message of its own.
        sent = penstock("send", "--to", daemon.zmq, "--table", "t", "--rate", "150", tmp_path / "input")
        assert sent.stdout == "accepted 2, rejected 0, unread 0\n", (name, sent.stderr)
        receipt = daemon.post_rows("t", byte_by_byte(contents))
        assert (receipt["accepted"], receipt["rejections"]) == (2, []), name
        assert stream.rows(4) == ROWS * 2, name


@pytest.mark.parametrize(
    ("columns", "contents", "place", "option", "value"),
    [
        (
            "n INT, x DATE",
            b"1,13/04/2024\n2,03/04/2024",
            'line 2, column "x"',
            "'csv.date-order' = 'dmy'",
            "2024-04-03",
        ),
        ("n INT, x INT", b"n;x\n2;NA", 'line 2, column "x"', "'csv.null-literal' = 'NA'", None),
        (
            "n INT, x STRING",
            b"2,caf\xe9 \x80",
            'line 1, column "x"',
            "'csv.charset' = 'ISO-8859-1'",
            "caf\u00e9 \u20ac",
        ),
        ("n INT, x DOUBLE", b"n\tx\n2\t1,234", 'line 2, column "x"', "'csv.decimal-separator' = ','", 1.234),
        ("n INT, x DOUBLE", b'2,"1.000,5"', 'line 1, column "x"', "'csv.decimal-separator' = ','", 1000.5),
        ("n STRING, x DOUBLE", b"a;1,5\n", "line 1", "'csv.field-delimiter' = ';'", 1.5),
        ("n INT, x DOUBLE", b"1;0,5\n2;1.234\n", 'line 2, column "x"', "'csv.decimal-separator' = ','", 1234),
        ("n INT, x DOUBLE", b"1;2.5\n2;1,234\n", 'line 2, column "x"', "'csv.decimal-separator' = '.'", 1234),
    ],
)
def test_what_is_ambiguous_names_its_place_and_the_option(tmp_path, columns, contents, place, option, value):
    complaint = read(tmp_path, contents, columns)[1]
    assert place in complaint and option.split()[0] in complaint, complaint
    rows, complaint = read(tmp_path, contents, columns, f", {option}")
    assert (rows[-1][1], complaint) == (value, "")


@pytest.mark.parametrize(
    ("contents", "file_format", "complaint"),
    [
        (gzip.compress(PLAIN.encode())[:-9], "csv", "input: the gzip data is cut short"),
        (gzip.compress(PLAIN.encode())[:-8] + bytes(8), "csv", "input: the gzip data is damaged"),
        (PLAIN.encode("utf-16")[:-1], "csv", "middle of a character"),
        (b'[{"watts": 1},\n{"watts": 2}', "json", "the JSON array is never closed"),
        (b'[\n {\n  "watts": 1\n },\n {\n  "watts": "x"\n }\n]', "json", 'line 5, column "watts"'),
        (b"Title\n\nts,name,watts\n,,1\n,,x\n", "csv", 'line 5, column "watts"'),
        (PLAIN.encode("utf-32"), "csv", "in UTF-32"),
        (PLAIN.encode("utf-32-be"), "csv", "in UTF-32"),
        (b'{"TS": null, "Watts": 1}\n' * 9, "json", "names must match in case"),
        (b'{"data": [{"watts": 1}]}', "json", 'the columns are inside "data"'),
        (b'{"result": {"0": {"watts": 1}}}', "json", 'the columns are inside "result"'),
        (b'{"columns": ["watts"], "data": [[1]]}', "json", 'the columns are inside "columns"'),
        (b"2024-01-31,a,1\nts,name,watts\n", "csv", "line 2"),
        (b"30/02/2024,a,1\n", "csv", "is not a TIMESTAMP"),
        (b"31/01/24,a,1\n", "csv", "is not a TIMESTAMP"),
        (b"ts;name;watts\n;;1.23,4\n", "csv", "is not a DOUBLE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_says_how(tmp_path, contents, file_format, complaint):
    assert complaint in read(tmp_path, contents, options=f", 'format' = '{file_format}'")[1]


def test_a_point_is_a_point_unless_a_number_has_a_decimal_comma(tmp_path):
    assert read(tmp_path, b"1,5;4.216\n", "s STRING, x DOUBLE") == ([["1,5", 4.216]], "")
    assert read(tmp_path, b"1,5;0.216;4.2\n", "a DOUBLE, b DOUBLE, c DOUBLE") == ([[1.5, 0.216, 4.2]], "")


def test_a_row_that_is_mostly_data_is_no_title(tmp_path):
    assert 'line 1, column "c"' in read(tmp_path, b"1,2,x\na,b,c\n4,5,6\n", "a INT, b INT, c INT")[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_unicode_is_not_read_as_latin_1(tmp_path, encoding):
    rows, complaint = read(tmp_path, PLAIN.encode(encoding), options=", 'csv.charset' = 'latin1'")
    assert rows == [] and "remove 'csv.charset'" in complaint


@pytest.mark.parametrize(
    ("contents", "options", "counts"),
    [
        ("Report, 2024\n" + "a;1\n" * 4, "'csv.ignore-first-line' = 'true'", (4, 0)),
        ("Report; 2024\n" + "a,1\n" * 4, "'csv.ignore-first-line' = 'true'", (4, 0)),
        ("Report, 2024\n" + "a;1,5\n" * 4, "'csv.ignore-first-line' = 'true'", (0, 4)),
        ("a;1,5\n" * 4, "'format' = 'csv'", (0, 4)),
    ],
)
def test_rows_choose_the_delimiter_and_each_is_counted(daemon, tmp_path, contents, options, counts):
    daemon.sql(f"CREATE TABLE t (s STRING, x DOUBLE) WITH ({options}, 'retention' = '1h')")
    for body in (contents, byte_by_byte(contents.encode())):
        receipt = daemon.post_rows("t", body)
        assert (receipt["accepted"], receipt["rejected"]) == counts
    sent = penstock("send", "--to", daemon.zmq, "--table", "t", "--rate", "150", "-", stdin=contents)
    assert sent.stdout == "accepted {}, rejected {}, unread 0\n".format(*counts)


def test_a_large_file_keeps_its_delimiter_in_every_piece(daemon, tmp_path):
    contents = "".join(f'{n};"x,\n;{n}";{n},5\n' for n in range(150_000)).encode()
    columns, totals = "n INT, s STRING, x DOUBLE", [150_000, sum(range(150_000)) + 75_000]
    query = """SELECT COUNT(*), SUM(x) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)
               WHERE s = 'x,' || CHR(10) || ';' || CAST(n AS STRING) GROUP BY window_start, window_end"""
    columns += ", ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts"
    for saved in (gzip.compress(contents, 1), contents):
        assert read(tmp_path, saved, columns, query=query) == ([totals], "")
    daemon.sql(f"CREATE TABLE t ({columns})")
    stream = daemon.select(query)
    assert penstock("send", "--to", daemon.zmq, "--table", "t", "--flush", tmp_path / "input").returncode == 0
    assert stream.rows(1) == [totals]


def test_no_row_of_a_folder_is_late_for_being_in_another_file(tmp_path):
    files = {
        "a.csv": "x,t\n1,25\n1,35\n1,8",
        "b/c.csv": "1;1\n12;1\n31;1\n",
        "d.csv": "t,x\n",
        "e.csv": "2,1\n39,1\n",
    }
    files |= {"_SUCCESS": "?", ".hidden/f.csv": "?"}
    for name, contents in files.items():
        (tmp_path / "input" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "input" / name).write_text(contents)
    columns = "t BIGINT, x INT, ts AS TO_TIMESTAMP_LTZ(t, 0), WATERMARK FOR ts AS ts"
    query = """SELECT MIN(t), COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND)
               GROUP BY window_start, window_end"""
    rows, notices = read(tmp_path, None, columns, query=query)
    assert rows == [[1, 2], [12, 1], [25, 1], [31, 3]] and "1 row was late" in notices
    in_order = read(tmp_path, None, columns, query="SELECT t, SUM(x) OVER (ORDER BY ts) FROM t")[0]
    assert sorted(t for t, _ in in_order) == [1, 2, 12, 25, 31, 35, 39]
    (tmp_path / "input" / "e.csv").write_text("2,1\n3,?\n")
    assert 'input/e.csv, line 2, column "x"' in read(tmp_path, None, columns)[1]


def test_a_link_in_a_folder_cannot_leave_the_root(daemon, tmp_path):
    (tmp_path / "outside").write_text("1\n")
    (daemon.files / "folder").mkdir()
    (daemon.files / "folder" / "link").symlink_to(tmp_path / "outside")
    lines = daemon.lines(
        "CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 'folder'); SELECT n FROM t"
    )
    assert "leads outside files.root" in lines[-1]["error"]["message"] and not any(
        "row" in line for line in lines
    )


def test_a_sink_guards_formulas_and_writes_its_own_spelling(tmp_path):
    options = "'csv.escape-formulas' = 'true', 'csv.decimal-separator' = ',', 'csv.charset' = 'ISO-8859-1'"
    script = f"""CREATE TABLE t (s STRING, x DOUBLE)
        WITH ('connector' = 'filesystem', 'path' = 'out', {options});
        INSERT INTO t VALUES ('=1+1', -1.5), ('@a,b', NULL), ('caf\u00e9 \u20ac', NULL)"""
    assert penstock("run", "-e", script, cwd=tmp_path).stderr == ""
    assert sorted((tmp_path / "out").read_bytes().splitlines()) == [
        b'"\'@a,b",',
        b'\'=1+1,"-1,5"',
        b"caf\xe9 \x80,",
    ]
    assert "in Latin-1" in penstock("run", "-e", script.replace("caf", "\u4e2d"), cwd=tmp_path).stderr


def test_text_stays_text_on_the_way_out(daemon):
    name, text = 'a"\\\x1b[2J', "\x1b[31m\x07\x00\u009b"
    daemon.sql(f"CREATE TABLE `{name}` (s STRING, x DOUBLE)")
    stream = daemon.select(f"SELECT * FROM `{name}`")
    daemon.post_rows(name, f"{text},NaN\n{text},{text}\n")
    assert stream.rows(1) == [[text, "NaN"]]
    assert daemon.metric("penstock_rejected_rows_total", table='a\\"\\\\\x1b[2J') == 1
    wait_for(lambda: "rejected 1 row" in daemon.log(), "the log")
    table = penstock("sql", "--server", daemon.url, "-e", "SHOW TABLES; SELECT CHR(27) || CHR(155)").stdout
    assert "[2J" in table and not set(table + daemon.log()) & set("\x1b\x07\x00\u009b")
