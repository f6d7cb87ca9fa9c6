-- A CASE guards an expression that a subquery defines.
CREATE TABLE nums (id INT,a INT,b INT,x BIGINT,d DOUBLE,e DOUBLE,p BOOLEAN,q BOOLEAN,s STRING) WITH ('connector'='filesystem','path'='../core/nums.csv','format'='csv','csv.null-literal'='');

SELECT id, CASE WHEN b<>0 THEN z END c FROM (SELECT id, a/b z, b FROM nums);
