CREATE TABLE wide (
  item_id  BIGINT PRIMARY KEY,
  order_id BIGINT,
  status   VARCHAR(20),
  buyer    VARCHAR(80),
  price    DECIMAL(18, 2)
) CHARACTER SET utf8mb4;
