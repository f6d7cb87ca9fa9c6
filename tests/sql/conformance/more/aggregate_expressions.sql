-- Aggregates of decimals, constants and expressions, and keys that are not selected.
CREATE TABLE readings (
  ts TIMESTAMP(3),
  sensor STRING,
  site STRING,
  zone_id INT,
  v INT,
  big BIGINT,
  heat DOUBLE,
  ok BOOLEAN,
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../core/readings.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT window_end, SUM(v * 0.5) AS half, AVG(v * 1.0) AS exact_avg, SUM(1) AS ones, COUNT(1) AS n, MIN(ok) AS all_ok, MAX(sensor) AS last_name,
  SUM(v) / 2.0 AS halved, COUNT(DISTINCT sensor) AS names, COUNT(*) FILTER (WHERE ok) AS n_ok, CAST(SUM(v) AS DOUBLE) / COUNT(*) AS mean
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '30' SECOND))
GROUP BY window_start, window_end, site
HAVING site <> 'east' OR site IS NULL;
