package cli

import (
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
