"""`penstock infer`: each script is given to `penstock run` or a daemon, which must read the file as it is."""

import gzip
import json
import random
import re
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from harness import ROOT, penstock

BATCH = "SET 'execution.runtime-mode' = 'batch';"


def succeed(*arguments, **options):
    """Late and rejected rows would be reported on standard error."""
    done = penstock(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def query(script, select):
    lines = succeed("run", "--format", "json", "-", stdin=script + select).splitlines()
    return [json.loads(line, parse_float=Decimal) for line in lines]


def values(script, select="SELECT * FROM t"):
    return [list(row.values()) for row in query(script, select)]


def watermark(script):
    found = re.search(r"^  WATERMARK FOR (\S+) AS \1(?: - INTERVAL ('\S+' \w+))?", script, re.MULTILINE)
    return found and found.groups()


def ordered_times(script):
    """ORDER BY is the query for which a row is soonest late."""
    time = watermark(script)[0]
    return [row[0] for row in values(script, f"SELECT {time} FROM t ORDER BY {time}")]


def at(seconds):
    return str(datetime(2024, 1, 31) + timedelta(seconds=seconds))


def timed(seconds):
    return "ts,n\n" + "".join(f"{at(second)},{n}\n" for n, second in enumerate(seconds))


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_file


@pytest.fixture
def infer(write):
    return lambda content, *flags: succeed("infer", *flags, write(content))


def test_the_demo_flights_from_a_script_that_is_saved_elsewhere(tmp_path):
    script = succeed("infer", "demo/flights.csv", cwd=ROOT / "conf")
    rows = len((ROOT / "conf" / "demo" / "flights.csv").read_text().splitlines()) - 1
    assert f"Read {rows:,} rows" in script
    assert "'csv.null-literal' = 'NA'" in script
    assert "dep_delay INT" in script
    assert watermark(script) == ("time_hour", "'19' HOUR")
    (tmp_path / "q.sql").write_text(script + "SELECT flight FROM flights ORDER BY time_hour")
    assert len(succeed("run", "--format", "csv", tmp_path / "q.sql").splitlines()) == rows + 1


PLAIN = "name,n,x\ncafé,1,2.5\nbar,2,3.25\n"
LAYOUTS = {
    "semicolons": PLAIN.replace(",", ";").replace(".", ","),
    "tabs and CRLF": PLAIN.replace(",", "\t").replace("\n", "\r\n"),
    "pipes and CR": PLAIN.replace(",", "|").replace("\n", "\r"),
    "runs of spaces": "name n x\ncafé 1 2.5\n bar     2  3.25",
    "padded": 'name, n, x\n"café", 1, "2.5"\nbar, 2, 3.25\n',
    "named separator": "sep=:\n" + PLAIN.replace(",", ":"),
    "titles": "Report, January\nMade by,,\n\n" + PLAIN,
    "comments": "# made today\n" + PLAIN + "# the end\n",
    "delimiter after each line": PLAIN.replace("\n", ",\n"),
    "delimiter after each row": "name,n,x\ncafé,1,2.5,\nbar,2,3.25,\n",
    "mark": PLAIN.encode("utf-8-sig"),
    "UTF-16 in gzip": gzip.compress(PLAIN.encode("utf-16")),
    "Latin-1": PLAIN.encode("latin-1"),
    "JSON lines": '{"name":"caf\\u00e9","n":1,"x":2.5}\n\n{"x":3.25,"n":2,"name":"bar"}',
    "JSON array": json.dumps(
        [{"name": "café", "n": 1, "x": 2.5}, {"name": "bar", "n": 2, "x": 3.25}], indent=1
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(infer, layout):
    assert query(infer(LAYOUTS[layout]), "SELECT * FROM t") == [
        {"name": "café", "n": 1, "x": 2.5},
        {"name": "bar", "n": 2, "x": 3.25},
    ]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("a;1,5\nb;2,5\n", ["column1", "column2"], [["a", 1.5], ["b", 2.5]]),
        ("a,NA\nb,2\n", ["column1", "column2"], [["a", None], ["b", 2]]),
        (
            "2024-01-01,ERR\n2024-01-02,1\n2024-01-03,2\n",
            ["column1", "column2", "event_time"],
            [
                [f"2024-01-0{i + 1}", n, f"2024-01-0{i + 1} 00:00:00.000"]
                for i, n in enumerate(["ERR", "1", "2"])
            ],
        ),
        (
            f"ERR,ERR,{at(0)}\n1,2,{at(1)}\n3,4,{at(2)}\n",
            ["column1", "column2", "column3"],
            [["ERR", "ERR", at(0) + ".000"], ["1", "2", at(1) + ".000"], ["3", "4", at(2) + ".000"]],
        ),
        (
            f"2024-02-01,Report\n\nts,n\n{at(0)},1\n{at(1)},2\n",
            ["ts", "n"],
            [[at(0) + ".000", 1], [at(1) + ".000", 2]],
        ),
        (
            f"{at(0)},ERR\n{at(1)},1\n{at(2)},2\n",
            ["column1", "column2"],
            [[at(0) + ".000", "ERR"], [at(1) + ".000", "1"], [at(2) + ".000", "2"]],
        ),
        ("n\n1,5\n2,5\n", ["n"], [[1.5], [2.5]]),
        ("a,x\nb,x\n", ["column1", "column2"], [["a", "x"], ["b", "x"]]),
        ("city,land\nOslo,NO\n", ["city", "land"], [["Oslo", "NO"]]),
        ("land,2019,2020\nNO,1,2\n", ["land", "2019", "2020"], [["NO", 1, 2]]),
        ("note\na b\nc;d\ne\n", ["note"], [["a b"], ["c;d"], ["e"]]),
        (
            "select,a b,x`y,null,a,A\n1,2,3,4,5,6\n",
            ["select", "a b", "x`y", "null", "a", "A"],
            [[1, 2, 3, 4, 5, 6]],
        ),
        (',a,a,a_2,"b\nc"\n1,2,3,4,5\n', ["column1", "a", "a_3", "a_2", "b c"], [[1, 2, 3, 4, 5]]),
        (
            "a,b\n1,2\n3\n4,5,6\n7,8\n",
            ["a", "b", "column3"],
            [[1, 2, None], [3, None, None], [4, 5, 6], [7, 8, None]],
        ),
        ('a,b\n1,"x,""y""\nz"\n', ["a", "b"], [[1, 'x,"y"\nz']]),
        ('a,b\n1,"say \\"hi\\""\n', ["a", "b"], [[1, 'say "hi"']]),
        ('a\tb\n1\t"Heat" (1995)\n', ["a", "b"], [[1, '"Heat" (1995)']]),
        ("rgb,n\n#fff,1\n#000,2\n", ["rgb", "n"], [["#fff", 1], ["#000", 2]]),
    ],
)
def test_headers_names_and_fields(infer, content, names, rows):
    assert query(infer(content), "SELECT * FROM t") == [dict(zip(names, row, strict=True)) for row in rows]


def test_types_change_no_value(infer):
    same = None
    columns = [
        ("INT", ["7", "-8"], [7, -8]),
        ("BIGINT", ["7", "2000000000"], [7, 2000000000]),
        ("DECIMAL(22, 0)", ["7", str(2**64)], [7, 2**64]),
        ("STRING", ["7", "9" * 39], same),
        ("STRING", ["10115", "02134"], same),
        ("STRING", ["+4930123456", "7"], same),
        ("DOUBLE", ["1e-3", "74.93588199999998"], [Decimal("0.001"), Decimal("74.93588199999998")]),
        ("DOUBLE", ["1.5", "NaN"], [1.5, "NaN"]),
        ("DECIMAL(19, 1)", ["0.5", str(2**53 + 1)], [0.5, 2**53 + 1]),
        ("DECIMAL(23, 20)", ["1", "0.12345678901234567891"], [1, Decimal("0.12345678901234567891")]),
        ("STRING", ["1", "1e-400"], same),
        ("DOUBLE", ["1,234.5", "2"], [1234.5, 2]),
        ("BOOLEAN", ["TRUE", "false"], [True, False]),
        ("STRING", ["F", "N"], same),
        ("INT", ["NA", "1"], [None, 1]),
        ("INT", ["", "1"], [None, 1]),
        ("STRING", ["-", "1"], same),
        ("STRING", ["", ""], same),
        ("DATE", ["03/04/2024", "31/01/2024"], ["2024-04-03", "2024-01-31"]),
        ("TIMESTAMP(3)", ["31 Jan 2024 9:00 PM", "2024-02-01"], [at(21 * 3600) + ".000", at(86400) + ".000"]),
        (
            "TIMESTAMP_LTZ(3)",
            ["2024-01-31T02:00:00.5+02:00", "2024-01-31T00:00:01Z"],
            [at(0) + ".500", at(1) + ".000"],
        ),
        ("STRING", [at(0) + ".123456", at(1)], same),
    ]
    lines = [[f"c{i}" for i in range(len(columns))], *zip(*(texts for _, texts, _ in columns), strict=True)]
    script = infer("".join(",".join(f'"{text}"' for text in line) + "\n" for line in lines))
    rows = query(script, "SELECT * FROM t")
    for i, (kind, texts, expected) in enumerate(columns):
        assert f"  c{i} {kind}," in script
        assert [row[f"c{i}"] for row in rows] == (expected or texts)


def test_what_could_be_read_in_two_ways_stays_text(infer):
    script = infer('day,n\n03/04/2024,"1,234"\n05/04/2024,"2,345"\n')
    assert values(script) == [["03/04/2024", "1,234"], ["05/04/2024", "2,345"]]
    assert "set 'csv.date-order'" in script
    assert "set 'csv.decimal-separator'" in script


@pytest.mark.parametrize(
    ("content", "column", "note"),
    [
        ('v,x\n"1,2",5\n"3,4",6\n', ["1,2", "3,4"], "is it a list"),
        ('v,x\n"101,205",5.5\n"310,415",6.5\n', ["101,205", "310,415"], "decimals or thousands?"),
        ('v,x\n"1,2","1.234,5"\n', [Decimal("1.2")], "a guess: its commas are taken to mark decimals"),
        ('v,x\n"1,234,567",5\n', [1234567], "a guess: its commas are taken to mark thousands"),
        ("v\tx\n101,205\t5.5\n", [101205], "a guess: its commas are taken to mark thousands"),
        ("v;x\n1.234;1,5\n", [1234], "a guess: its points are taken to mark thousands"),
        ('v,x\n"1.234,5",5\n', [1234.5], None),
        ("v;x\n1,5;5\n", [1.5], None),
    ],
)
def test_separators_that_a_column_does_not_settle_are_kept_or_called_a_guess(infer, content, column, note):
    script = infer(content)
    assert [v for (v,) in values(script, "SELECT v FROM t")] == column
    comment = re.search(r"(?m)^  v \w+,(.*)", script)[1]
    assert note in comment if note else not comment


TAGS = "tag,n\n" + "".join(f"a{n},{n}\n" for n in range(250))


def test_a_late_row_that_starts_with_a_hash_is_data(infer):
    rows = values(infer(f"# exported today\n{TAGS}#sale,7\n#new,8\n"))
    assert (len(rows), rows[-2:]) == (252, [["#sale", 7], ["#new", 8]])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_skipped_comments_are_counted(infer, line_end):
    script = infer(f"{TAGS[:11]}# one\n{TAGS[11:]}# that is all, folks\n".replace("\n", line_end))
    assert "skips 2 lines with # first, from line 3\n" in script
    assert len(values(script)) == 250

    script = infer(f"# exported today\n{TAGS}# more\n#sale,7\n".replace("\n", line_end))
    assert "skips 3 lines with # first, from line 1; 1 of them may be data, from line 254" in script
    assert len(values(script)) == 250


def test_comments_point_at_what_is_doubtful(infer):
    script = infer("n;metres\nkg;1.200\n1;3.400\n2;500\n3;600\n")
    assert 'n STRING,  -- line 2 has "kg"' in script
    assert "metres DOUBLE  -- if its points mark thousands" in script


def test_the_last_row_of_a_large_file_counts(infer):
    rows = "".join(f'{at(i)},{i},{i},"a\nb"\n' for i in range(40_000))
    script = infer(f"ts,n,code,text\n{rows}{at(39_900)},0.5,n/k,c\n")
    assert "n DOUBLE" in script
    assert 'code STRING,  -- line 80002 has "n/k"' in script
    assert "1 row behind an earlier one, by up to 1 min 39 s" in script
    assert len(ordered_times(script)) == 40_001


def test_json_shapes(infer):
    rows = [
        {"id": "007", "at": {"ts": 1706659200000, "x y": [1, 2.5]}, "mixed": 1, "any": [1], "map": {"": 1}},
        {"id": "8", "at": {"ts": 1706659201000}, "mixed": "a", "any": {"b": 2}, "list": [{"k": True}, None]},
    ]
    script = infer("\n".join(map(json.dumps, rows)))
    assert values(script) == [
        ["007", {"ts": 1706659200000, "x y": [1, 2.5]}, "1", "[1]", {"": "1"}, None, at(0) + ".000"],
        ["8", {"ts": 1706659201000, "x y": None}, "a", '{"b":2}', None, [{"k": True}, None], at(1) + ".000"],
    ]


def test_keys_that_are_data_make_a_map(infer):
    script = infer("".join(f'{{"m":{{"user{i}":{i}}}}}\n' for i in range(300)))
    assert values(script)[-1] == [{"user299": "299"}]


@pytest.mark.parametrize(
    ("seconds", "delay"),
    [
        ([0, 1, 2], None),
        ([0, 1, 1], "'0.001' SECOND"),
        ([0, 60, 55, 100], "'10' SECOND"),
        ([0, 20_000, 14_164, 90_000], "'2' HOUR"),
    ],
)
def test_the_delay_fits_the_disorder(infer, seconds, delay):
    script = infer(timed(seconds))
    assert BATCH not in script
    assert watermark(script) == ("ts", delay)
    assert ordered_times(script) == [at(second) + ".000" for second in sorted(seconds)]


def test_a_file_in_no_order_is_a_batch_or_gets_a_delay_that_covers_it(infer, write, daemon):
    content = timed(random.Random(1).sample(range(0, 5 * 86400, 1000), 400))
    script = infer(content)
    assert BATCH in script
    assert len(ordered_times(script)) == 400

    script = infer(content, "--producers", "--table", "my rows")
    assert "'path'" not in script
    assert "the delay covers it" in script
    succeed("sql", "--server", daemon.url, stdin=script)
    stream = daemon.select(
        "SELECT COUNT(*) FROM TUMBLE(TABLE `my rows`, DESCRIPTOR(ts), INTERVAL '1' DAY)"
        " GROUP BY window_start, window_end"
    )
    succeed("send", "--to", daemon.zmq, "--table", "my rows", "--flush", write(content))
    assert sum(count for (count,) in stream.rows(5)) == 400


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("ts,n\n1706659200,1\n", []),
        ("createdAt,n\n1706659200000,1\n", []),
        ("time_ns,n\n1706659200000000000,1\n", []),
        ("time,n\n1706659200.0,1\n", []),
        ("1706659200 1\n", []),
        ('{"ts":"1706659200"}', []),
        ("x,event_time\n1706659200,1\n", ["--time", "x"]),
        ("day,n\n2024-01-31,1\n", []),
        ("day,n\n20240131,1\n", []),
        ("day,clock\n31/01/2024,00:00:00\n", []),
        ("when,n\n1/31/24 0:00,1\n", []),
        ("ts,n\n2024-01-31T00:00:00.000456Z,1\n", []),
        ("current_date\n2024-01-31 00:00:00\n", []),
    ],
)
def test_spellings_of_an_event_time(infer, content, flags):
    assert ordered_times(infer(content, *flags)) == [at(0) + ".000"]


def test_a_number_is_no_time_by_its_range_alone(infer):
    assert watermark(infer("account,time\n1706659200,12\n1706659201,13\n")) is None


def test_the_other_times_are_named(infer):
    content = "born,start,stop\n" + "".join(
        f"19{90 - i}-01-01,{at(60 * i - 70 * (i % 2))},{at(60 * i)}\n" for i in range(20)
    )
    script = infer(content)
    assert watermark(script) == ("start", "'15' SECOND")
    assert "could also name born: 19 rows behind" in script
    assert "could also name stop: in order" in script
    assert watermark(infer(content, "--time", "stop")) == ("stop", None)


def test_rows_with_no_time_are_kept(infer):
    content = f"ts,n\n{at(0)},1\n,2\n{at(5)},3\n"
    script = infer(content)
    assert "NULL in 1 row" in script
    assert values(script, "SELECT n, ts FROM t ORDER BY event_time") == [
        [2, None],
        [1, at(0) + ".000"],
        [3, at(5) + ".000"],
    ]
    assert watermark(infer(content, "--producers")) is None


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (timed(range(4)) + "Total,6\n", "the last row, line 6, has no time in ts"),
        (timed(range(4)) + "\n,6\n,\n", "the last row, line 7, has no time in ts"),
        (timed(range(4)) + "Total,6\nMade today\n", "the last rows, lines 6 and 7, have no time in ts"),
        ("ts,n\n1706659200,1\n1706659201,2\nTotal,3\n", "the last row, line 4, has no time in ts"),
        ('{"d":"2024-01-30"}\n{"d":"2024-01-31"}\n{"sum":2}\n', "the last row, line 3, has no time in d"),
        (timed(range(4)), None),
        (timed(range(4)) + f",4\n{at(5)},5\n", None),
        (timed(range(4)) + "a,4\nb,5\nc,6\n", None),
        (timed(range(4)) + f"{at(4)},\n", None),
    ],
)
def test_a_footer_that_spoils_a_time_is_named(infer, content, note):
    found = re.findall(r"-- Only (.*)\. If .* remove", infer(content))
    assert found == ([note] if note else [])


@pytest.mark.parametrize(
    ("content", "counts"),
    [
        (timed([0, 1, 60, 130]), [2, 1, 1]),
        (timed([7300, 0, 1]), [2, 1]),
        ("select,n\n2024-01-31,1\n2024-02-05,2\n", [1, 1]),
    ],
)
def test_the_script_ends_with_a_query_that_runs(infer, content, counts):
    script = infer(content, "--table", "my rows")
    example = script.split("-- A query to start from:\n")[1].replace("--", "")
    assert [count for _, count in values(script, example)] == counts
    assert ("Aggregates still need a window" in script) == (BATCH in script)


def test_a_table_with_no_time_gets_no_query(infer):
    assert infer(PLAIN).endswith(");\n")


def test_standard_input(write):
    script = succeed("infer", "--table", "t", "-", stdin=gzip.compress(PLAIN.encode()))
    saved = write(script + "SELECT n FROM t", "q.sql")
    assert succeed("run", "--format", "csv", saved, stdin=PLAIN) == "n\n1\n2\n"


def test_the_table_is_named_after_the_file(write):
    script = succeed("infer", write(PLAIN, "2024 o'clock-rows.csv"))
    assert len(values(script, "SELECT * FROM t_2024_o_clock_rows")) == 2


@pytest.mark.parametrize(
    ("content", "flags", "complaint"),
    [
        ("", [], "it is empty"),
        ("a,b\n", [], "no rows"),
        ("[]", [], "no rows"),
        (random.Random(1).randbytes(4096), [], "binary"),
        (b"PK\x03\x04rest", [], "ZIP"),
        (gzip.compress(PLAIN.encode())[:-9], [], "cut short"),
        ("[[1, 2]]", [], "line 1 is not a JSON object"),
        ('{"a":NaN}', [], "NaN and Infinity must be in quotes"),
        ('{"a":1}\n{"a":\n', [], "line 2: the line is not valid JSON"),
        ('a,b\n1,"x"\n2,"y\n', [], 'line 3, column "b": a quote opens the field and is never closed'),
        ("a,b\n1,é\n".encode() + b"2,\xe9\n", [], "not valid UTF-8"),
        (PLAIN, ["--time", "nmae"], 'did you mean "name"?'),
        (PLAIN, ["--time", "name"], 'line 2 has "café"'),
        (f"ts,n\n{at(0)},1\n,2\n", ["--time", "ts", "--producers"], "NULL in 1 row"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_errors(write, content, flags, complaint):
    done = penstock("infer", *flags, write(content))
    assert (done.returncode, done.stdout) == (1, "")
    assert "t.csv: " in done.stderr
    assert complaint in done.stderr
