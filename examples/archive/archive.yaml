# Archives a topic to S3 as gzipped JSON Lines, each message in a folder for the hour of its ts:
# orders/date=2025-03-01/hour=12/part-....jsonl.gz
name: archive
source:
  pull:
    nameservers: ["${NAMESRV:-127.0.0.1:9876}"]
    topic: ${TOPIC:-orders}
    group: ${GROUP:-archive}
sink:
  s3: # the account comes from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    endpoint: ${S3_ENDPOINT:-http://127.0.0.1:9000} # leave out for Amazon S3
    bucket: ${BUCKET:-archive}
    prefix: orders
    compression: gzip
    folders: {time: ts, layout: date=2006-01-02/hour=15} # in UTC; a straggler gets a new file in its own hour
    roll_after: 10m # files appear this often, and at a clean stop
checkpoint:
  store: ${STORE:-state/archive.db}
  interval: ${INTERVAL:-1m} # each checkpoint with new messages costs a request
