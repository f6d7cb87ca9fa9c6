-- An earlier term or branch spares a later one its error.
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

SELECT id, b <> 0 AND a / b > 1 AS conjunction, b = 0 OR a / b > 1 AS disjunction,
  CASE WHEN b = 0 THEN 0 WHEN a / b > 0 THEN a % b ELSE CASE WHEN a <> 0 THEN b / a END END AS nested
FROM (SELECT * FROM nums WHERE a IS NOT NULL AND b IS NOT NULL);
