# Sends each order to a topic chosen by its tag, exactly once. Body, tag, keys and user properties are kept.
name: routing
source:
  pull:
    nameservers: &cluster ["${NAMESRV:-127.0.0.1:9876}"]
    topic: ${TOPIC:-orders}
    group: ${GROUP:-routing}
sink: # the topics must exist
  - name: shipping
    when: $meta.tag == "paid"
    rocketmq: {nameservers: *cluster, topic: orders-shipping}
  - name: refunds
    when: $meta.tag in ["refunded", "cancelled"]
    rocketmq: {nameservers: *cluster, topic: orders-refunds}
  - name: other
    otherwise: true # without this sink, the rest would be dropped
    rocketmq: {nameservers: *cluster, topic: orders-other}
bad_records: # a message that is not JSON goes here with the reason, and the job goes on
  dead_letters:
    rocketmq: {nameservers: *cluster, topic: orders-dead}
checkpoint:
  store: ${STORE:-state/routing.db}
