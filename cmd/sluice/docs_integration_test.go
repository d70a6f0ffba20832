//go:build integration

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const shownOrders = 100_000

// commandsOf gives the arguments of each line.
func commandsOf(script string) (commands [][]string) {
	for line := range strings.Lines(script) {
		command, _, _ := strings.Cut(line, "#")
		commands = append(commands, strings.Fields(command)[1:])
	}
	return commands
}

var (
	spaces  = regexp.MustCompile(` +`)
	figures = regexp.MustCompile(`\d[\d,]*`)
)

// wantAsShown runs a console block's command, and checks its exit code and all that it prints but for figures and alignment.
func (s *site) wantAsShown(block string, code int) {
	s.t.Helper()
	command, shown, _ := strings.Cut(strings.TrimPrefix(block, "$ "), "\n")
	got := s.shell(fmt.Sprintf("set +e; %s 2>&1; test $? = %d", command, code))
	plain := func(text string) string { return spaces.ReplaceAllString(figures.ReplaceAllString(text, "0"), " ") }
	if plain(got) != plain(shown) {
		s.t.Errorf("%s prints\n%s\nbut the manual shows\n%s", command, got, shown)
	}
}

func TestTheManualsCommandsRunOnRocketMQ(t *testing.T) {
	t.Parallel()
	// The cluster is its own, since the manual changes a broker's settings.
	cluster := lab.StartFor(t, lab.Options{Proxy: lab.ClusterProxy})
	client := cluster.Client(t)
	testkit.Must(t, cluster.CreateTopic(t.Context(), "orders", 1))
	testkit.Must(t, orders.Send(t.Context(), client, "orders", shownOrders))
	testkit.Must(t, client.AwaitIndex(t.Context(), rocketmq.Queue{Topic: "orders", Broker: "broker-a"}))
	totals := totalsFile(t)
	asGroup := func(t *testing.T, group string) *site {
		s := withSluiceOnThePath(t, "NAMESRV="+cluster.NameServer, "GROUP="+group)
		testkit.Must(t, os.Symlink(totals, filepath.Join(s.folder, "totals.yaml")))
		testkit.Must(t, os.Symlink(totals, filepath.Join(s.folder, "job.yaml")))
		return s
	}

	t.Run("tutorial", func(t *testing.T) {
		followTutorial(t, withSluiceOnThePath(t, "NAMESRV="+cluster.NameServer), redislab.Start(t).Addr())
	})
	t.Run("doctor", func(t *testing.T) {
		asGroup(t, "totals").wantAsShown(testkit.Snippets(t, "docs/doctor.md", "console")[0], exitFailure)
	})
	t.Run("query", func(t *testing.T) {
		want := orders.Expected(shownOrders)
		got := asGroup(t, "").shell(`sluice query --json "SELECT COUNT(*) AS n, SUM(cents) AS cents FROM orders WHERE status = 'paid'"`)
		_, hasOffset, err := client.GroupOffset(t.Context(), "TOOLS_CONSUMER", rocketmq.Queue{Topic: "orders", Broker: "broker-a"})
		if got != fmt.Sprintf(`{"n":%d,"cents":%d}`+"\n", want.Orders, want.Cents) || hasOffset || err != nil {
			t.Errorf("got %s, %v and an offset: %v; want %v", got, err, hasOffset, want)
		}
	})
	t.Run("monitoring", func(t *testing.T) {
		c := startCollector(t, "http/protobuf")
		listening, exporting, _ := strings.Cut(testkit.Snippets(t, "docs/monitoring.md", "sh")[0], "\n")
		if log := asGroup(t, "listening").shell(listening + " 2>&1"); !pageURL.MatchString(log) {
			t.Errorf("the log names no page:\n%s", log)
		}
		asGroup(t, "exporting").shell(strings.ReplaceAll(exporting, "http://localhost:4318", c.url))
		if len(c.spansNamed("checkpoint")) == 0 {
			t.Error("the collector got no checkpoint")
		}
	})
	t.Run("reset and savepoint", func(t *testing.T) {
		s, store := asGroup(t, "operated"), redislab.Start(t)
		// With no end, the job leaves its last window open, so the totals are whole only if the savepoint brings that along.
		s.shell("rm job.yaml; grep -v 'stop: latest' totals.yaml > job.yaml")
		job := s.start("run", "job.yaml")
		testkit.Await(t, "all is read", func() bool { return progress(t, client, "operated", "orders") == shownOrders })
		testkit.Must(t, job.Signal(os.Interrupt))
		job.wantExit(t, 0)
		if got, _ := orders.Found(filepath.Join(s.folder, "out")); got.Rows >= orders.Expected(shownOrders).Rows {
			t.Fatal("no window is open")
		}
		s.wantAsShown(testkit.Snippets(t, "docs/operations.md", "console")[0], 0)
		s.shell(strings.ReplaceAll(testkit.Snippets(t, "docs/operations.md", "sh")[0], "localhost:6379", store.Addr()))
		got, err := orders.Found(filepath.Join(s.folder, "out"))
		if keys := store.Client().DBSize(t.Context()).Val(); err != nil || got != orders.Expected(shownOrders) || keys == 0 {
			t.Errorf("got %v, %v and %d keys in Redis", got, err, keys)
		}
	})
	t.Run("redrive", func(t *testing.T) {
		s := withSluiceOnThePath(t, "NAMESRV="+cluster.NameServer)
		testkit.Must(t, cluster.CreateTopic(t.Context(), "notes", 1))
		s.shell(`printf '{"n":"1"}\n{"n":"2"}\n' | sluice produce --topic notes; cat > job.yaml <<'YAML'
name: notes
source: {pull: {nameservers: "${NAMESRV}", topic: notes, group: notes}}
steps: [set: {n: n + 1}]
bad_records: {dead_letters: {file: {path: dead, roll_after: 1ms}}}
sink: {file: {path: out}}
YAML`)
		job := s.start("run", "job.yaml")
		testkit.Await(t, "there is a letter", func() bool {
			letters, _ := orders.Published(filepath.Join(s.folder, "dead"))
			return len(letters) == 2
		})
		testkit.Must(t, job.Signal(os.Interrupt))
		job.wantExit(t, 0)
		s.shell("sed -i 's/n + 1/int(n) + 1/' job.yaml")
		s.wantAsShown(testkit.Snippets(t, "docs/operations.md", "console")[1], 0)
		if rows, err := orders.Published(filepath.Join(s.folder, "out")); err != nil || len(rows) != 2 {
			t.Errorf("got %s and %v, want both messages", rows, err)
		}
	})
	t.Run("broker settings", func(t *testing.T) {
		for _, args := range commandsOf(strings.ReplaceAll(testkit.Snippets(t, "docs/benchmarks.md", "sh")[1], "CLUSTER", lab.ClusterName)) {
			_, err := cluster.MQAdmin(t.Context(), args...)
			testkit.Must(t, err)
		}
		if report := asGroup(t, "totals").shell("sluice doctor totals.yaml"); !strings.Contains(report, "up to 1024 messages or 4096 KiB") {
			t.Errorf("the limits did not rise:\n%s", report)
		}
	})
	t.Run("bench", func(t *testing.T) {
		addresses := strings.NewReplacer("localhost:9876", cluster.NameServer, "localhost:8081", cluster.ProxyGRPC)
		script := testkit.Snippets(t, "docs/bench.md", "sh")[0]
		if testing.Short() {
			script = strings.NewReplacer("9876\n", "9876 --count 20000\n", "--count 100000", "--count 2000").Replace(script)
		}
		out := withSluiceOnThePath(t).shell(addresses.Replace(script))
		for _, part := range []string{"pull", "simple", "push", `"orders"`} {
			if !strings.Contains(out, part) {
				t.Errorf("the output lacks %s:\n%s", part, out)
			}
		}
	})
}
