import re
import subprocess
import sys

from harness import ROOT, TIMEOUT


def test_the_readmes_producer_closes_a_window_of_its_query(daemon):
    readme = (ROOT / "README.md").read_text()
    results = daemon.select(re.search(r'penstock sql -e "(.*?)"', readme, re.DOTALL)[1])
    producer = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    assert "tcp://127.0.0.1:7462" in producer
    producer = producer.replace("tcp://127.0.0.1:7462", daemon.zmq_pull)
    subprocess.run([sys.executable, "-c", producer], check=True, timeout=TIMEOUT)
    assert results.rows(1) == [["2024-01-31 09:00:00.000", 7, 2.0]]
