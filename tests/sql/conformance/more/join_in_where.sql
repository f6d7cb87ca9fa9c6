-- A window join written with a comma, on an expression, with conditions on each side and on both.
CREATE TABLE stream_a (
  ts TIMESTAMP(3),
  k BIGINT,
  v BIGINT,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../paper/stream_a.csv', 'format' = 'csv', 'csv.null-literal' = '');

CREATE TABLE stream_b (
  ts TIMESTAMP(3),
  k BIGINT,
  v BIGINT,
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../paper/stream_b.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT a.window_end, a.k, b.k, a.v + b.v AS both_values
FROM (SELECT * FROM TABLE(TUMBLE(TABLE stream_a, DESCRIPTOR(ts), INTERVAL '2' SECOND))) a, (SELECT * FROM TABLE(TUMBLE(TABLE stream_b, DESCRIPTOR(ts), INTERVAL '2' SECOND))) b
WHERE b.window_start = a.window_start AND a.window_end = b.window_end AND a.k = b.k + 1 AND a.v > 0 AND b.v < 500 AND a.v <> b.v;
