# Keeps each province's revenue in MySQL, over orders that are later changed, moved or refunded. The target is in revenue.sql.
name: revenue
source:
  pull:
    nameservers: ["${NAMESRV:-127.0.0.1:9876}"]
    topic: ${TOPIC:-order-updates}
    group: ${GROUP:-revenue}
    key: id # each message is a whole order
    version: rev # one order's messages may be on any queues
    columns: {id: bigint, rev: bigint, province: string, buyer: bigint, amount: decimal, status: string}
steps:
  - filter: status == "paid"
  - aggregate:
      name: by-province
      key: province
      fields: {revenue: sum(amount), orders: count(), buyers: count_distinct(buyer), largest: max(amount)}
sink:
  mysql: {url: "${MYSQL_URL:-mysql://root@127.0.0.1:3306/board}", table: revenue}
checkpoint:
  store: ${STORE:-state/revenue.db}
