"""The protobuf format, against protoc and Google's Python library, wherever formats are used."""

import base64
import gzip
import json
import shutil
import subprocess
from contextlib import suppress
from random import Random

import pytest
import zmq
from google.protobuf.message import DecodeError
from harness import BIN, TIMEOUT, penstock, set_flags, wait_for
from proto_oracle import (
    PROTOS,
    classes_in,
    columns_of,
    compile_protos,
    delimited,
    fill,
    row_of,
    split,
    varint,
)
from test_losses import KEEP, kept

READING = "shop.v1.Reading"
ALL = "shop.v1.All"
SKIP = "'protobuf.ignore-parse-errors' = 'true'"
DEFAULTS = "'protobuf.read-default-values' = 'true'"
BARE = "'protobuf.framing' = 'none'"
# Columns with which most messages take the quick way.
FLAT = ["ts", "f64", "f32", "i32", "i64", "u32", "s32", "s64", "x32", "sx32", "sx64", "flag", "colour"]
FLAT_OLD = ["s64", "sx32", "f32", "f64", "flag", "text", "size"]
# A field of each wire type that no message has. The group holds another.
UNKNOWN = bytes.fromhex("c03e05 c13e0102030405060708 c23e02ffff c33e0b08010cc43e c53e01020304")


@pytest.fixture(scope="module")
def descriptors(tmp_path_factory):
    return compile_protos(tmp_path_factory.mktemp("protos") / "all.desc", *sorted(PROTOS.glob("*.proto")))


@pytest.fixture(scope="module")
def types(descriptors):
    return classes_in(descriptors)


@pytest.fixture
def folder(tmp_path, descriptors):
    shutil.copy(descriptors, tmp_path)
    return tmp_path


@pytest.fixture
def fed(daemon, descriptors):
    daemon.files.mkdir(exist_ok=True)
    shutil.copy(descriptors, daemon.files)
    return daemon


def table(
    columns="n BIGINT, s STRING", message=READING, *options, name="t", path="in", descriptor="all.desc"
):
    listed = [f"'format' = 'protobuf', 'protobuf.message-class-name' = '{message}'", *options]
    listed += [f"'protobuf.descriptor-file' = '{descriptor}'"] if descriptor else []
    listed += [f"'connector' = 'filesystem', 'path' = '{path}'"] if path else []
    return f"CREATE TABLE {name} ({columns}) WITH ({', '.join(listed)});"


def run(folder, script):
    (folder / "script.sql").write_text(script)
    return penstock("run", "--format", "json", folder / "script.sql")


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def read(folder, data, *definition):
    (folder / "in").write_bytes(data)
    return run(folder, table(*definition) + "SELECT * FROM t")


def failure(done):
    assert done.returncode == 1, done.stdout
    return done.stderr


def readings(numbers, text=lambda n: "x" * (n % 7)):
    return delimited(*(b"\x08" + varint(n) + b"\x12" + delimited(text(n).encode()) for n in numbers))


def only(names, row):
    return {name: row[name] for name in names or row}


def random_messages(kind, count, seed):
    random = Random(seed)
    return [fill(kind(), random) for _ in range(count)]


@pytest.mark.parametrize("defaults", [False, True])
@pytest.mark.parametrize(
    ("name", "names"), [(ALL, None), (ALL, FLAT), ("old.Every", None), ("old.Every", FLAT_OLD)]
)
def test_random_messages_are_read_and_merged_as_the_library_does(folder, types, name, names, defaults):
    random, kind = Random(1), types[name]
    parts = [message.SerializeToString() for message in random_messages(kind, 100, 2)]
    extras = [UNKNOWN, b"", b""]
    bodies = parts + [b"".join(random.sample([*random.sample(parts, 3), *extras], 4)) for _ in range(100)]
    done = read(folder, delimited(*bodies), columns_of(kind.DESCRIPTOR, names), name, *[DEFAULTS] * defaults)
    assert [only(names, row_of(kind.FromString(body), defaults)) for body in bodies] == rows_of(done)


@pytest.mark.parametrize("name", [ALL, "old.Every"])
def test_random_messages_are_written_back_as_they_were(folder, types, name):
    kind = types[name]
    messages, columns = random_messages(kind, 200, 3), columns_of(kind.DESCRIPTOR)
    (folder / "in").write_bytes(delimited(*messages))
    script = table(columns, name) + table(columns, name, name="copy", path="out")
    assert rows_of(run(folder, script + "INSERT INTO copy SELECT * FROM t")) == []
    written = split((folder / "out").read_bytes())
    assert [kind.FromString(body) for body in written] == messages
    assert [len(body) for body in written] == [message.ByteSize() for message in messages]


@pytest.mark.parametrize("names", [None, FLAT])
def test_a_message_cut_at_any_byte_is_bad_where_the_library_finds_it_so(folder, types, names):
    kind, bodies, expected = types[ALL], [], []
    for message in random_messages(kind, 2, 4):
        whole = message.SerializeToString() + UNKNOWN
        # After a good message, the quick way is always tried.
        bodies += [body for end in range(len(whole) + 1) for body in (b"", b"", whole[:end])]
    for body in bodies:
        with suppress(DecodeError):
            expected.append(only(names, row_of(kind.FromString(body))))
    assert 20 < len(expected) - bodies.count(b"") < len(bodies) / 6
    assert expected == rows_of(
        read(folder, delimited(*bodies), columns_of(kind.DESCRIPTOR, names), ALL, SKIP)
    )


def test_a_run_cut_at_any_byte_keeps_its_whole_messages(fed):
    fed.sql(table("n BIGINT, s STRING", READING, "'durability' = 'none'", path=None))
    messages = [readings([n], lambda n: "x" * n) for n in (1, 125, 0)]
    data, ends = b"".join(messages), [len(b"".join(messages[:count])) for count in range(4)]
    for end in range(len(data) + 1):
        counts = fed.post_rows("t", data[:end])
        whole = sum(each <= end for each in ends) - 1
        assert (counts["unread"], counts["rejected"]) == (whole, end not in ends)
        assert [row["line"] for row in counts["rejections"]] == [whole + 1] * (end not in ends)


@pytest.mark.parametrize(
    ("columns", "message", "body", "row"),
    [
        ("loose ARRAY<BIGINT>", ALL, "ba010401000000 bd0102000000", {"loose": [1, 2]}),
        ("numbers ARRAY<TINYINT>", ALL, "b00101 b201020204 b20100", {"numbers": [-1, 1, 2]}),
        ("numbers ARRAY<INT>, texts ARRAY<STRING> NOT NULL", ALL, "b20100", {"numbers": None, "texts": []}),
        ("by_number MAP<INT, STRING>", ALL, "fa0100 fa01020802", {"by_number": {"0": "", "1": ""}}),
        ("one_number INT", ALL, "880205 92020161", {"one_number": None}),
        ("colour SMALLINT, f32 DOUBLE", ALL, "800101 150000c03f", {"colour": 1, "f32": 1.5}),
        ("i32 INT", ALL, "18ffffffff0f", {"i32": -1}),
        ("ts TIMESTAMP_LTZ(3)", ALL, "9a0106 10ff93ebdc03", {"ts": "1970-01-01 00:00:00.999"}),
        ("ts ROW<nanos INT>, boxed ROW<`value` INT>", ALL, "9a01021005", {"ts": {"nanos": 5}, "boxed": None}),
        (
            "size STRING, sizes ARRAY<INT>",
            "old.Reading",
            "0800 1002 1009 1a020901",
            {"size": "LARGE", "sizes": [1]},
        ),
        ("levels MAP<INT, INT>", "old.Reading", "0800 220408011009 22020802", {"levels": {"2": 0}}),
        ("`left` ROW<`left` ROW<n INT>>", "Tree", "1204 1202 0807", {"left": {"left": {"n": 7}}}),
    ],
)
def test_other_encodings_and_types(folder, columns, message, body, row):
    assert rows_of(read(folder, delimited(bytes.fromhex(body)) * 99, columns, message)) == [row] * 99


@pytest.mark.parametrize(
    ("columns", "body", "fault"),
    [
        (
            "u32 INT",
            "28 8080808008",
            'column "u32": 2147483648 is out of range for INT; declare it as BIGINT',
        ),
        ("u64 BIGINT", "30 ffffffffffffffffff01", "18446744073709551615 is out of range for BIGINT"),
        ("u32 BIGINT", "28 8080808010", "4294967296 is out of range for a field of type uint32"),
        (
            "parts ARRAY<ROW<s STRING>>",
            "da0100 da01031201ff",
            'column "parts": at [2].s, "\\xff" is not valid UTF-8',
        ),
        ("part ROW<s STRING>", "9201021203", 'column "part": the message is malformed: field 2 is cut short'),
        ("i32 INT", "1a00", 'column "i32": field 3 has wire type 2, which no int32 has'),
        ("i32 INT", "18 ffffffffffffffffffff01", "field 3 is cut short, or too long"),
        ("i32 INT", "7a ffffffffffffffff7f", "field 15 is cut short, or too long"),
        ("i32 INT", "0000", "a field has no valid number"),
        ("i32 INT", "0c", "field 1 has no valid wire type"),
        pytest.param("i32 INT", "0b" * 200_000, "field 1 is nested too deeply", id="deep"),
        (
            "ts TIMESTAMP(3)",
            "9a0107 088083d1ffaf07",
            "253402300800 seconds and 0 nanoseconds are no timestamp",
        ),
        ("maybe INT NOT NULL", "", "the field is absent, and the column is NOT NULL"),
    ],
)
def test_a_bad_message_is_rejected_by_itself(folder, columns, body, fault):
    good = bytes.fromhex("e01201")
    data = delimited(good, bytes.fromhex(body), *[good] * 99)
    error = failure(read(folder, data, columns, ALL))
    assert "in, line 2" in error and fault.lower() in error.lower()
    assert len(rows_of(read(folder, data, columns, ALL, SKIP))) == 100


def test_a_string_must_be_utf8_and_a_time_is_needed(folder):
    data = readings(range(99)) + delimited(b"\x12\x03\xed\xa0\x80")
    assert 'line 100, column "s": "\\xed\\xa0\\x80" is not valid UTF-8' in failure(read(folder, data))
    data = delimited(b"\x9a\x01\x00") * 99 + delimited(b"")
    assert 'line 100, column "ts": the field is absent' in failure(
        read(folder, data, "ts TIMESTAMP(3) NOT NULL", ALL)
    )


def test_a_required_field_must_be_there_even_with_no_column(folder):
    error = failure(read(folder, delimited(b"\x10\x01") * 99, "size STRING", "old.Reading"))
    assert 'line 1: the required field "n" is missing' in error


@pytest.mark.parametrize("length", [varint(2**24), varint(2**64 - 1), b"\xff" * 11])
def test_a_corrupt_length_fails_the_job_at_once_even_in_an_open_pipe(folder, length):
    (folder / "script.sql").write_text(table("n INT", READING, SKIP, path="/dev/stdin") + "SELECT * FROM t")
    command = [BIN / "penstock", "run", "--format", "csv", folder / "script.sql"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as job:
        job.stdin.write(readings([7]) + length)
        job.stdin.flush()
        assert job.wait(TIMEOUT) == 1
        assert job.stdout.read() == b"n\n7\n"
        assert b"/dev/stdin, byte 5: the message" in job.stderr.read()


@pytest.mark.parametrize("name", ["com.example.Outer$Tree", "com.example.Tree", ".shop.v1.Tree", "v1.Tree"])
def test_a_message_has_several_names(folder, name):
    assert rows_of(read(folder, delimited(b"\x08\x01"), "n INT", name)) == [{"n": 1}]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (table("n INT", "Reading"), ['several messages are named "Reading"', "shop.v1.Reading, old.Reading"]),
        (table("n INT", "shop.tree"), ['did you mean "shop.v1.Tree"?']),
        (table("n INT", "Leaf"), ['no message "Leaf"', "its messages are", "shop.v1.All.Part"]),
        (
            table("oneNumber INT", "old.Two$Every"),
            ['old.Every has no field for column "oneNumber"', "id, s64"],
        ),
        (table("part ROW<N INT>", ALL), ['column "part.N"', 'did you mean "n"?']),
        (table("f64 FLOAT", ALL), ['column "f64" is FLOAT', "declare it as DOUBLE"]),
        (table("i64 TIMESTAMP(3)", ALL), ["int64 i64", "TO_TIMESTAMP_LTZ"]),
        (table("numbers BIGINT", ALL), ["repeated sint64 numbers", "ARRAY<BIGINT>"]),
        (table("i32 ARRAY<INT>", ALL), ["declare it as INT"]),
        (table("by_number MAP<STRING, STRING>", ALL), ["map<sint32, string>", "MAP<INT, STRING>"]),
        (table("n INT", READING, BARE), ["remove 'protobuf.framing'"]),
        (table(descriptor=None), ["needs a 'protobuf.descriptor-file'", "--descriptor_set_out"]),
        (table(descriptor="gone"), ['cannot open "gone"']),
        (table(descriptor="."), ["not a regular file"]),
        (table(descriptor=PROTOS / "two.proto"), ["the text of a .proto file"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_table_that_cannot_work_is_refused(folder, script, words):
    error = failure(run(folder, script))
    assert [word for word in words if word not in error] == [], error


def test_a_descriptor_without_its_imports_is_refused(folder):
    compile_protos(folder / "all.desc", PROTOS / "three.proto", flags=())
    error = failure(run(folder, table()))
    assert 'imports "google/protobuf/timestamp.proto"' in error and "--include_imports" in error


def write(folder, columns, values, message=ALL, *options):
    return run(folder, table(columns, message, *options) + f"INSERT OVERWRITE t SELECT {values}")


def test_nulls_and_oneofs_are_written_as_in_flink(folder, types):
    columns = """i32 INT, texts ARRAY<STRING>, numbers ARRAY<INT>, by_number MAP<INT, STRING>,
                 one_text STRING, one_number INT"""
    values = "CAST(NULL AS INT), ARRAY['a', NULL], ARRAY[NULL, 1], MAP[1, CAST(NULL AS STRING)], 'first', 0"
    rows_of(write(folder, columns, values, ALL, "'protobuf.write-null-string-literal' = 'NA'"))
    expected = types[ALL](texts=["a", "NA"], numbers=[0, 1], by_number={1: "NA"}, one_number=0)
    assert (folder / "in").read_bytes() == delimited(expected)


@pytest.mark.parametrize(
    ("columns", "values", "message", "fault"),
    [
        ("u64 BIGINT", "-1", ALL, '"u64": -1 is out of range for a field of type uint64'),
        ("i32 BIGINT", "2147483648", ALL, "out of range for a field of type int32"),
        ("f32 DOUBLE", "1e300", ALL, "out of range for a field of type float"),
        ("colour STRING", "'PINK'", ALL, 'shop.v1.Colour has no value "PINK"'),
        ("blob STRING", "'!'", ALL, "is not Base64"),
        ("n INT, size INT", "1, 9", "old.Reading", "old.Size has no value 9"),
        ("n INT", "CAST(NULL AS INT)", "old.Reading", "it is required, and NULL"),
        ("size INT", "1", "old.Reading", "it is required, and has no column"),
    ],
)
def test_a_value_that_its_field_cannot_hold_fails_the_job(folder, columns, values, message, fault):
    assert fault in failure(write(folder, columns, values, message))
    assert (folder / "in").read_bytes() == b""


def test_large_files_whose_strings_pass_for_messages(folder):
    decoy = readings(range(100)).decode()
    block = readings(range(1000), lambda n: decoy[: n % 500])
    data = block * 20 + readings([1], lambda _: decoy * 4000) + block * 20
    (folder / "in").mkdir()
    (folder / "in" / "plain").write_bytes(data)
    (folder / "in" / "packed.gz").write_bytes(gzip.compress(block * 3, 1))
    script = table() + "SELECT n FROM t"
    assert [row["n"] for row in rows_of(run(folder, script))] == [*range(1000)] * 23 + [1] + [
        *range(1000)
    ] * 20
    (folder / "in" / "plain").write_bytes(data + block[:3])
    assert "plain, line 40002: the message has a length of 4 bytes" in failure(run(folder, script))


def test_windows_over_a_folder_into_a_folder(folder, types):
    (folder / "in").mkdir()
    for name, seconds in (("a", [61, 62, 130]), ("b", [1, 63])):
        (folder / "in" / name).write_bytes(delimited(*(types[ALL](ts={"seconds": each}) for each in seconds)))
    script = table("ts TIMESTAMP(3), WATERMARK FOR ts AS ts", ALL)
    script += table("ts TIMESTAMP(3), i64 BIGINT", ALL, name="counts", path="out/")
    script += """INSERT INTO counts SELECT window_start, COUNT(*)
                 FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
                 GROUP BY window_start, window_end"""
    rows_of(run(folder, script))
    counts = map(types[ALL].FromString, split((folder / "out" / "part-00000").read_bytes()))
    assert [(each.ts.seconds, each.i64) for each in counts] == [(0, 1), (60, 3), (120, 1)]


def test_appending_goes_on_only_after_a_whole_message(folder):
    before = readings(range(1, 1000), lambda n: "x" * n)
    (folder / "in").write_bytes(before)
    script = table() + "INSERT INTO t VALUES (1, 'x')"
    rows_of(run(folder, script))
    assert (folder / "in").read_bytes() == before + readings([1])
    (folder / "in").write_bytes(before + readings([1])[:-1])
    assert f"the row at byte {len(before)} is cut short" in failure(run(folder, script))


def test_every_rejected_message_can_be_kept_whole(folder):
    bad = b"\x12" + delimited(b"\xff" * 200)
    (folder / "in").write_bytes((readings([1]) + delimited(bad)) * 30)
    assert len(rows_of(run(folder, table("s STRING", READING, SKIP) + KEEP + "SELECT * FROM t"))) == 30
    assert [(row["line"], row["raw_text"]) for row in kept(folder, "rejected")] == [
        (line, bad.hex()) for line in range(2, 61, 2)
    ]


def copy_to_file(daemon, *options):
    tables = table("n BIGINT, s STRING", READING, *options, path=None) + table(name="copy", path="out")
    daemon.sql(tables + "INSERT INTO copy SELECT * FROM t")


def numbered(numbers):
    return readings(numbers, lambda n: "é" * n)


def await_copy(daemon, numbers):
    expected = numbered(numbers)
    wait_for(lambda: (daemon.files / "out").read_bytes() == expected, "the copy")


def send(to, *arguments, rows):
    return penstock("send", "--to", to, "--table", "t", *arguments, "-", stdin=rows)


def push(daemon, *payloads):
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.linger = TIMEOUT * 1000
        socket.connect(daemon.zmq_pull)
        for payload in payloads:
            socket.send_multipart([b"t", payload])


def test_every_way_in_and_a_restart_without_the_descriptor_file(start_daemon, descriptors):
    daemon = start_daemon(*set_flags("data.checkpoint_interval=24h"))
    daemon.files.mkdir(exist_ok=True)
    shutil.copy(descriptors, daemon.files)
    copy_to_file(daemon)
    (daemon.files / "all.desc").unlink()
    description = daemon.request("GET", "/v1/tables/t")
    assert daemon.post_rows("t", numbered(range(1, 1500)))["accepted"] == 1499
    assert daemon.post_rows("t", gzip.compress(numbered([1500])))["accepted"] == 1
    assert send(daemon.zmq, "--rate", "500", rows=numbered(range(1501, 1520))).returncode == 0
    assert send(daemon.url, rows=gzip.compress(numbered(range(1520, 1600)))).returncode == 0
    push(daemon, numbered(range(1600, 2000)), numbered([2000]))
    await_copy(daemon, range(1, 2001))
    daemon.kill()
    with (daemon.files / "out").open("ab") as torn:
        torn.write(numbered([9])[:5])
    daemon.start()
    assert daemon.request("GET", "/v1/tables/t") == description
    daemon.post_rows("t", numbered([2001]))
    await_copy(daemon, range(1, 2002))


def test_send_resumes_and_numbers_its_messages(fed):
    copy_to_file(fed)
    done = send(fed.zmq, "--producer", "p", "--resume", rows=numbered([1, 2, 3])[:-1])
    assert "ends in the middle of row 3, which was not sent" in failure(done)
    done = send(fed.zmq, "--producer", "p", "--resume", rows=numbered([1, 2, 3]) + delimited(b"\x08"))
    assert done.stdout == "accepted 3, rejected 1, unread 0\n" and "line 4: " in done.stderr
    await_copy(fed, [1, 2, 3])


def test_a_corrupt_length_ends_an_upload_and_costs_a_message_its_rest(fed):
    copy_to_file(fed)
    corrupt = varint(2**40) + bytes(4 << 20)
    done = send(fed.zmq, rows=numbered([1]) + corrupt)
    assert "row 2: the message has a length of 1099511627776 bytes" in failure(done)
    push(fed, numbered([2]) + corrupt, numbered([3]))
    await_copy(fed, [1, 2, 3])
    (rejection,) = json.loads(fed.request("GET", "/v1/tables/t/rejected")[1])["rejections"]
    assert rejection["line"] == 2 and rejection["text"].startswith("80808080802000")


def test_with_no_framing_each_message_is_a_row(fed):
    copy_to_file(fed, BARE)
    bodies = split(numbered([1, 2, 900_000, 4, 5]))
    push(fed, bodies[0], b"\x08", bodies[1], bodies[2])
    await_copy(fed, [1, 2, 900_000])
    assert fed.post_rows("t", bodies[3])["accepted"] == 1
    assert send(fed.zmq, rows=bodies[4]).stdout == "accepted 1, rejected 0, unread 0\n"
    fed.kill()
    fed.start()
    await_copy(fed, [1, 2, 900_000, 4, 5])


def test_the_fingerprint_follows_the_shape_of_the_message(fed, tmp_path):
    def describe(descriptor, *options):
        fed.sql("DROP TABLE IF EXISTS t;" + table("n INT", "M", *options, path=None, descriptor=descriptor))
        return json.loads(fed.request("GET", "/v1/tables/t")[1])

    def of(body, descriptor="m.desc"):
        (tmp_path / "m.proto").write_text(f'syntax = "proto3"; {body}')
        compile_protos(fed.files / descriptor, tmp_path / "m.proto", flags=["--include_source_info"])
        return describe(descriptor)

    first = of("message M { int32 n = 1; }")
    assert of("message Other {} /* A note. */ message M { int32 n = 1; }", "moved.desc") == first
    assert of("message M { int32 n = 2; }")["fingerprint"] != first["fingerprint"]
    assert of("message M { sint32 n = 1; }")["fingerprint"] != first["fingerprint"]
    inline = base64.b64encode((fed.files / "moved.desc").read_bytes()).decode()
    assert describe(None, f"'protobuf.descriptor-base64' = '{inline}'") == first
    # A long description must still fit a handshake.
    of(f"enum E {{ {''.join(f'VALUE_{n} = {n};' for n in range(9000))} }} message M {{ E n = 1; }}")
    for to in (fed.zmq, fed.url):
        assert send(to, rows=delimited(b"\x08\x01")).stdout == "accepted 0, rejected 0, unread 1\n"


def test_the_daemon_reads_no_descriptor_outside_its_files(daemon, descriptors):
    assert "leads outside files.root" in daemon.refusal(table(descriptor=descriptors))["message"]
