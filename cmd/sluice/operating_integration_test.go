//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/lab"
	"github.com/sluice/sluice/internal/lab/postgreslab"
	"github.com/sluice/sluice/internal/lab/redislab"
	"github.com/sluice/sluice/internal/orders"
	"github.com/sluice/sluice/internal/testkit"
	"github.com/sluice/sluice/rocketmq"
)

func decoded[T any](s *site, args ...string) (value T) {
	s.t.Helper()
	p := s.start(append(args, "--json")...)
	p.wantExit(s.t, 0)
	testkit.Must(s.t, json.Unmarshal([]byte(p.stdout.String()), &value))
	return value
}

func TestASavepointMovesTotalsFromAFileToThreeWorkersOnRedis(t *testing.T) {
	cluster := clusters.Get(t, lab.Options{})
	client := newClient(t, rocketmq.Config{NameServers: []string{cluster.NameServer}})
	fill(t, cluster, client, "orders", manyOrders)
	s, file := newSite(t, "NAMESRV="+cluster.NameServer, "GROUP=moved"), totalsFile(t)

	first := startPaced(s)
	first.pace(10 * slowPace)
	testkit.Await(t, "the job has closed some windows", func() bool { return progress(t, client, "moved", "orders") > manyOrders/20 })
	testkit.Must(t, first.Process.Signal(syscall.SIGTERM))
	first.pace(wholePace)
	first.wantExit(t, 0, "msg=stopped")
	s.start("savepoint", file, "totals.savepoint").wantExit(t, 0)
	if saved := decoded[engine.Contents](s, "inspect", "totals.savepoint"); saved.Stages[0].Bytes < 1000 || saved.Stages[0].Watermark.IsZero() {
		t.Fatalf("the job was not stopped in mid-window: %+v", saved)
	}

	s.env = append(s.env, "STORE="+redislab.Start(t).URL(), "SHUFFLE=topic")
	s.start("restore", file, "totals.savepoint").wantExit(t, 0)
	workers := []*pacedWorker{startPaced(s), startPaced(s), startPaced(s)}
	for _, w := range workers {
		w.pace(3 * slowPace)
	}
	testkit.Await(t, "status shows three owners", func() bool {
		status, owners := decoded[engine.Status](s, "status", file), map[string]bool{}
		for _, q := range status.Queues {
			owners[q.Owner] = true
		}
		return status.Phase == "running" && len(status.Members) == 3 && !slices.ContainsFunc(status.Members, func(id string) bool { return !owners[id] })
	})
	s.start("reset", file, "--to", "earliest", "--yes").wantExit(t, exitFailure, "has running workers")
	for _, w := range workers {
		w.pace(wholePace)
	}
	for _, w := range workers {
		w.wantExit(t, 0, "msg=finished")
	}
	if got, err := orders.Found(filepath.Join(s.folder, "out")); err != nil || got != expectedOfMany() {
		t.Errorf("got %v, %v, want %v", got, err, expectedOfMany())
	}
}

const chainedJob = `name: %s
source:
  pull: {nameservers: "${NAMESRV}", topic: %s, group: %[1]s}
checkpoint: {store: "${STORE}", interval: 100ms}
sink: %[3]s
`

func TestNothingReplayedIsTakenForARepeatInTwoChainedJobs(t *testing.T) {
	const n = 2000
	cluster := clusters.Get(t, lab.Options{})
	client := newClient(t, rocketmq.Config{NameServers: []string{cluster.NameServer}})
	fill(t, cluster, client, "chain-in", n)
	testkit.Must(t, cluster.CreateTopic(t.Context(), "chain-middle", 4))
	database, err := postgreslab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer database.Close()
	_, err = database.DB.Exec("CREATE TABLE arrivals (id text)")
	testkit.Must(t, err)

	s := newSite(t, "NAMESRV="+cluster.NameServer, "STORE="+redislab.Start(t).URL())
	for name, text := range map[string]string{
		"up.yaml":   fmt.Sprintf(chainedJob, "chain-up", "chain-in", `{rocketmq: {nameservers: "${NAMESRV}", topic: chain-middle}}`),
		"down.yaml": fmt.Sprintf(chainedJob, "chain-down", "chain-middle", fmt.Sprintf("{postgres: {url: %q, table: arrivals, columns: {id: id}}}", database.URL)),
	} {
		testkit.Must(t, os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600))
	}
	wantEach := func(times int) {
		t.Helper()
		var rows, exact int
		count := func() bool {
			const query = "SELECT coalesce(sum(n), 0), count(*) FILTER (WHERE n = $1) FROM (SELECT count(*) n FROM arrivals GROUP BY id) t"
			testkit.Must(t, database.DB.QueryRow(query, times).Scan(&rows, &exact))
			return rows >= times*n
		}
		jobs := []*process{s.start("run", "up.yaml"), s.start("run", "down.yaml")}
		testkit.Await(t, "both jobs run", func() bool { return jobs[0].stderr.Has("tasks=") && jobs[1].stderr.Has("tasks=") })
		testkit.Await(t, fmt.Sprint("each order has arrived ", times, " times"), count)
		for _, p := range jobs {
			testkit.Must(t, p.Process.Signal(syscall.SIGTERM))
			p.wantExit(t, 0)
		}
		if count(); exact != n || rows != times*n {
			t.Fatalf("got %d rows, and %d orders that arrived %d times", rows, exact, times)
		}
	}
	do := func(args ...string) { s.start(args...).wantExit(t, 0) }

	wantEach(1)
	do("savepoint", "down.yaml", "down.savepoint")
	do("reset", "up.yaml", "--to", "earliest", "--yes")
	do("savepoint", "up.yaml", "up.savepoint")
	wantEach(2)
	do("reset", "down.yaml", "--to", "1h", "--yes")
	wantEach(4)
	do("restore", "up.yaml", "up.savepoint", "--yes")
	wantEach(5)
	do("restore", "down.yaml", "down.savepoint", "--yes")
	wantEach(7)
}
