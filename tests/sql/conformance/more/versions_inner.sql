-- A row meets the version in force at its time, and WHERE applies to that version.
CREATE TABLE stream_a (
  ts TIMESTAMP(3),
  k BIGINT,
  v BIGINT,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../paper/stream_a.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE versions (
  k BIGINT,
  rate INT,
  since TIMESTAMP(3),
  PRIMARY KEY (k) NOT ENFORCED,
  WATERMARK FOR since AS since - INTERVAL '1' HOUR
) WITH ('connector' = 'filesystem', 'path' = 'versions.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT a.ts, a.k, r.rate
FROM stream_a AS a JOIN versions FOR SYSTEM_TIME AS OF a.ts AS r ON a.k = r.k
WHERE r.rate <> 2;
