-- Nexmark's queries, as both Sluice and Flink read them. Flink refuses q6, so it is left out.

-- views
CREATE VIEW people AS SELECT person.id, person.name, person.city, person.state, `$time` AS ts FROM events WHERE event_type = 0;
CREATE VIEW auctions AS
  SELECT auction.id, auction.itemName, auction.description, auction.initialBid, auction.reserve, auction.expires, auction.seller, auction.category,
    auction.extra, `$time` AS ts
  FROM events WHERE event_type = 1;
CREATE VIEW bids AS SELECT bid.auction, bid.bidder, bid.price, bid.channel, bid.url, bid.extra, `$time` AS ts FROM events WHERE event_type = 2;
CREATE VIEW stamped_bids AS SELECT *, PROCTIME() AS arrived FROM bids;

-- q0
SELECT auction, bidder, price, ts, extra FROM bids

-- q1
SELECT auction, bidder, price * 0.908 AS euros, ts, extra FROM bids

-- q2
SELECT auction, price FROM bids WHERE auction % 123 = 0

-- q3
SELECT p.name, p.city, p.state, a.id FROM people p JOIN auctions a ON a.seller = p.id WHERE p.state IN ('CA', 'ID', 'OR') AND a.category = 10

-- q4
WITH sold AS (
  SELECT a.id, a.category, MAX(b.price) AS price FROM auctions a JOIN bids b ON b.auction = a.id AND b.ts >= a.ts AND b.ts <= a.expires GROUP BY a.id, a.category
)
SELECT category, AVG(price) AS average FROM sold GROUP BY category

-- q5
WITH counted AS (
  SELECT window_start AS opened, window_end AS closed, auction, COUNT(*) AS n
  FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY window_start, window_end, auction
), best AS (SELECT opened, closed, MAX(n) AS n FROM counted GROUP BY opened, closed)
SELECT c.auction, c.n FROM counted c JOIN best b ON b.opened = c.opened AND b.closed = c.closed WHERE c.n >= b.n

-- q7
WITH highest AS (
  SELECT window_end AS closed, MAX(price) AS price FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end
)
SELECT b.auction, b.price, b.bidder, b.ts, b.extra FROM bids b JOIN highest h ON h.price = b.price AND b.ts BETWEEN h.closed - INTERVAL '10' SECOND AND h.closed

-- q8
WITH joined AS (
  SELECT window_start AS opened, window_end AS closed, id, name
  FROM TABLE(TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, id, name
), selling AS (
  SELECT window_start AS opened, window_end AS closed, seller
  FROM TABLE(TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, seller
)
SELECT j.id, j.name, j.opened FROM joined j JOIN selling s ON s.seller = j.id AND s.opened = j.opened AND s.closed = j.closed

-- q9
WITH ranked AS (
  SELECT a.*, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra, ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
  FROM auctions a JOIN bids b ON b.auction = a.id AND b.ts >= a.ts AND b.ts <= a.expires
)
SELECT id, itemName, description, initialBid, reserve, ts, expires, seller, category, extra, bidder, price, bid_ts, bid_extra FROM ranked WHERE place = 1

-- q10
SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dt, DATE_FORMAT(ts, 'HH:mm') AS hm FROM bids

-- q11
SELECT bidder, COUNT(*) AS n, SESSION_START(ts, INTERVAL '10' SECOND) AS opened, SESSION_END(ts, INTERVAL '10' SECOND) AS closed
FROM bids GROUP BY SESSION(ts, INTERVAL '10' SECOND), bidder

-- q12
SELECT bidder, COUNT(*) AS n, window_start, window_end
FROM TABLE(TUMBLE(TABLE stamped_bids, DESCRIPTOR(arrived), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, bidder

-- q13
SELECT b.auction, b.bidder, b.price, b.ts, labels.label FROM stamped_bids b JOIN labels FOR SYSTEM_TIME AS OF b.arrived ON labels.id = b.auction % 10000

-- q14
SELECT auction, bidder, price * 0.908 AS euros, ts, extra, count_char(extra, 'c') AS letters,
  CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'day' WHEN HOUR(ts) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END AS part
FROM bids WHERE price * 0.908 > 100000 AND price * 0.908 < 500000

-- q15
SELECT DATE_FORMAT(ts, 'yyyy-MM-dd') AS dt,
  COUNT(*) AS n, COUNT(*) FILTER (WHERE price < 10000) AS n_low,
  COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 899999) AS n_middle, COUNT(*) FILTER (WHERE price >= 900000) AS n_high,
  COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS bidders_low,
  COUNT(DISTINCT bidder) FILTER (WHERE price BETWEEN 10000 AND 899999) AS bidders_middle, COUNT(DISTINCT bidder) FILTER (WHERE price >= 900000) AS bidders_high,
  COUNT(DISTINCT auction) AS lots, COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS lots_low,
  COUNT(DISTINCT auction) FILTER (WHERE price BETWEEN 10000 AND 899999) AS lots_middle, COUNT(DISTINCT auction) FILTER (WHERE price >= 900000) AS lots_high
FROM bids GROUP BY DATE_FORMAT(ts, 'yyyy-MM-dd')

-- q16
SELECT channel, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dt, MAX(DATE_FORMAT(ts, 'HH:mm')) AS latest,
  COUNT(*) AS n, COUNT(*) FILTER (WHERE price < 10000) AS n_low,
  COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 899999) AS n_middle, COUNT(*) FILTER (WHERE price >= 900000) AS n_high,
  COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS bidders_low,
  COUNT(DISTINCT bidder) FILTER (WHERE price BETWEEN 10000 AND 899999) AS bidders_middle, COUNT(DISTINCT bidder) FILTER (WHERE price >= 900000) AS bidders_high,
  COUNT(DISTINCT auction) AS lots, COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS lots_low,
  COUNT(DISTINCT auction) FILTER (WHERE price BETWEEN 10000 AND 899999) AS lots_middle, COUNT(DISTINCT auction) FILTER (WHERE price >= 900000) AS lots_high
FROM bids GROUP BY channel, DATE_FORMAT(ts, 'yyyy-MM-dd')

-- q17
SELECT auction, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dt,
  COUNT(*) AS n, COUNT(*) FILTER (WHERE price < 10000) AS n_low,
  COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 899999) AS n_middle, COUNT(*) FILTER (WHERE price >= 900000) AS n_high,
  MIN(price) AS lowest, MAX(price) AS highest, AVG(price) AS average, SUM(price) AS total
FROM bids GROUP BY auction, DATE_FORMAT(ts, 'yyyy-MM-dd')

-- q18
WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY ts DESC) AS place FROM bids)
SELECT auction, bidder, price, channel, url, ts, extra FROM ranked WHERE place = 1

-- q19
WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bids)
SELECT * FROM ranked WHERE place <= 10

-- q20
SELECT b.*, a.itemName, a.description, a.initialBid, a.reserve, a.ts AS auction_ts, a.expires, a.seller, a.category, a.extra AS auction_extra
FROM auctions a JOIN bids b ON b.auction = a.id AND a.category = 10

-- q21
WITH numbered AS (
  SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '[?&]channel_id=([^&]*)', 1) END AS channel_id
  FROM bids
)
SELECT * FROM numbered WHERE channel_id IS NOT NULL

-- q22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3) AS first_part, SPLIT_INDEX(url, '/', 4) AS second_part, SPLIT_INDEX(url, '/', 5) AS third_part FROM bids
