-- Literals with a point are DECIMAL, and keep their scales through arithmetic.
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

SELECT id, a * 1.5 AS m, a / 2.0 AS q, a + 0.25 AS s, x / 0.3 AS xq, 1.0 / 3 AS third, a % 2.5 AS r, d * 0.5 AS h, -0.05 * b AS neg, 10 / 4.00 AS c, a > 2.5 AS g,
  CASE WHEN p THEN 1.5 ELSE a END AS chosen, COALESCE(b, 0.125) AS co, MOD(x, 7) / 3.0 AS modq, a / 0.05 AS tiny
FROM nums;
