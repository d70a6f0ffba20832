# The job behind the stored files beside it, in which numbers with fractions are floats. No file here may change.
name: stored
source:
  pull: {nameservers: "${NAMESRV}", topic: orders, group: stored, event_time: {field: ts, max_delay: 1s}}
sink:
  - name: unique
    steps: {deduplicate: {name: seen, key: [shop, cents], within: 1h}}
    stdout: {}
  - name: totals
    steps:
      - aggregate:
          name: sliding
          key: shop
          window: {sliding: 20s, every: 10s}
          fields:
            sum: sum(price)
            avg: avg(price)
            min: min(price)
            max: max(price)
            first: first(price)
            distinct: count_distinct(price)
            approximate: approx_count_distinct(price)
    stdout: {}
  - name: so far
    steps: {aggregate: {name: running, fields: {so_far: sum(price)}}}
    stdout: {}
  - name: largest
    steps: [{set: {double: price * 2}}, {top: {name: top, size: 5, by: price - ts % 100000 / 1e6, window: {tumbling: 1m}}}]
    stdout: {}
  - name: paid
    steps:
      - map: {id: id, price: price, half: price / 2}
      - join:
          name: payment
          source:
            pull: {nameservers: "${NAMESRV}", topic: payments, group: stored, event_time: {field: ts, max_delay: 1s}}
          key: id
          within: {before: 1m, after: 1m}
    stdout: {}
shuffle: ${SHUFFLE:-memory}
checkpoint: {store: job.db, interval: 50ms}
