package cli

import (
	"regexp"
	"testing"
)

func TestDevServesAJobThatStartsBeforeItsTopic(t *testing.T) {
	isolate(t, "")
	dev, port := startDev(t, "--port", "0")
	run := start(t, "run", endlessTotals(t)).await("taking new tasks")
	for range 2 {
		start(t, "produce", "--topic", "orders", "--sample", "1000").want(0)
	}
	run.await("window_start").interrupt().want(0, "late=0")

	start(t, "dev", "--port", port).want(exitFailure, "port "+port+" is in use", "--port")
	dev.interrupt().want(0, "keeps nothing", "export NAMESRV=127.0.0.1:"+port, "sluice produce --topic orders --sample")
}

func TestDevServesPushAndSimpleJobs(t *testing.T) {
	isolate(t, "")
	dev, _ := startDev(t, "--port", "0")
	endpoint := regexp.MustCompile(`export ENDPOINT=(\S+:(\d+))`).FindStringSubmatch(dev.stdout.String())
	start(t, "dev", "--port", "0", "--proxy-port", endpoint[2]).want(exitFailure, "--proxy-port")
	t.Setenv("ENDPOINT", endpoint[1])
	forward := start(t, "run", writeFile(t, "push.yaml", `name: forward
source: {push: {endpoint: "${ENDPOINT}", topic: orders, group: forward}}
sink: {rocketmq_proxy: {endpoint: "${ENDPOINT}", topic: copies}}`))
	show := start(t, "run", writeFile(t, "simple.yaml", `name: show
source: {simple: {endpoint: "${ENDPOINT}", nameservers: "${NAMESRV}", topic: copies, group: show}}
sink: {stdout: {}}`))
	feed(t, `{"n":1}`, "produce", "-t", "orders").want(0)
	show.await(`{"n":1}`).interrupt().wantLines(`{"n":1}`)
	forward.interrupt().want(0)
}
