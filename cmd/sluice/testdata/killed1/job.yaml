# The job that format 1's release was running when it was killed. No file here may change.
name: killed
source:
  pull: {nameservers: "${NAMESRV}", topic: orders, group: killed, event_time: {field: ts, max_delay: 1s}}
steps:
  - deduplicate: {name: seen, key: id, within: 1h}
sink:
  - name: ten minutes
    steps: {aggregate: {name: tumbling, key: shop, window: {tumbling: 10m, zone: America/New_York}, fields: {cents: sum(cents)}}}
    file: {path: out/tumbling, roll_after: 50ms}
  - name: last hour
    steps: {aggregate: {name: sliding, window: {sliding: 1h, every: 20m, zone: Europe/Berlin}, fields: {orders: count()}}}
    file: {path: out/sliding, roll_after: 50ms}
  - name: visits
    steps: {aggregate: {name: sessions, key: shop, window: {session: 4m}, fields: {visits: count()}}}
    file: {path: out/sessions, roll_after: 50ms}
  - name: paid
    steps:
      - join:
          name: payment
          source:
            pull: {nameservers: "${NAMESRV}", topic: payments, group: killed, event_time: {field: ts, max_delay: 1s}}
          key: id
          within: {after: 15m}
          keep_unmatched: true
      - map: {id: id, paid: payment != null}
    file: {path: out/paid, roll_after: 50ms}
shuffle: ${SHUFFLE}
checkpoint: {store: "${STORE}", interval: 50ms, lease: 1s}
