-- Decimals that have no common type are compared exactly.
CREATE TABLE nums (id INT,a INT,b INT,x BIGINT,d DOUBLE,e DOUBLE,p BOOLEAN,q BOOLEAN,s STRING) WITH ('connector'='filesystem','path'='../core/nums.csv','format'='csv','csv.null-literal'='');

SELECT CAST(0.4 AS DECIMAL(38,18)) > CAST(a-a AS DECIMAL(38,0)) c, id FROM nums;
