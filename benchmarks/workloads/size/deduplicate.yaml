name: deduplicate
source:
  file:
    path: ${IN}/orders.jsonl
    event_time: {field: ts, max_delay: 5s}
steps:
  - deduplicate: {name: seen, key: id, within: 168h}
  - map: {n: n}
sink:
  file: {path: "${OUT}", format: jsonl}
checkpoint:
  store: ${STORE}
