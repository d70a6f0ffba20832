//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func decoded[T any](s *site, args ...string) (value T) {
	s.t.Helper()
	p := s.start(append(args, "--json")...)
	p.wantExit(s.t, 0)
	testkit.Must(s.t, json.Unmarshal([]byte(p.stdout.String()), &value))
	return value
}

func stopAll(t *testing.T, workers ...*process) {
	t.Helper()
	for _, p := range workers {
		testkit.Must(t, p.Signal(syscall.SIGTERM))
	}
	for _, p := range workers {
		p.wantExit(t, 0)
	}
}

func TestASavepointMovesTotalsFromAFileToThreeWorkersOnRedisAndBack(t *testing.T) {
	t.Parallel()
	const part, all = 44_800, 104_000
	cluster := lab.StartFor(t, lab.Options{})
	client := cluster.Client(t)
	fill(t, cluster, client, "moved", part)
	s := newSite(t, "NAMESRV="+cluster.NameServer, "GROUP=moved", "TOPIC=moved")
	text, err := os.ReadFile(totalsFile(t))
	testkit.Must(t, err)
	// The queues are silent for a while, and then fill unevenly.
	endless := strings.Replace(string(text), "stop: latest", "", 1) + "idle_after: 1h\n"
	testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "job.yaml"), []byte(endless), 0o600))
	awaitRead := func(n int64) {
		testkit.Await(t, "the job has read every order", func() bool { return progress(t, client, "moved", "moved") == n })
	}

	first := s.start("run", "job.yaml")
	awaitRead(part)
	stopAll(t, first)
	s.start("savepoint", "job.yaml", "first.savepoint").wantExit(t, 0)
	if saved := decoded[admin.Contents](s, "inspect", "first.savepoint"); saved.Stages[0].Bytes < 1000 || saved.Stages[0].Watermark.IsZero() {
		t.Fatalf("the job was not stopped in mid-window: %+v", saved)
	}

	onFile := s.env
	s.env = append(s.env, "STORE="+redislab.Start(t).URL(), "SHUFFLE=topic")
	s.start("restore", "job.yaml", "first.savepoint").wantExit(t, 0)
	workers := []*process{s.start("run", "job.yaml"), s.start("run", "job.yaml"), s.start("run", "job.yaml")}
	testkit.Await(t, "status shows three owners", func() bool {
		status, owners := decoded[admin.Status](s, "status", "job.yaml"), map[string]bool{}
		for _, q := range status.Queues {
			owners[q.Owner] = true
		}
		return status.Phase == "running" && len(status.Workers) == 3 && !slices.ContainsFunc(status.Workers, func(id string) bool { return !owners[id] })
	})
	s.start("reset", "job.yaml", "--to", "earliest", "--yes").wantExit(t, exitFailure, "has running workers")
	testkit.Must(t, orders.SendFrom(t.Context(), client, "moved", part, all))
	awaitRead(all)
	stopAll(t, workers...)
	s.start("savepoint", "job.yaml", "second.savepoint").wantExit(t, 0)

	// The job with an end closes the last windows.
	s.env = onFile
	s.start("restore", totalsFile(t), "second.savepoint", "--yes").wantExit(t, 0)
	s.start("run", totalsFile(t)).wantExit(t, 0, "msg=finished", "read=0")
	if got, err := orders.Found(filepath.Join(s.folder, "out")); err != nil || got != orders.Expected(all) {
		t.Errorf("got %v, %v, want %v", got, err, orders.Expected(all))
	}
}

const chainedJob = `name: %s
source:
  pull: {nameservers: "${NAMESRV}", topic: %s, group: %[1]s}
checkpoint: {store: "${STORE}", interval: 100ms}
sink: %[3]s
`

func TestNothingReplayedIsTakenForARepeatInTwoChainedJobs(t *testing.T) {
	t.Parallel()
	const n = 2000
	cluster := lab.StartFor(t, lab.Options{})
	client := cluster.Client(t)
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
		stopAll(t, jobs...)
		count()
		if exact != n || rows != times*n {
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
