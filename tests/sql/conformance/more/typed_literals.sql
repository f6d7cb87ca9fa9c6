-- Literals of each type, and casts of them.
CREATE TABLE nums (
  id INT,
  a INT,
  b INT,
  x BIGINT,
  d DOUBLE,
  e DOUBLE,
  p BOOLEAN,
  q BOOLEAN,
  s STRING
) WITH ('connector' = 'filesystem', 'path' = '../core/nums.csv', 'format' = 'csv', 'csv.null-literal' = '');

SELECT id, TIMESTAMP '2024-01-31 09:00:00' AS t0, TIMESTAMP '2024-01-31 09:00:00.5' AS t1, DATE '2024-01-31' AS d0, -2147483648 AS least_int, 1e10 AS big,
  CAST(NULL AS INT) AS none_int, CAST(TIMESTAMP '2024-01-31 09:00:00' AS STRING) AS s0, CAST(TIMESTAMP '2024-01-31 09:00:00.5' AS STRING) AS s1,
  CAST(1.50 AS STRING) AS s2, CAST(1e10 AS STRING) || '!' AS s3, CAST('true' AS BOOLEAN) AS b0, CAST(' 12 ' AS INT) AS i0, CAST('2024-01-31' AS TIMESTAMP(3)) AS t2,
  CAST(2.5 AS INT) AS i1, CAST(TRUE AS DOUBLE) AS unity
FROM nums WHERE id < 2;
