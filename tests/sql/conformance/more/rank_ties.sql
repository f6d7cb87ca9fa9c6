-- Rows that tie keep their input order.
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

SELECT window_start, ts, sensor, zone_id, place
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY zone_id DESC) AS place
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '30' SECOND))
)
WHERE place <= 3;
