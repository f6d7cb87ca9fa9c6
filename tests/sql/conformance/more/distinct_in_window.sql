-- SELECT DISTINCT with a window's columns is an aggregate.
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

SELECT DISTINCT window_start, window_end, site, ok FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '1' MINUTE));
