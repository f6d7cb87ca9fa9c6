"""The HTTP API, as curl and plain sockets see it."""

import json
import socket

from harness import TIMEOUT, wait_for


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT)


def exchange(daemon, request):
    """Sends raw bytes and nothing more, and returns all that comes back."""
    with connect(daemon) as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


def test_a_reply_is_lines_of_one_key(daemon):
    lines = daemon.lines("CREATE TABLE t (v INT); SET 'parallelism.default' = '2'; SHOW TABLES")
    assert "parallelism.default" in lines[0]["notice"]
    assert [column["name"] for column in lines[1]["schema"]] == ["table name"]
    assert lines[2:] == [{"row": {"table name": "t"}}, {"end": {"statements": 3, "jobs": []}}]
    assert len(daemon.lines("CREATE TABLE u (v INT) WITH ('durability' = 'none')")) == 1
    assert daemon.lines("") == [{"end": {"statements": 0, "jobs": []}}]

    stream = daemon.select("SELECT v FROM t")
    assert stream.schema == [{"name": "v", "type": "INT"}]
    assert json.loads(stream.response.readline())["heartbeat"]["status"].startswith(
        "0 rows in, 0 out; waiting"
    )


def test_a_refusal_has_a_place_and_a_hint(daemon):
    error = daemon.refusal("CREATE TABLE plugs (v INT);\nSELECT v FROM plug")
    assert (error["line"], error["column"], error["hint"]) == (2, 15, 'did you mean "plugs"?')
    assert daemon.request("POST", "/v1/sql", b"SELECT '\xff\x00")[0] == 400


def test_wrong_requests_get_json_errors_on_a_connection_that_lives_on(daemon):
    daemon.sql("CREATE TABLE plugs (v INT); CREATE TABLE g (v INT) WITH ('connector' = 'datagen')")
    connection = daemon.connect()
    connection.connect()
    first_socket = connection.sock
    for method, target, body, status, complaint in [
        ("GET", "/v2/sql", None, 404, "nothing at"),
        ("GET", "/v1/sql", None, 405, "takes POST"),
        ("POST", "/metrics", b"x", 405, "takes GET"),
        ("GET", "/v1/tables/%zz", None, 400, "hexadecimal"),
        ("GET", "/v1/tables/%ff/rejected", None, 404, "no table"),
        ("POST", "/v1/tables/plug/rows", b"1\n" * 500_000, 404, 'did you mean "plugs"?'),
        ("POST", "/v1/tables/g/rows", b"1\n", 400, "datagen"),
        ("POST", "/v1/tables/plugs/rows?flsh=true", b"1\n", 400, 'did you mean "flush"?'),
        ("POST", "/v1/tables/plugs/rows?flush=perhaps", b"1\n", 400, "true or false"),
        ("POST", "/v1/sql", b" " * 8_000_000, 413, "limit"),
    ]:
        connection.request(method, target, body)
        response = connection.getresponse()
        error = json.loads(response.read())["error"]
        assert response.status == status, target
        assert complaint in f"{error['message']} {error['hint']}"
        assert (response.getheader("Allow") is not None) == (status == 405)
        assert connection.sock is first_socket
    connection.close()


def test_malformed_http_is_refused(daemon):
    post = b"POST /v1/sql HTTP/1.1\r\n"
    for request, status in [
        (b"hello\r\n\r\n", 400),
        (b"\x16\x03\x01\x02\x00" * 20 + b"\r\n\r\n", 400),
        (post + b"Content-Length: -1\r\n\r\n", 400),
        (post + b"Content-Length: 100\r\n\r\nCREATE TABLE cut (v INT)", 400),
        (post + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (post + b"Cookie: " + b"x" * 20_000 + b"\r\n\r\n", 431),
    ]:
        assert exchange(daemon, request).startswith(b"HTTP/1.1 %d " % status), request[:80]
    assert daemon.sql("SHOW TABLES") == []


def test_http_1_0_head_and_pipelining(daemon):
    reply = exchange(daemon, b"POST /v1/sql HTTP/1.0\r\nContent-Length: 10\r\n\r\nSHOW VIEWS")
    head, body = reply.split(b"\r\n\r\n")
    assert b"chunked" not in head
    assert [next(iter(json.loads(line))) for line in body.splitlines()] == ["schema", "end"]

    replies = exchange(daemon, b"HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\n\r\n")
    assert (replies.count(b"HTTP/1.1 200 OK"), replies.count(b'{"status":"ok"}')) == (2, 1)


def test_expect_100_continue(daemon):
    daemon.sql("CREATE TABLE t (v INT)")
    head = b"POST /v1/tables/%s/rows HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    with connect(daemon) as client, client.makefile("rb") as replies:
        client.sendall(head % b"t")
        assert replies.readline() + replies.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(b"1\n")
        assert replies.readline() == b"HTTP/1.1 200 OK\r\n"
    with connect(daemon) as client, client.makefile("rb") as replies:
        client.sendall(head % b"absent")
        assert replies.readline() == b"HTTP/1.1 404 Not Found\r\n"


def test_every_row_is_counted(daemon):
    daemon.sql("CREATE TABLE `a b/c` (v INT)")
    assert daemon.post_rows("a b/c", "1\n2\n") == {
        "accepted": 0,
        "rejected": 0,
        "unread": 2,
        "rejections": [],
    }

    stream = daemon.select("SELECT v FROM `a b/c`")
    status, body = daemon.request(
        "POST", "/v1/tables/a%20b%2Fc/rows?producer=p", iter([b"1", b"2\nx", b"y\n3"])
    )
    counts = json.loads(body)
    assert (status, counts["accepted"], counts["rejected"], counts["unread"]) == (200, 2, 1, 0)
    [rejection] = counts["rejections"]
    assert (rejection["line"], rejection["column"], rejection["text"]) == (2, "v", "xy")
    assert stream.rows(2) == [[12], [3]]

    kept = json.loads(daemon.request("GET", "/v1/tables/a%20b%2Fc/rejected")[1])
    assert kept == {"rejected": 1, "rejections": [rejection | {"table": "a b/c", "source": "p"}]}
    wait_for(lambda: 'table "a b/c" rejected 1 row' in daemon.log(), "the log")
    assert json.loads(daemon.request("GET", "/v1/tables/a%20b%2Fc")[1])["columns"][0]["name"] == "v"


def test_idle_connections_cannot_lock_others_out(daemon):
    idle = [connect(daemon) for _ in range(520)]
    try:
        assert daemon.request("GET", "/healthz")[0] == 200
        assert idle[0].recv(1) == b""
    finally:
        for client in idle:
            client.close()


def test_a_body_that_is_cut_off_is_refused_with_its_counts(daemon):
    daemon.sql("CREATE TABLE t (n INT)")
    with connect(daemon) as client:
        client.sendall(b"POST /v1/tables/t/rows HTTP/1.1\r\nContent-Length: 99\r\n\r\n1\n2,2\n3\n4")
        client.shutdown(socket.SHUT_WR)
        head, _, body = client.makefile("rb").read().partition(b"\r\n\r\n")
    reply = json.loads(body)
    assert head.startswith(b"HTTP/1.1 400 ") and reply["error"]["message"]
    assert (reply["unread"], reply["rejected"], reply["rejections"][0]["column"]) == (2, 1, None)
