"""A daemon with something of everything to watch."""

from harness import Daemon, set_flags, wait_for

EMULATED_HBM = set_flags("memory.hbm.mode=emulate", "memory.hbm.capacity=32MiB")

SCRIPT = """
CREATE TABLE ticks (k INT, price DOUBLE, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND)
WITH ('connector' = 'datagen', 'rows-per-second' = '20000', 'fields.k.min' = '1', 'fields.k.max' = '5');
CREATE TABLE plugs (ts TIMESTAMP(3), house INT, watts INT, WATERMARK FOR ts AS ts);
CREATE TABLE divisors (n INT) WITH ('errors' = 'fail');
CREATE TABLE hole (k INT, total DOUBLE) WITH ('connector' = 'blackhole');

SET 'pipeline.name' = 'flowing';
INSERT INTO hole SELECT k, MAX(price) FROM TABLE(TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '0.2' SECOND))
GROUP BY window_start, window_end, k;
SET 'pipeline.name' = 'waiting';
INSERT INTO hole SELECT house, SUM(watts) FROM TABLE(TUMBLE(TABLE plugs, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end, house;
SET 'pipeline.name' = 'broken';
INSERT INTO hole SELECT n, 1 / n FROM divisors;
"""

# One window closes and one stays open. Then one row is late, and one is rejected.
PLUGS = """2024-01-31 09:00:00,7,1200
2024-01-31 09:00:30,7,34
2024-01-31 09:01:05,7,9
2024-01-31 09:00:45,8,555
2024-01-31 09:01:06,x,1
"""


def make_busy(daemon: Daemon) -> Daemon:
    """The job `flowing` keeps giving results, `waiting` waits for its watermark, and `broken` has failed."""
    daemon.sql(SCRIPT)
    daemon.post_rows("plugs", PLUGS, producer="meter")
    daemon.post_rows("divisors", "0\n")
    wait_for(lambda: daemon.job("broken")["state"] == "FAILED", "the job to fail")
    return daemon
