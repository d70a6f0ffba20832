# Mirrors the table shop.products into MySQL and a Redis cache, from Canal's flat messages. The target is in products.sql.
# Let Canal send the whole table to one queue: if it spreads rows by key, a change of key may overtake earlier changes.
name: canal
source:
  pull:
    nameservers: ["${NAMESRV:-127.0.0.1:9876}"]
    topic: ${TOPIC:-binlog}
    group: ${GROUP:-canal}
steps:
  - filter: database == "shop" and table == "products"
  - flat_map: {items: data, as: row, index: i} # a message holds several rows; DDL has none, so a TRUNCATE is not mirrored
  - map:
      op: type # INSERT, UPDATE or DELETE
      row: row
      old_id: old[i].id ?? row.id # old has the earlier values of the columns that an UPDATE changed
  - flat_map: # a row whose key has changed must also vanish under its old one
      items: 'old_id == row.id ? [{op: op, row: row}] : [{op: "DELETE", row: {id: old_id}}, {op: op, row: row}]'
sink:
  - name: table
    mysql:
      url: ${MYSQL_URL:-mysql://root@127.0.0.1:3306/mirror}
      table: products
      key: id
      op: op
      columns: {id: row.id, name: row.name, price: row.price, stock: row.stock} # all are text, which each column's type reads
  - name: cache
    redis:
      url: ${REDIS_URL:-redis://127.0.0.1:6379/0}
      writes:
        - set:
            when: op != "DELETE"
            key: '"product:" + row.id'
            value: '{name: row.name, cents: scaled(row.price, 2), stock: int(row.stock)}'
        - delete:
            when: op == "DELETE"
            key: '"product:" + row.id'
checkpoint:
  store: ${STORE:-state/canal.db}
