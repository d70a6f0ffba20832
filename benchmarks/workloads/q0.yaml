# Nexmark's q0 on a file of nested events. Sql.java in the JVM peers has the same in Flink SQL.
name: q0
source:
  file:
    path: ${EVENTS:-events.jsonl}
steps:
  - filter: event_type == 2
  - map:
      auction: bid.auction
      bidder: bid.bidder
      price: bid.price
      dateTime: bid.dateTime
      extra: bid.extra
sink:
  file:
    path: ${OUT:-out}
    format: jsonl
checkpoint:
  store: ${STORE:-state/q0.db}
  interval: 1s
