CREATE TABLE revenue (
  province VARCHAR(40) COLLATE utf8mb4_bin PRIMARY KEY,
  revenue  DECIMAL(18, 2),
  orders   BIGINT,
  buyers   BIGINT,
  largest  DECIMAL(18, 2)
) CHARACTER SET utf8mb4;
