"""Jobs that feed other jobs: through a table of their own daemon, or by the penstock connector."""

import random

import pytest
from harness import lines_of, penstock, set_flags, wait_for
from split_queries import CAMPAIGNS, EXTRA_QUERIES, QUERIES, expected_rows, make_rows, stream_table

TIMED = "(ts TIMESTAMP(3), k INT, v BIGINT, WATERMARK FOR ts AS ts)"
OUT = "CREATE TABLE out (ts TIMESTAMP(3), v BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out')"
TOTALS = f"""{OUT}; INSERT INTO out SELECT window_start, SUM(v)
             FROM TUMBLE(TABLE mid, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY window_start, window_end"""


def sums(time="window_time"):
    return f"""INSERT INTO mid SELECT {time}, k, SUM(v)
               FROM TUMBLE(TABLE raw, DESCRIPTOR(ts), INTERVAL '1' SECOND)
               GROUP BY window_start, window_end, window_time, k"""


def at(second):
    return f"2024-01-31 09:{second // 60:02}:{second % 60:02}.000"


def rows_of(first, end):
    """Each second's values add up to 45."""
    return "".join(f"{at(second)},{k},{k}\n" for second in range(first, end) for k in range(10))


def totals(end):
    return [f"{at(second)},90" for second in range(0, end, 2)]


@pytest.mark.parametrize("time", ["window_time", "window_start"])
@pytest.mark.parametrize("durability", ["log", "none"])
def test_a_job_passes_on_its_watermark_and_a_flush(daemon, time, durability):
    daemon.sql(f"""CREATE TABLE raw {TIMED} WITH ('durability' = '{durability}'); CREATE TABLE mid {TIMED};
                   {TOTALS}; {sums(time)}""")
    # Going by its rows, the first of a window's results would make the others late.
    daemon.post_rows("raw", rows_of(0, 6))
    assert lines_of(daemon.files / "out", 2) == totals(4)
    daemon.post_rows("raw", "", flush=True)
    assert lines_of(daemon.files / "out", 3) == totals(6)
    assert daemon.job("insert-into-out")["late_rows"] == 0
    assert daemon.metric("penstock_ingress_rows_total", table="mid", transport="job") == 60


def test_the_watermark_goes_on_when_no_row_does(daemon):
    daemon.sql(f"""CREATE TABLE raw (ts TIMESTAMP(3), k INT, v BIGINT,
                     WATERMARK FOR ts AS ts - INTERVAL '5' SECOND);
                   CREATE TABLE mid {TIMED}; {TOTALS}; INSERT INTO mid SELECT * FROM raw WHERE v > 0""")
    daemon.post_rows("raw", f"{at(4)},0,1\n")
    daemon.post_rows("raw", f"{at(0)},0,2\n")
    daemon.post_rows("raw", f"{at(50)},0,0\n")
    assert lines_of(daemon.files / "out", 2) == [f"{at(0)},2", f"{at(4)},1"]


def test_the_slower_of_two_jobs_holds_the_table_until_it_stops(daemon):
    daemon.sql(f"""CREATE TABLE one {TIMED}; CREATE TABLE two {TIMED}; CREATE TABLE mid {TIMED}; {TOTALS};
                   EXECUTE STATEMENT SET BEGIN INSERT INTO mid SELECT * FROM one;
                     INSERT INTO mid SELECT * FROM two; END""")
    daemon.post_rows("one", f"{at(0)},0,1\n{at(4)},0,2\n{at(9)},0,0\n")
    wait_for(lambda: daemon.job("insert-into-out")["rows_in"] == 3)
    daemon.post_rows("two", f"{at(1)},0,4\n{at(2)},0,8\n")
    assert lines_of(daemon.files / "out", 1) == [f"{at(0)},5"]
    daemon.sql("STOP JOB 'insert-into-mid-2'")
    assert lines_of(daemon.files / "out", 3) == [f"{at(0)},5", f"{at(2)},8", f"{at(4)},2"]


def test_a_chain_is_exact_across_kills(daemon):
    daemon.sql(f"CREATE TABLE raw {TIMED}; CREATE TABLE mid {TIMED}; {TOTALS}; {sums()}")
    chance = random.Random(2)
    for first in range(0, 200, 20):
        daemon.post_rows("raw", rows_of(first, first + 20))
        if chance.random() < 0.5:
            wait_for(lambda first=first: daemon.job("insert-into-out")["rows_in"] > first * 10)
        daemon.kill()
        daemon.start()
    daemon.sql("STOP JOB 'insert-into-mid' WITH DRAIN; STOP JOB 'insert-into-out' WITH DRAIN")
    assert lines_of(daemon.files / "out", 100) == totals(200)


def test_what_a_chain_may_not_be(daemon):
    daemon.sql("CREATE TABLE a (n INT); CREATE TABLE b (n INT); INSERT INTO b SELECT * FROM a")
    for script, message in [
        ("INSERT INTO a SELECT * FROM a", "would come back to it"),
        ("INSERT INTO a SELECT * FROM b", "would come back to it"),
        ("INSERT OVERWRITE a VALUES (1)", "nothing to overwrite"),
        ("CREATE TEMPORARY TABLE c (n INT); INSERT INTO c VALUES (1)", "is temporary"),
    ]:
        assert message in daemon.refusal(script)["message"]
    assert (
        "only the jobs of a daemon"
        in penstock("run", "-e", "CREATE TABLE a (n INT); INSERT INTO a VALUES (1)").stderr
    )


def test_rows_wait_for_another_daemon_and_reach_it_once_whichever_is_killed(start_daemon):
    root, leaf = start_daemon(lasting=True), start_daemon()
    leaf.sql(f"""CREATE TABLE raw {TIMED};
                 CREATE TABLE mid {TIMED} WITH ('connector' = 'penstock', 'url' = '{root.zmq}'); {sums()}""")

    def await_status(words):
        wait_for(lambda: words in leaf.job("insert-into-mid")["waiting_for"], words)

    leaf.post_rows("raw", rows_of(0, 20))
    await_status('there is no table "mid"')
    root.sql(f"CREATE TABLE mid {TIMED}")
    await_status('no job there reads table "mid"')
    root.sql(TOTALS)
    lines_of(root.files / "out", 9)
    root.kill()
    leaf.post_rows("raw", rows_of(20, 40))
    await_status(root.zmq)
    leaf.kill()
    leaf.start()
    root.start()
    for first, victim in [(40, leaf), (60, root), (80, leaf)]:
        leaf.post_rows("raw", rows_of(first, first + 20))
        lines_of(root.files / "out", first // 2 + 1)
        victim.kill()
        victim.start()
    leaf.post_rows("raw", "", flush=True)
    assert lines_of(root.files / "out", 50) == totals(100)


def test_stopping_a_job_whose_results_cannot_be_delivered_says_so(start_daemon):
    root, leaf = start_daemon(), start_daemon()
    leaf.sql(f"""CREATE TABLE t (n INT) WITH ('connector' = 'penstock', 'url' = '{root.zmq}');
                 INSERT INTO t VALUES (1)""")
    assert leaf.job("insert-into-t")["state"] == "RUNNING"
    assert "some results are lost" in leaf.lines("STOP JOB 'insert-into-t'")[0]["notice"]
    assert not list((leaf.data / "jobs").glob("*.spool"))


def test_other_columns_fail_the_sender(daemon):
    daemon.sql("CREATE TABLE t (n BIGINT)")
    done = penstock(
        "run",
        "-e",
        f"""CREATE TABLE t (n INT) WITH ('connector' = 'penstock', 'url' = '{daemon.zmq}');
                                     INSERT INTO t VALUES (1)""",
    )
    assert done.returncode == 1
    assert "both tables need the same columns" in done.stderr


def partial_tables(senders):
    options = f"""'connector' = 'penstock', 'content' = 'partial-states', 'producers.expected' = '{senders}',
                  'scan.watermark.idle-timeout' = '0'"""
    return "".join(f"{stream_table(name)} WITH ({options});" for name in "ab")


def send_partials(columns, query, parent):
    return f"""CREATE TABLE up ({columns}) WITH ('connector' = 'penstock', 'content' = 'partial-states',
                 'url' = '{parent.zmq}'); INSERT INTO up {query}"""


def write_results(columns, query):
    return f"""CREATE TABLE out ({columns}) WITH ('connector' = 'filesystem', 'path' = 'out');
               INSERT INTO out {query}"""


@pytest.mark.parametrize("name", [name for name in QUERIES | EXTRA_QUERIES if name != "no_state"])
def test_a_tree_of_partial_states_gives_the_rows_of_one_daemon(start_daemon, tmp_path, name):
    """Two leaves send to a daemon in the middle. That and a third leaf send to the root."""
    columns, query = (QUERIES | EXTRA_QUERIES)[name]
    rows = make_rows(tmp_path, 5)
    root, middle = start_daemon(), start_daemon(*set_flags("engine.grouping=sort"))
    root.sql(f"{partial_tables(2)} {CAMPAIGNS}; {write_results(columns, query)}")
    middle.sql(f"{partial_tables(2)} {CAMPAIGNS}; {send_partials(columns, query, root)}")
    for share, parent in enumerate([middle, root, middle]):
        script = ""
        for table, seconds in rows.items():
            (tmp_path / f"{table}{share}").write_text(
                "".join(f"{row}\n" for second in seconds for row in second[share::3])
            )
            script += f"{stream_table(table)} WITH ('connector' = 'filesystem', 'path' = '{table}{share}');"
        script += f"{CAMPAIGNS}; {send_partials(columns, query, parent)}"
        done = penstock("run", "--set", f"engine.bundle_rows={10**share}", "-e", script, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
    expected = expected_rows(tmp_path, query)
    assert sorted(lines_of(root.files / "out", len(expected))) == expected


def test_partial_states_are_exact_across_kills_of_leaf_and_root(start_daemon, tmp_path):
    columns, query = EXTRA_QUERIES["hop"]
    rows = make_rows(tmp_path, 12)["a"]
    root, *leaves = start_daemon(lasting=True), start_daemon(), start_daemon()
    root.sql(f"{partial_tables(2)} {write_results(columns, query)}")
    for leaf in leaves:
        leaf.sql(f"{stream_table('a')}; {send_partials(columns, query, root)}")
    for second, victim in enumerate([None, leaves[0], None, root, leaves[1], None] * 2):
        for share, leaf in enumerate(leaves):
            leaf.post_rows("a", "\n".join(rows[second][share::2]))
        if victim:
            if second > 1:
                wait_for(lambda: root.job("insert-into-out")["rows_in"] > 0)
            victim.kill()
            victim.start()
    for leaf in leaves:
        leaf.post_rows("a", "", flush=True)
    expected = expected_rows(tmp_path, query)
    assert sorted(lines_of(root.files / "out", len(expected))) == expected


def test_partial_states_of_another_query_or_of_a_closed_window(start_daemon, tmp_path):
    columns, query = QUERIES["sum_per_key"]
    root = start_daemon()
    root.sql(f"{partial_tables(0)} {write_results(columns, query)}")

    def send(rows, its_query=query):
        (tmp_path / "a").write_text(rows)
        table = f"{stream_table('a')} WITH ('connector' = 'filesystem', 'path' = 'a')"
        assert (
            penstock(
                "run", "-e", f"{table}; {send_partials(columns, its_query, root)}", cwd=tmp_path
            ).returncode
            == 0
        )

    send("0,7,0,1\n")
    send("0,7,0,2\n0,8,0,2\n1000,7,0,4\n")
    assert lines_of(root.files / "out", 2) == ["1970-01-01 00:00:00.000,7,1", "1970-01-01 00:00:01.000,7,4"]
    assert root.job("insert-into-out")["late_rows"] == 2
    send("5000,7,0,1\n", query.replace("SUM", "MAX"))
    assert "they are of another query" in wait_for(lambda: root.job("insert-into-out")["error"])


def test_a_job_that_is_idle_with_an_open_window_does_not_let_its_results_be_late(daemon):
    daemon.sql(f"""CREATE TABLE raw {TIMED}; CREATE TABLE other {TIMED};
                   CREATE TABLE mid {TIMED} WITH ('scan.watermark.idle-timeout' = '0'); {TOTALS}; {sums()};
                   INSERT INTO mid SELECT * FROM other""")
    daemon.post_rows("raw", f"{at(0)},0,0\n{at(1)},0,100\n", goodbye=True)
    wait_for(lambda: daemon.job("insert-into-out")["rows_in"] == 1)
    daemon.post_rows("other", f"{at(1)},0,1\n{at(25)},0,0\n")
    wait_for(lambda: daemon.job("insert-into-out")["rows_in"] == 3)
    daemon.post_rows("raw", f"{at(26)},0,0\n")
    assert lines_of(daemon.files / "out", 1) == [f"{at(0)},101"]


@pytest.mark.parametrize("options", ["", ", 'csv.null-literal' = 'NULL'"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_values_and_nulls_reach_a_csv_table_as_they_are(daemon, options, is_remote):
    columns = "(s STRING, x DOUBLE, d DECIMAL(18, 4), t TIMESTAMP_LTZ(3))"
    way = f"'connector' = 'penstock', 'url' = '{daemon.zmq}', 'table' = 'mid'"
    daemon.sql(f"""CREATE TABLE mid {columns} WITH ('retention' = '1h' {options});
                   CREATE TABLE far {columns} WITH ({way} {options})""")
    query = """SELECT s, CAST(x AS DOUBLE), CAST(d AS DECIMAL(18, 4)), TO_TIMESTAMP_LTZ(t, 3) FROM (VALUES
                 (NULL, NULL, NULL, NULL), ('', 'NaN', '12345678901234.5678', 1),
                 ('NULL', '-Infinity', '-0.0001', 1700000000123), (' a,"', '0.1', '0', 0))
               AS v (s, x, d, t)"""
    expected = [list(row.values()) for row in daemon.sql(query)]
    daemon.sql(f"INSERT INTO {'far' if is_remote else 'mid'} {query}")
    wait_for(lambda: {job["state"] for job in daemon.sql("SHOW JOBS")} == {"FINISHED"})
    daemon.kill()
    daemon.start()
    replayed = daemon.select("SELECT * FROM mid /*+ OPTIONS('scan.startup.mode' = 'earliest-offset') */")
    assert sorted(replayed.rows(4), key=repr) == sorted(expected, key=repr)


def test_a_job_that_cannot_pass_on_its_watermark_says_so(daemon):
    daemon.sql(f"CREATE TABLE raw {TIMED}; CREATE TABLE mid {TIMED}")
    for time, is_warned in [("window_time", False), ("MAX(ts)", True)]:
        notices = "".join(line.get("notice", "") for line in daemon.lines(sums(time)))
        assert ("cannot pass its watermark" in notices) == is_warned
