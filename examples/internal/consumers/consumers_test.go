package consumers

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/daemon"
	"github.com/sluice/sluice/internal/testing/proxies"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

var groups = map[string]string{"pull": "ledger", "push": "mailer", "simple": "billing"}

// A site is the examples' programs and their servers.
type site struct {
	proxies.Servers
	folder string
	sent   int
}

func newSite(t *testing.T, servers proxies.Servers) *site {
	s := &site{Servers: servers, folder: t.TempDir()}
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", s.folder, "../../pull", "../../push", "../../simple").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, group := range groups {
		s.Create(t, "orders", group, lab.Retries{Times: 16, Backoff: time.Second})
	}
	return s
}

// start appends to out, so that it holds what every run of an example has printed.
func (s *site) start(t *testing.T, name string, out *testkit.Log) *daemon.Process {
	command := exec.Command(filepath.Join(s.folder, name))
	command.Dir, command.Env, command.Stdout, command.Stderr = s.folder, []string{"ENDPOINT=" + s.Endpoint, "NAMESRV=" + s.NameServers[0]}, out, out
	process, err := daemon.Launch(command)
	testkit.Must(t, err)
	t.Cleanup(process.Kill)
	return process
}

func (s *site) send(t *testing.T, n int) {
	var orders []string
	for ; len(orders) < n; s.sent++ {
		orders = append(orders, fmt.Sprintf(`{"id":"order-%d","cents":5}`, s.sent))
	}
	s.Send(t, "orders", proxies.Texts("", orders...)...)
}

var orderID = regexp.MustCompile(`order-\d+`)

func distinctOrders(out *testkit.Log) int {
	ids := map[string]bool{}
	for _, id := range orderID.FindAllString(out.String(), -1) {
		ids[id] = true
	}
	return len(ids)
}

func (s *site) awaitAll(t *testing.T, outs map[string]*testkit.Log) {
	t.Helper()
	for name, out := range outs {
		testkit.Await(t, name+" has printed every order", func() bool { return distinctOrders(out) == s.sent })
	}
}

func (s *site) wantRefusedInAPullGroup(t *testing.T) {
	for _, name := range []string{"push", "simple"} {
		client := testkit.Open(t, rocketmq.NewClient, s.Config)
		_, err := client.NewPullConsumer(t.Context(), rocketmq.PullConfig{Group: groups[name], Topics: map[string]rocketmq.Filter{"orders": {}}})
		testkit.Must(t, err)
		var out testkit.Log
		process := s.start(t, name, &out)
		testkit.Await(t, name+" has ended", process.Ended)
		if process.State.Success() || !out.Has("pull consumer") {
			t.Errorf("%s ended with %v:\n%s", name, process.State, &out)
		}
		testkit.Must(t, client.Close())
	}
}

// run takes the examples through a refusal, the trouble, a proxy's restart and a clean stop.
func (s *site) run(t *testing.T, trouble func(outs map[string]*testkit.Log)) {
	s.wantRefusedInAPullGroup(t)
	outs, running := map[string]*testkit.Log{"pull": {}, "push": {}, "simple": {}}, map[string]*daemon.Process{}
	trouble(outs)
	s.send(t, 100)
	for name, out := range outs {
		running[name] = s.start(t, name, out)
	}
	s.awaitAll(t, outs)
	testkit.Must(t, s.RestartProxy())
	s.send(t, 100)
	s.awaitAll(t, outs)
	for name, process := range running {
		testkit.Must(t, process.Signal(syscall.SIGTERM))
		testkit.Await(t, name+" has stopped", process.Ended)
		if !process.State.Success() {
			t.Errorf("%s ended with %v", name, process.State)
		}
	}
}

func TestOnTheEmbeddedBroker(t *testing.T) {
	newSite(t, proxies.Embedded(t, rocketmq.Credentials{})).run(t, func(map[string]*testkit.Log) {})
}
