package main

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	p := newSite(t).start("demo")
	p.wantExit(t, 0)
	if !p.stdout.Has("The totals are exact") {
		t.Errorf("got %s", &p.stdout)
	}
}

func embedded(t *testing.T, n int) (*rocketmqtest.Cluster, *site) {
	t.Parallel()
	cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
	cluster.CreateTopic("orders", 2)
	testkit.Must(t, orders.Send(t.Context(), testkit.Open(t, rocketmq.NewClient, rocketmq.Config{NameServers: cluster.NameServers()}), "orders", n))
	return cluster, newSite(t, "NAMESRV="+cluster.NameServers()[0])
}

func TestASignalStopsTheJobCleanlyAndASecondProcessIsRefused(t *testing.T) {
	const n = 30_000
	cluster, site := embedded(t, n)
	release := cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		if offset, _ := strconv.Atoi(r.Fields["queueOffset"]); r.Kind == rocketmqtest.Pull && offset >= 8000 {
			fault = rocketmqtest.Drop()
		}
		return fault
	})
	first := site.start("run", totalsFile(t))
	testkit.Await(t, "the job has checkpointed", func() bool {
		offset, _ := cluster.Brokers()[0].GroupOffset("totals", "orders", 0)
		return offset > 0
	})
	site.start("run", totalsFile(t)).wantExit(t, exitFailure, "Redis")
	testkit.Must(t, first.Signal(syscall.SIGTERM))
	first.wantExit(t, 0, "msg=stopped")

	release()
	site.start("run", totalsFile(t)).wantExit(t, 0, "resuming", "msg=finished")
	site.start("run", totalsFile(t)).wantExit(t, 0, "already finished")
	site.wantAnswer(orders.Expected(n))

	other := newSite(t, site.env...)
	other.start("run", totalsFile(t)).wantExit(t, exitFailure, "--fresh")
	other.start("run", "--fresh", totalsFile(t)).wantExit(t, 0)
	other.wantAnswer(orders.Expected(n))
}

func TestMistakesGetAnExitCodeAndOneMessage(t *testing.T) {
	cluster, site := embedded(t, 0)
	site.start("run").wantExit(t, exitUsage, "give a job file")
	site.start("run", "--nope", "x").wantExit(t, exitUsage, "--help")
	site.start("run", "missing.yaml").wantExit(t, exitUsage, "missing.yaml")
	newSite(t, append(site.env, "TOPIC=odrers")...).start("run", totalsFile(t)).wantExit(t, exitFailure, "odrers")
	cluster.StopNameServer(0)
	site.start("run", totalsFile(t)).wantExit(t, exitFailure, "name server", cluster.NameServers()[0])
}
