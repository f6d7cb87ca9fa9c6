-- Days start at midnight in New York, which is 05:00 UTC.
SELECT CAST(window_start AS DATE) AS `day`, origin,
  COUNT(*) AS flights,
  COUNT(*) - COUNT(dep_delay) AS cancelled,
  ROUND(AVG(CAST(dep_delay AS DOUBLE)), 1) AS mean_delay,
  MAX(dep_delay) AS worst_delay
FROM TABLE(TUMBLE(TABLE flights, DESCRIPTOR(time_hour), INTERVAL '1' DAY, INTERVAL '5' HOUR))
GROUP BY window_start, window_end, origin;
