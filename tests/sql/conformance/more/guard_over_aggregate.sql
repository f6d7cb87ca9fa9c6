-- A CASE guards an expression over aggregates.
CREATE TABLE r (ts TIMESTAMP(3),sensor STRING,site STRING,zone_id INT,v INT,big BIGINT,heat DOUBLE,ok BOOLEAN, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH ('connector'='filesystem','path'='../core/readings.csv','format'='csv','csv.null-literal'='');

SELECT window_start, window_end, CASE WHEN n>0 THEN m END c FROM (SELECT window_start, window_end, COUNT(v) n, COALESCE(SUM(v),0)/COUNT(v) m FROM TABLE(TUMBLE(TABLE r, DESCRIPTOR(ts), INTERVAL '1' SECOND)) GROUP BY window_start, window_end);
