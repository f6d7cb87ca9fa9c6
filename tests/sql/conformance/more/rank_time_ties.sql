-- With more than one place, ties in time go by input order even when descending.
CREATE TABLE laggy (ts TIMESTAMP(3),k STRING,v INT, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) WITH ('connector'='filesystem','path'='../core/laggy.csv','format'='csv','csv.null-literal'='');

SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ts DESC) rn FROM TABLE(TUMBLE(TABLE laggy, DESCRIPTOR(ts), INTERVAL '10' SECOND))) WHERE rn<=2;
