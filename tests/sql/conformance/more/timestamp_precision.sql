-- Casts between precisions, to text, and comparisons with text.
CREATE TABLE laggy (
  ts TIMESTAMP(3),
  k STRING,
  v INT,
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'path' = '../core/laggy.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT CAST(ts AS TIMESTAMP(0)) AS whole, CAST(CAST(ts AS TIMESTAMP(1)) AS STRING) AS tenth, CAST(ts AS STRING) AS full_text, CAST(ts AS DATE) AS d,
  ts > '2024-02-29 23:58:30' AS later, ts + INTERVAL '1 02:03:04.5' DAY TO SECOND AS shifted, ts - INTERVAL '1:30' HOUR TO MINUTE AS back
FROM laggy WHERE v > 700;
