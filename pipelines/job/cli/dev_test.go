package cli

import (
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testkit"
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

func TestACheckpointOfAnEarlierDevIsRefusedEvenIfItsOffsetsFit(t *testing.T) {
	isolate(t, "")
	dev, port := startDev(t, "--port", "0")
	file := copyJob(t, "")
	feed(t, `{"n":1}`, "produce", "-t", "orders").want(0)
	start(t, "run", file).await(`{"n":1}`).interrupt().want(0)
	feed(t, `{"n":2}`, "produce", "-t", "orders").want(0)
	running := start(t, "run", file).await(`{"n":2}`)

	dev.interrupt().want(0)
	startDev(t, "--port", port)
	running.await("stop the job and delete its checkpoint store (file state/copy.db)").interrupt().want(0)
	feed(t, "{\"n\":3}\n{\"n\":4}\n{\"n\":5}", "produce", "-t", "orders").want(0)
	start(t, "run", file).want(exitFailure, "an earlier `sluice dev`", "delete its checkpoint store (file state/copy.db)")

	testkit.Must(t, os.Remove("state/copy.db"))
	start(t, "run", file).await(`{"n":5}`).interrupt().wantLines(`{"n":3}`, `{"n":4}`, `{"n":5}`)
}
