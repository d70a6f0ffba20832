name: join
source:
  file:
    path: ${IN}/orders.jsonl
    event_time: {field: ts, max_delay: 5s}
steps:
  - join:
      name: detail
      source:
        file:
          path: ${IN}/details.jsonl
          event_time: {field: ts, max_delay: 5s}
      key: id
      latest: {}
  - map: {n: detail.n}
sink:
  file: {path: "${OUT}", format: jsonl}
checkpoint:
  store: ${STORE}
