-- An outer versioned join pads where ON refuses the row.
CREATE TABLE ads (ts TIMESTAMP(3),user_id BIGINT,page_id BIGINT,ad_id BIGINT,ad_type STRING,event_type STRING,ip STRING, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) WITH ('connector'='filesystem','path'='../paper/ad_events.csv','format'='csv','csv.null-literal'='');

CREATE TABLE camp (ad_id BIGINT,campaign_id BIGINT,ts TIMESTAMP(3),PRIMARY KEY(ad_id) NOT ENFORCED, WATERMARK FOR ts AS ts - INTERVAL '0' SECOND) WITH ('connector'='filesystem','path'='../paper/campaigns.csv','format'='csv','csv.null-literal'='');

SELECT e.ts, e.ad_id, c.campaign_id FROM ads e LEFT JOIN camp FOR SYSTEM_TIME AS OF e.ts c ON e.ad_id=c.ad_id AND e.event_type='view';
