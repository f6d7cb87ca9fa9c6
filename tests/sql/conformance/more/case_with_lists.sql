-- WHEN takes a list of values.
CREATE TABLE nums (id INT,a INT,b INT,x BIGINT,d DOUBLE,e DOUBLE,p BOOLEAN,q BOOLEAN,s STRING) WITH ('connector'='filesystem','path'='../core/nums.csv','format'='csv','csv.null-literal'='');

SELECT id, CASE a WHEN 1,2 THEN 'x' WHEN 3 THEN 'y' END c1 FROM nums;
