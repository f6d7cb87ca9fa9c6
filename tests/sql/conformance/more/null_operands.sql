-- NULL in lists, branches and operands.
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

SELECT id, a IN (2, 3, NULL) AS with_null, a NOT IN (2, NULL) AS never, d IN (0.5, 3.5) AS d_in, x IN (9007199254740993, 1) AS x_in, IF(p, a, b) AS picked, IFNULL(s, 'none') AS or_none,
  NULLIF(s, 'beta') AS not_beta, p IS UNKNOWN AS unknown_p, p IS NOT TRUE AS not_true, q IS FALSE AS is_false, CASE s WHEN 'beta' THEN 1 WHEN 'abc' THEN 2 ELSE NULL END AS coded,
  a BETWEEN SYMMETRIC 5 AND -5 AS sym, p > q AS ordered, -d AS minus_d, ABS(a) AS abs_a, ABS(d) AS abs_d, ROUND(d, 1) AS r1, ROUND(d) AS r0, ROUND(a * 1.25, 1) AS rd
FROM nums;
