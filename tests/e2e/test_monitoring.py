"""conf/monitoring, under promtool and a real Prometheus. Grafana's part is played by running its queries."""

import http.client
import json
import math
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.parse import urlencode

import pytest
from busy import EMULATED_HBM, make_busy
from harness import ROOT, TIMEOUT, set_flags, wait_for
from outside_programs import find_program, serving

CONF = ROOT / "conf" / "monitoring"
DASHBOARD = json.loads((CONF / "grafana.json").read_text())
TARGETS = [(panel["title"], target) for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


def promtool(*arguments, stdin=""):
    command = [find_program("promtool"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=CONF, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr


def replaced(text, old, new):
    assert old in text
    return text.replace(old, new)


class Prometheus:
    def __init__(self, port):
        self.port = port

    def get(self, path, **parameters):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            reply = json.load(connection.getresponse())
        assert reply["status"] == "success", (parameters, reply)
        return reply["data"]

    def query(self, expression):
        """The labels of each series that has a number."""
        found = self.get("query", query=expression)["result"]
        return [series["metric"] for series in found if math.isfinite(float(series["value"][1]))]

    def await_data(self, expression):
        # The pause leaves the processor to the servers.
        return wait_for(lambda: self.query(expression) or time.sleep(0.1), f"data from {expression}")


@contextmanager
def scraping(daemon, folder, config):
    """A Prometheus with `config`, but for the daemon's address and shorter intervals."""
    config = replaced(replaced(config, "127.0.0.1:7460", f"127.0.0.1:{daemon.port}"), "15s", "500ms")
    (folder / "prometheus.yml").write_text(config)
    shutil.copy(CONF / "alerts.yml", folder)
    command = [
        find_program("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/tsdb",
        "--web.listen-address=127.0.0.1:0",
    ]
    with serving(command, folder, r'(?=.*Server is ready).*"Listening on" .*?127\.0\.0\.1:(\d+)') as port:
        yield Prometheus(port)


@pytest.mark.parametrize(
    "command", ["check config prometheus.yml", "check rules alerts.yml", "test rules alerts_test.yml"]
)
def test_promtool_passes_the_files(command):
    promtool(*command.split())


def test_promtool_passes_the_metrics_of_a_busy_daemon(start_daemon):
    status, text = make_busy(start_daemon(*EMULATED_HBM)).request("GET", "/metrics")
    assert status == 200 and 'query="flowing"' in text
    promtool("check", "metrics", stdin=text)


def test_a_finished_file_job_does_not_count_as_stalled(daemon):
    make_busy(daemon)
    (daemon.files / "in.csv").write_text("2024-01-31 09:00:00,7\n2024-01-31 09:05:00,7\n")
    daemon.sql(
        """CREATE TABLE f (ts TIMESTAMP(3), k INT, WATERMARK FOR ts AS ts)
           WITH ('connector' = 'filesystem', 'path' = 'in.csv');
           SET 'pipeline.name' = 'import'; SET 'table.dml-sync' = 'true';
           INSERT INTO hole SELECT k, COUNT(*) FROM f GROUP BY k, TUMBLE(ts, INTERVAL '1' MINUTE)"""
    )
    assert daemon.metric("penstock_job_waiting_seconds", query="import") == 0
    assert daemon.metric("penstock_job_waiting_seconds", query="waiting") > 0


def test_every_alert_has_a_case_that_fires():
    alerts = re.findall(r"- alert: (\w+)", (CONF / "alerts.yml").read_text())
    fired = re.findall(
        r"alertname: (\w+)\s+eval_time: \w+\s+exp_alerts", (CONF / "alerts_test.yml").read_text()
    )
    assert alerts and set(alerts) == set(fired)


def test_legends_say_what_is_emulated_or_estimated():
    for title, target in TARGETS:
        if "_bandwidth_bytes_per_second" in target["expr"]:
            assert "{{source}}" in target["legendFormat"], title
        elif re.search("penstock_(hbm|kpa)_", target["expr"]) and "dram_used" not in target["expr"]:
            assert "{{backend}}" in target["legendFormat"], title


def test_prometheus_has_data_for_every_panel_and_alert(start_daemon, tmp_path):
    daemon = make_busy(start_daemon(*EMULATED_HBM))
    daemon.sql(f"CREATE TABLE remote (n INT) WITH ('connector' = 'penstock', 'url' = '{daemon.zmq}')")
    with scraping(daemon, tmp_path, (CONF / "prometheus.yml").read_text()) as prometheus:
        prometheus.await_data('rate(penstock_output_rows_total{query="flowing"}[1m]) > 0')

        # Each variable takes the value that Grafana would start with.
        variables = {"$__rate_interval": "1m"}

        def expanded(text):
            return re.sub(r"\$\w+", lambda name: variables[name[0]], text)

        for variable in DASHBOARD["templating"]["list"]:
            if variable["type"] == "query":
                selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
                values = prometheus.get(f"label/{label}/values", **{"match[]": expanded(selector)})
                assert values, variable
                variables[f"${variable['name']}"] = variable.get("allValue", values[0])

        assert TARGETS
        for title, target in TARGETS:
            found = prometheus.query(expanded(target["expr"]))
            assert found, f"no data for {title}: {target['expr']}"
            for labels in found:
                assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels), title

        # The rules' own cases make up their series, so only this shows that the daemon has them.
        (group,) = prometheus.get("rules")["groups"]
        for rule in group["rules"]:
            selectors = re.findall(r"\b(?:up|penstock_\w+)\b(?:{.*?})?", rule["query"])
            assert selectors and rule["health"] != "err", rule
            for selector in selectors:
                assert prometheus.query(selector), f"no data for {rule['name']}: {selector}"

        daemon.post_rows("plugs", "2024-01-31 09:00:01,7,1\nbad\n", producer="meter")
        alerts = 'ALERTS{alertstate="firing"}'
        firing = prometheus.await_data(f"{alerts} and on () count({alerts}) >= 3")
        assert {(alert["alertname"], alert.get("query") or alert["table"]) for alert in firing} == {
            ("PenstockJobFailed", "broken"),
            ("PenstockLateRows", "waiting"),
            ("PenstockRejectedRows", "plugs"),
        }
        daemon.stop()
        prometheus.await_data('ALERTS{alertname="PenstockDown"}')


def test_the_lines_that_are_commented_out_reach_a_daemon_with_a_token_and_tls(start_daemon, tmp_path):
    (tmp_path / "penstock-token").write_text("0123456789abcdef0123\n")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out penstock-ca.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    daemon = start_daemon(
        *set_flags(
            f"auth.token_file={tmp_path}/penstock-token",
            f"http.certificate_file={tmp_path}/penstock-ca.pem",
            f"http.key_file={tmp_path}/key.pem",
        )
    )
    # Prose has one space after its "#".
    config = re.sub(r"#(?! \S)", "", (CONF / "prometheus.yml").read_text())
    with scraping(daemon, tmp_path, replaced(config, "/etc/prometheus", str(tmp_path))) as prometheus:
        prometheus.await_data("penstock_memory_limit_bytes")
