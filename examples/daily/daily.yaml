# Each shop's revenue for the day in Shanghai, kept up to date in Redis while the day goes on:
# HGETALL revenue:2025-03-01:north gives cents 1700, orders 2, final true
name: daily
source:
  pull:
    nameservers: ["${NAMESRV:-127.0.0.1:9876}"]
    topic: ${TOPIC:-orders}
    group: ${GROUP:-daily}
    event_time: {field: ts, max_delay: 1m} # a day is final once orders from 00:01 of the next have come
steps:
  - filter: status == "paid"
  - aggregate:
      name: revenue
      key: shop
      window: {tumbling: 1d, zone: Asia/Shanghai, early: 2s}
      fields:
        cents: sum(cents)
        orders: count()
  - set:
      day: time(window_start, "Asia/Shanghai").Format("2006-01-02")
sink:
  redis:
    url: ${REDIS_URL:-redis://127.0.0.1:6379/0}
    writes:
      - hash: # an early result is the whole total so far, so it must replace the last, not add to it
          key: '"revenue:" + day + ":" + shop'
          fields: {cents: cents, orders: orders, final: final}
          expire: 35d
late_records: {action: drop} # an order that comes after its day is final is counted as late, and left out
checkpoint:
  store: ${STORE:-state/daily.db}
