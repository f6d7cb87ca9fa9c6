-- Ratios of integer sums have the scales that they have with Flink's narrower sums.
CREATE TABLE r (ts TIMESTAMP(3),sensor STRING,site STRING,zone_id INT,v INT,big BIGINT,heat DOUBLE,ok BOOLEAN, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH ('connector'='filesystem','path'='../core/readings.csv','format'='csv','csv.null-literal'='');

SELECT window_start, window_end, SUM(v)*1.0/COUNT(*) a, 100.0*SUM(CASE WHEN ok THEN 1 ELSE 0 END)/COUNT(*) b, COUNT(*)*1.0/SUM(zone_id) c, SUM(v)/2.0 d, SUM(v)*1.5 e, CAST(SUM(v) AS DECIMAL(10,2))/SUM(zone_id) f, SUM(v)*1.0/SUM(zone_id) g FROM TABLE(TUMBLE(TABLE r, DESCRIPTOR(ts), INTERVAL '5' MINUTE)) GROUP BY window_start, window_end;
