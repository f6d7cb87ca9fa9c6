-- Windows shorter than the watermark's delay, over a subquery.
CREATE TABLE laggy (
  ts TIMESTAMP(3),
  k STRING,
  v INT,
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../core/laggy.csv', 'format' = 'csv', 'csv.null-literal' = '');

WITH big AS (SELECT ts, v * 2 AS w FROM laggy WHERE v > 300)
SELECT window_start, window_time, COUNT(*) AS n, SUM(w) AS total
FROM TABLE(TUMBLE(TABLE big, DESCRIPTOR(ts), INTERVAL '0.25' SECOND))
GROUP BY window_start, window_end, window_time;
