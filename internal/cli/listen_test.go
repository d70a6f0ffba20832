package cli

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestRunListensUntilItEnds(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	file := copyJob(t, "")
	run := start(t, "run", file, "--listen", "127.0.0.1:0").await("url=")
	address := regexp.MustCompile(`url=http://(.*)/`).FindStringSubmatch(run.stderr.String())[1]
	isReady := func() bool {
		reply, err := http.Get("http://" + address + "/readyz")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	}
	testkit.Await(t, "the job is ready", isReady)

	start(t, "run", file, "--listen", address).want(exitFailure, address, "a free port")
	start(t, "run", file, "--listen", "9464").want(exitUsage, "such as 127.0.0.1:9464")
	start(t, "demo", "--listen", "127.0.0.1:99999").want(exitUsage, "such as 127.0.0.1:9464")
	run.interrupt().want(0)
	start(t, "run", file, "--listen", address).await("url=").interrupt().want(0)
}

func TestABinaryWithoutExportersSaysSo(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	file := copyJob(t, "stop: latest")
	t.Setenv("OTEL_TRACES_EXPORTER", "otlp")
	start(t, "run", file).want(0, "has no exporters", "cli/otlp")
	t.Setenv("OTEL_TRACES_EXPORTER", "zipkin")
	start(t, "run", file).want(exitUsage, "OTEL_TRACES_EXPORTER")
}
