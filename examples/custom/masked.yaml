# Needs the binary in this folder, which has the step mask.
name: masked
source:
  pull:
    nameservers: ${NAMESRV:-127.0.0.1:9876}
    topic: orders
    group: masked
steps:
  - filter: status == "paid"
  - mask: {keep: 2}
sink:
  stdout: {}
