-- ROW_NUMBER over the aggregates of its own SELECT, and one chosen rank.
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

SELECT window_start, sensor, total, place
FROM (
  SELECT window_start, window_end, sensor, SUM(v) AS total,
    ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY SUM(v) DESC, sensor) AS place
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '20' SECOND))
  GROUP BY window_start, window_end, sensor
)
WHERE place BETWEEN 2 AND 3;
