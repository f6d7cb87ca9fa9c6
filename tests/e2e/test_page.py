"""The page at /, in headless Chromium, against real daemons."""

import json
import re
from contextlib import closing

import pytest
from browser import CONTROL, ENTER, ESCAPE, TAB, chromium
from busy import EMULATED_HBM, make_busy
from harness import set_flags, wait_for

TOKEN = "0123456789abcdef0123"
MARKUP = "<img src=x onerror=alert(1)><b>"
PHONE = {"width": 360, "height": 800, "deviceScaleFactor": 1, "mobile": False}


@pytest.fixture(scope="module")
def shared_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    shared_browser.open("about:blank")
    assert shared_browser.errors() == []


def run(browser, script):
    browser.evaluate("document.querySelector('#sql').value = arguments[0]", script)
    browser.type(CONTROL + ENTER, "#sql")


def points(browser, chart, line="first"):
    """How many the line has. Charts count from 1."""
    path = f"document.querySelector('figure:nth-child({chart}) path.{line}').getAttribute('d')"
    return len(re.findall(r"[ML]\d+,\d+", browser.evaluate(path) or ""))


def states(daemon):
    return [job["state"] for job in daemon.sql("SHOW JOBS")]


def test_it_needs_no_token_and_cannot_be_framed(start_daemon, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    daemon = start_daemon(*set_flags(f"auth.token_file={tmp_path}/token"))
    with closing(daemon.connect()) as connection:
        connection.request("GET", "/")
        response = connection.getresponse()
        assert response.status == 200
        assert response.getheader("Content-Type") == "text/html; charset=utf-8"
        assert response.getheader("X-Frame-Options") == "DENY"
        assert b"default-src 'none'" in response.read()
    assert daemon.request("GET", "/v1/jobs")[0] == 401


def test_charts_and_jobs_of_a_busy_daemon(browser, start_daemon):
    daemon = make_busy(start_daemon(*EMULATED_HBM))
    browser.open(daemon.url)

    assert "failed" in browser.await_text("#job-rows tr", "broken")
    assert daemon.job("broken")["error"] in browser.await_text("#job-rows tr", "broken")
    assert browser.texts("#job-rows tr:nth-child(2) td")[:6] == ["waiting", "running", "4", "1", "1", "1"]
    browser.type(ENTER, "#job-rows tr:nth-child(2) button")
    browser.await_text("#job-name", "waiting")
    assert "meter" in browser.await_text("#job-facts", "Waiting for")
    assert "KeyedReduce" in browser.texts("#job-plan")[0]
    assert browser.texts("#job-results td") == ["7", "1234.0"]
    assert daemon.job("waiting")["latest_rejected_row"] in browser.await_text("#job-facts", "09:01:06,x,1")
    assert "555" in browser.await_text("#job-late tr", "plugs")

    daemon.post_rows("plugs", "2024-01-31 09:02:00,7,1\n", producer="meter")
    wait_for(lambda: browser.texts("#job-results td") == ["7", "1234.0", "7", "9.0"], "the next result")
    assert browser.texts(":focus") == ["waiting"]

    wait_for(lambda: all(points(browser, chart) >= 2 for chart in range(1, 7)), "lines in every chart")
    assert points(browser, 6, "second") >= 2
    assert re.search(r"rows [\d.]+k/s", browser.await_text("figure", "Ingest"))
    assert re.search(r"(?s)mean [\d.]+ [µm]?s.*target 1 s", browser.await_text("figure", "Output delay"))
    assert "emulated" in browser.await_text("figure", "capacity 32 MiB")
    bandwidth = browser.await_text("figure", "limit 10 GB/s")
    is_estimate = daemon.metric("penstock_dram_bandwidth_bytes_per_second", source="estimated") is not None
    assert ("estimated" if is_estimate else "measured") in bandwidth


def test_a_query_waits_streams_and_stops(browser, daemon):
    daemon.sql("CREATE TABLE t (ts TIMESTAMP(3), n BIGINT, WATERMARK FOR ts AS ts)")
    browser.open(daemon.url)
    run(
        browser,
        """SET 'parallelism.default' = '2';
           SELECT SUM(n) AS total FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
           GROUP BY window_start, window_end""",
    )
    browser.await_text("#output .message", "parallelism.default")
    assert "BIGINT" in browser.await_text("#output th", "total")
    daemon.post_rows("t", "2024-01-31 09:00:00,5\n", producer="meter")
    browser.await_text("#query-wait", "meter")
    daemon.post_rows("t", "2024-01-31 09:01:00,1\n", producer="meter")
    assert browser.await_text("#output td", "5") == "5"

    browser.type(TAB + TAB + ENTER)  # From the box, past Run, to Stop.
    browser.await_text("#query-status", "Stopped")
    wait_for(lambda: states(daemon) == ["STOPPED"], "the job to stop")
    assert browser.texts("#output td") == ["5"]
    assert browser.evaluate("document.activeElement.id") == "run"


def test_only_the_last_rows_are_kept(browser, daemon):
    table = """CREATE TEMPORARY TABLE t (n BIGINT) WITH (
                 'connector' = 'datagen', 'rows-per-second' = '200000',
                 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{}');
               SELECT n FROM t"""
    browser.open(daemon.url)
    run(browser, table.format(30_000))
    browser.await_text("#query-status", "Done")
    assert browser.texts("#output .tally") == ["The last 500 of 30,000 rows"]
    assert browser.texts("#output td") == [str(n) for n in range(29_501, 30_001)]

    run(browser, table.format(10**15))
    browser.await_text("#output .tally", "The last 500 of")
    browser.type(ESCAPE)
    browser.await_text("#query-status", "Stopped")


def test_an_error_shows_its_place_and_hint(browser, daemon):
    daemon.sql("CREATE TABLE plugs (house INT) WITH ('errors' = 'fail')")
    browser.open(daemon.url)
    script = "-- 🌊\nSELECT '🌊', hous FROM plugs"
    run(browser, script)
    error = daemon.refusal(script)
    shown = browser.await_text("#output .error", error["message"])
    assert "Line 2, column 13" in shown and error["hint"] in shown
    assert browser.texts("#output mark") == ["hous"]
    browser.click("#output .error button")
    assert browser.evaluate("sql.value.slice(sql.selectionStart, sql.selectionEnd)") == "hous"

    run(browser, "SELECT 1 / house FROM plugs")
    browser.await_text("#output th", "INT")
    daemon.post_rows("plugs", "0\n")
    browser.await_text("#output .error", "by zero")
    assert browser.texts("#query-status") == ["Failed"]


def test_values_keep_their_digits_and_markup_is_text(browser, daemon):
    browser.open(daemon.url)
    name = f"a/b?c#d {MARKUP}"
    run(
        browser,
        f"""SET 'pipeline.name' = '{name}';
            SELECT 9007199254740993 AS `{MARKUP}`, 12345678901234567890.1234567890 AS `1`,
              ARRAY[9223372036854775807] AS `__proto__`, '{MARKUP}",:]\\' AS s,
              CAST(NULL AS INT) AS n, '' AS e""",
    )
    row = ["9007199254740993", "12345678901234567890.1234567890", "[9223372036854775807]"]
    row += [f'{MARKUP}",:]\\', "NULL", ""]
    browser.await_text("#query-status", "Done")
    assert browser.texts("#output td") == row
    browser.await_text("#output th", MARKUP)
    assert browser.await_text("#job-name", MARKUP) == name
    wait_for(lambda: browser.texts("#job-results td") == row, "the job's results")
    run(browser, f"SELECT * FROM `{MARKUP}`")
    browser.await_text("#output .error p", MARKUP)
    assert browser.evaluate("document.querySelectorAll('img, #jobs b, #query b').length") == 0

    # Nor would the policy let a later mistake through.
    with pytest.raises(AssertionError, match="TrustedHTML"):
        browser.evaluate("document.body.innerHTML = '<b>'")
    browser.errors()


def test_it_rides_through_a_restart_that_brings_a_token(browser, start_daemon, tmp_path):
    daemon = start_daemon(*set_flags("memory.hbm.mode=off"), lasting=True)
    daemon.sql("CREATE TABLE t (n INT)")
    browser.open(daemon.url)
    browser.await_text("figure", "no HBM")
    run(browser, "SELECT n FROM t")
    browser.await_text("#job-rows", "running")

    daemon.kill()
    browser.await_text("#connection", "does not answer")
    browser.await_text("#output .error", "does not answer")

    (tmp_path / "token").write_text(TOKEN)
    daemon.start(*set_flags(f"auth.token_file={tmp_path}/token"))
    browser.await_text("#token-form", "asks for a token")
    assert browser.texts("#token-wrong") == []
    browser.type("not the tökeñ €" + ENTER)
    browser.await_text("#token-wrong", "wrong")
    before = points(browser, 3)
    browser.type(TOKEN + ENTER)
    browser.await_text("#connection", "Live")
    browser.await_text("#no-jobs", "None yet")
    wait_for(lambda: 0 < before < points(browser, 3), "the chart to go on")

    browser.open(daemon.url)
    run(browser, "SHOW TABLES")
    assert browser.await_text("#output td", "t") == "t"
    assert browser.evaluate("[Object.values(sessionStorage), localStorage.length]") == [[TOKEN], 0]


def test_a_restarted_job_says_since_when_and_its_plan_has_dashes(browser, start_daemon):
    daemon = start_daemon(lasting=True)
    daemon.sql(
        """CREATE TABLE t (ts TIMESTAMP(3), n INT, WATERMARK FOR ts AS ts);
           CREATE TABLE hole (n BIGINT) WITH ('connector' = 'blackhole');
           SET 'pipeline.name' = 'counts';
           INSERT INTO hole SELECT COUNT(*)
           FROM SESSION(TABLE t PARTITION BY n, DESCRIPTOR(ts), INTERVAL '1' SECOND)
           WHERE n IS NOT NULL GROUP BY window_start, window_end, n"""
    )
    daemon.post_rows("t", "2024-01-31 09:00:00,1\n2024-01-31 09:01:00,2\n")
    wait_for(lambda: daemon.job("counts")["rows_out"] == 1, "a result")
    daemon.stop()
    daemon.start()
    browser.open(daemon.url)
    browser.await_text("#job-results", "None since the daemon started.")
    assert browser.texts("#job-rows td")[3] == "1"
    browser.await_text("#job h4", "Plan, with its figures since the daemon started")

    given = json.loads(daemon.request("GET", "/v1/jobs/counts")[1])["plan"]
    shown = browser.evaluate("document.querySelector('#job-plan').textContent").splitlines()
    start = given[0].index("plan")
    assert [line[start:] for line in shown] == [line[start:] for line in given]
    assert any("NOT NULL" in line for line in shown)
    dashes = [[figure == "-" for figure in line[:start].split()] for line in shown]
    assert dashes == [[figure == "NULL" for figure in line[:start].split()] for line in given]
    assert any(map(any, dashes))


def test_a_narrow_window_does_not_scroll_sideways(browser, start_daemon):
    browser.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=PHONE)
    try:
        browser.open(make_busy(start_daemon()).url)
        browser.await_text("#job-plan", "Extract")
        assert browser.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    finally:
        browser.call("/goog/cdp/execute", cmd="Emulation.clearDeviceMetricsOverride", params={})
