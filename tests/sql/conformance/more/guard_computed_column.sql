-- A CASE guards a computed column.
CREATE TABLE j (id INT,a INT,b INT,x BIGINT,d DOUBLE,e DOUBLE,p BOOLEAN,q BOOLEAN,s STRING, z AS a/b) WITH ('connector'='filesystem','path'='../core/nums.csv','format'='csv','csv.null-literal'='');

SELECT id, CASE WHEN b<>0 THEN z END c FROM j;
