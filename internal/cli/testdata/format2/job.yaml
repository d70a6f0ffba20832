# The job behind the stored files beside it. No file here may change.
name: stored
source:
  pull: {nameservers: "${NAMESRV}", topic: orders, group: stored, event_time: {field: ts, max_delay: 1s}}
sink:
  - name: unique
    steps: {deduplicate: {name: seen, key: id, within: 1h}}
    stdout: {}
  - name: totals
    steps:
      - aggregate:
          name: sliding
          key: shop
          window: {sliding: 20s, every: 10s}
          fields:
            count: count()
            sum: sum(cents)
            avg: avg(cents)
            min: min(cents)
            max: max(id)
            first: first(id)
            last: last(id)
            distinct: count_distinct(cents)
            approximate: approx_count_distinct(cents)
            median: quantile(cents, 0.5)
    stdout: {}
  - name: visits
    steps: {aggregate: {name: sessions, key: shop, window: {session: 1m}, fields: {visits: count()}}}
    stdout: {}
  - name: fours
    steps: {aggregate: {name: counted, window: {count: 4}, fields: {four: sum(cents)}}}
    stdout: {}
  - name: so far
    steps: {aggregate: {name: running, key: shop, fields: {so_far: sum(cents)}}}
    stdout: {}
  - name: largest
    steps: {top: {name: top, size: 2, by: cents, window: {tumbling: 1m}}}
    stdout: {}
  - name: paid
    steps:
      - join:
          name: payment
          source:
            pull: {nameservers: "${NAMESRV}", topic: payments, group: stored, event_time: {field: ts, max_delay: 1s}}
          key: id
          within: {after: 1m}
          keep_unmatched: true
    stdout: {}
shuffle: ${SHUFFLE:-memory}
checkpoint: {store: job.db, interval: 50ms}
