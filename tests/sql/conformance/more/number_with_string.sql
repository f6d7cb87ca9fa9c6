-- A string literal stands for the number that it is compared with.
CREATE TABLE nums (id INT,a INT,b INT,x BIGINT,d DOUBLE,e DOUBLE,p BOOLEAN,q BOOLEAN,s STRING) WITH ('connector'='filesystem','path'='../core/nums.csv','format'='csv','csv.null-literal'='');

SELECT id, a>'3' c1 FROM nums;
