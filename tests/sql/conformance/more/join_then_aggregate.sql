-- An aggregate over a window join, on the join's own key.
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

SELECT a.window_start, b.k, COUNT(*) AS pairs, MAX(a.v - b.v) AS spread
FROM (SELECT * FROM TABLE(TUMBLE(TABLE stream_a, DESCRIPTOR(ts), INTERVAL '3' SECOND))) a
JOIN (SELECT * FROM TABLE(TUMBLE(TABLE stream_b, DESCRIPTOR(ts), INTERVAL '3' SECOND))) b
  ON a.k = b.k AND a.window_start = b.window_start AND a.window_end = b.window_end
GROUP BY a.window_start, a.window_end, b.k;
