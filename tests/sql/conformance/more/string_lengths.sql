-- A cast to CHAR pads and cuts, one to VARCHAR only cuts, and CASE pads nothing.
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

SELECT id, CAST(s AS CHAR(4)) || '|' AS fixed, CAST(s AS VARCHAR(3)) AS cut, CHAR_LENGTH(s) AS n, CONCAT(s, '-', s) AS twice,
  CASE WHEN p THEN 'a' ELSE 'abc' END || '|' AS chosen, s LIKE s AS itself, s LIKE '%' AS anything, s < 'b' AS early, s BETWEEN 'a' AND 'b' AS mid
FROM nums;
