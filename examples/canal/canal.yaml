# Mirrors the table shop.products into MySQL and a Redis cache, from Canal's flat messages. The target is in products.sql.
name: canal
source:
  pull:
    nameservers: ["${NAMESRV:-127.0.0.1:9876}"]
    topic: ${TOPIC:-binlog}
    group: ${GROUP:-canal}
    format: canal
    table: shop.products
    key: id
    columns: {id: bigint, name: string, price: decimal, stock: bigint}
sink:
  - name: table
    mysql: {url: "${MYSQL_URL:-mysql://root@127.0.0.1:3306/mirror}", table: products}
  - name: cache
    redis:
      url: ${REDIS_URL:-redis://127.0.0.1:6379/0}
      writes:
        - set: {key: '"product:" + string(id)', value: '{name: name, cents: scaled(price, 2), stock: stock}'}
checkpoint:
  store: ${STORE:-state/canal.db}
