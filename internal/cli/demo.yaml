name: totals
source:
  pull:
    nameservers: ${NAMESRV}
    topic: orders
    group: totals
    stop: latest
    event_time: {field: ts, max_delay: 1s}
steps:
  - filter: status == "paid"
  - aggregate:
      name: revenue
      key: shop
      window: {tumbling: 10s}
      fields:
        cents: sum(cents)
        orders: count()
sink:
  stdout: {}
