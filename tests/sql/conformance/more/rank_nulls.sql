-- NULL is the lowest value unless NULLS FIRST or LAST says otherwise.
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

SELECT window_start, site, heat, sensor, place
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, site ORDER BY heat ASC, sensor DESC) AS place
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '30' SECOND))
)
WHERE 4 > place;
