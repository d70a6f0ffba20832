//go:build integration

package cli

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/bench"
	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestBenchOnRocketMQ(t *testing.T) {
	cluster := lab.StartFor(t, lab.Options{Proxy: lab.LocalProxy, Settings: []string{"flushDiskType=SYNC_FLUSH", "maxTransferCountOnMessageInMemory=48"}})
	isolate(t, cluster.NameServer)
	args := []string{"bench", "--count", "1000", "--queues", "2", "--rate", "100", "--endpoint", cluster.ProxyGRPC, "--json"}

	run := start(t, append(args, "--consumers", "pull,simple,push", "--duration", "1s")...)
	result := decodeLines[bench.Result](run.want(0, "capped by maxTransferCountOnMessageInMemory=48", `"setting":"flushDiskType"`))[0]
	t.Log(run.stdout.String())
	var steps []string
	for _, step := range result.Steps {
		steps = append(steps, step.Title()+" "+grouped(step.Messages))
	}
	const want = "send 1,000; pull drain 1,000; simple drain 1,000; push drain 1,000; pull latency 100; simple latency 100; push latency 100"
	if got := strings.Join(steps, "; "); got != want || result.Embedded {
		t.Errorf("got %s, and embedded is %t", got, result.Embedded)
	}
	wantNoTraceOfBench(t, cluster)

	run = start(t, append(args, "--consumers", "simple", "--duration", "1h")...).await("simple latency: 0 of")
	if len(tracesOfBench(t, cluster)) == 0 {
		t.Error("the servers show nothing of a benchmark that is running")
	}
	run.interrupt().want(exitFailure, "interrupted")
	wantNoTraceOfBench(t, cluster)
}

func wantNoTraceOfBench(t *testing.T, cluster *lab.Cluster) {
	t.Helper()
	if left := tracesOfBench(t, cluster); len(left) > 0 {
		t.Errorf("the servers still have %q", left)
	}
}

// tracesOfBench reads whole lists, since asking a broker about one group creates it.
func tracesOfBench(t *testing.T, cluster *lab.Cluster) (names []string) {
	const allTopics, allGroups, allRoutedTopics = 21, 201, 206
	broker := cluster.Brokers()[0].Addr
	for code, address := range map[int]string{allTopics: broker, allGroups: broker, allRoutedTopics: cluster.NameServer} {
		conn, err := remoting.Dial(t.Context(), address, remoting.Options{})
		testkit.Must(t, err)
		reply, err := conn.Call(t.Context(), &remoting.Command{Code: code}, 10*time.Second)
		conn.Close()
		testkit.Must(t, err)
		if reply.Code != remoting.Success || len(reply.Body) == 0 {
			t.Fatalf("request %d: got code %d: %s", code, reply.Code, reply.Remark)
		}
		names = append(names, regexp.MustCompile(`[^"]*sluice-bench[^"]*`).FindAllString(string(reply.Body), -1)...)
	}
	return names
}
