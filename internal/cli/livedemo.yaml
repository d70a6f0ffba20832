name: orders
source:
  pull:
    nameservers: ${NAMESRV}
    topic: orders
    group: live-demo
    event_time: {field: ts, max_delay: 1s}
steps:
  - filter: status == "paid"
delivery: at_least_once
bad_records: {action: skip}
late_records: {action: drop}
checkpoint:
  store: ${STORE}
sink:
  - name: totals
    steps:
      - aggregate:
          name: revenue
          key: city
          window: {tumbling: 2s}
          fields:
            cents: sum(cents)
    stdout: {}
  - name: large orders
    when: cents >= 50000
    rocketmq:
      nameservers: ${NAMESRV}
      topic: large-orders
