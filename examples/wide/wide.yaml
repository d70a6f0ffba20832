# Keeps one row for each order item in MySQL, as any of three tables changes. Canal sends all three to one topic.
# The target is in wide.sql.
name: wide
source:
  pull:
    <<: &binlog
      nameservers: ["${NAMESRV:-127.0.0.1:9876}"]
      topic: ${TOPIC:-binlog}
      group: ${GROUP:-wide}
      format: canal
      key: id
    table: shop.items
steps:
  - join:
      name: order
      source:
        pull: {<<: *binlog, table: shop.orders}
      key: order_id
      other_key: id
  - join:
      name: user
      source:
        pull: {<<: *binlog, table: shop.users}
      key: order.user_id
      other_key: id
      keep_unmatched: true
  - map: {item_id: id, order_id: order_id, status: order.status, buyer: user.name, price: price}
sink:
  mysql: {url: "${MYSQL_URL:-mysql://root@127.0.0.1:3306/board}", table: wide}
checkpoint:
  store: ${STORE:-state/wide.db}
