CREATE TABLE revenue (
  province VARCHAR(40) PRIMARY KEY,
  revenue  DECIMAL(18, 2),
  orders   BIGINT,
  buyers   BIGINT,
  largest  DECIMAL(18, 2)
) CHARACTER SET utf8mb4;
