# main.go as a job file: joins each order with the payments made for it within 15 minutes. An output row:
# {"order":"prompt","cents":1200,"paid":true,"payment":"p1"}
name: payments
source:
  pull:
    nameservers: &cluster ["${NAMESRV:-127.0.0.1:9876}"]
    topic: ${TOPIC:-orders}
    group: &group ${GROUP:-payments-job}
    event_time: {field: at, max_delay: 1m}
steps:
  - join:
      name: payment # also the field that holds the match
      source:
        pull:
          nameservers: *cluster
          topic: ${PAYMENTS_TOPIC:-payments}
          group: *group
          event_time: {field: at, max_delay: 1m}
      key: id
      other_key: order
      within: {after: 15m}
      keep_unmatched: true # an unpaid order gets its row once both topics are past its 15 minutes
  - map: {order: id, cents: cents, paid: payment != null, payment: payment.id}
sink:
  file:
    path: ${OUT:-out}
    roll_after: 1s
late_records: {action: fail} # a payment for an order that was already reported unpaid stops the job
checkpoint:
  store: ${STORE:-state/payments-job.db} # not the Go program's, whose state has another form
