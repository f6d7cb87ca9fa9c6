CREATE TABLE flights (
  time_hour TIMESTAMP(3),
  origin STRING,
  dep_delay INT,
  WATERMARK FOR time_hour AS time_hour - INTERVAL '18' HOUR
) WITH ('format' = 'csv', 'csv.null-literal' = 'NA', 'durability' = 'none');
