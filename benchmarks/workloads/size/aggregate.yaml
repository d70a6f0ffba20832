name: aggregate
source:
  file:
    path: ${IN}/orders.jsonl
    event_time: {field: ts, max_delay: 5s}
steps:
  - aggregate:
      name: totals
      key: id
      window: {tumbling: 24h}
      fields: {orders: count(), total: sum(n)}
  - map: {n: total, orders: orders}
sink:
  file: {path: "${OUT}", format: jsonl}
checkpoint:
  store: ${STORE}
