//go:build integration

package main

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/postgreslab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const probedJob = `name: probed
source:
  pull: {nameservers: "${NAMESRV}", topic: orders, group: probed}
steps:
  - aggregate: {name: counts, key: city, window: {tumbling: 1s}, fields: {orders: count()}}
checkpoint: {store: "${REDIS_URL}"}
sink:
  postgres: {url: "${POSTGRES_URL}", table: counts, columns: {city: city, orders: orders}}
`

func TestReadinessFollowsRealServers(t *testing.T) {
	t.Parallel()
	const password = "hunter2-hunter2"
	cluster, store := lab.StartFor(t, lab.Options{}), redislab.Start(t)
	database, err := postgreslab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer database.Close()
	_, err = database.DB.Exec("CREATE TABLE counts (city text, orders bigint); CREATE ROLE app SUPERUSER LOGIN PASSWORD '" + password + "'")
	testkit.Must(t, err)
	client := cluster.Client(t)
	fill(t, cluster, client, "orders", 800)
	testkit.Start(t, func(ctx context.Context) error {
		for ticks := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-ticks {
			_ = orders.Send(ctx, client, "orders", 800) // it fails while the broker is down
		}
		return nil
	})
	site := newSite(t, "NAMESRV="+cluster.NameServer, "REDIS_URL="+store.URL(), "POSTGRES_URL="+strings.Replace(database.URL, "postgres@", "app:"+password+"@", 1))
	testkit.Must(t, os.WriteFile(filepath.Join(site.folder, "job.yaml"), []byte(probedJob), 0o600))
	worker := site.start("run", "job.yaml", "--listen", "127.0.0.1:0")
	url := worker.page(t)

	rows := func() (n int) {
		_ = database.DB.QueryRow("SELECT count(*) FROM counts").Scan(&n) // a connection may be from before a restart
		return n
	}
	awaitWork := func() {
		before := 0
		testkit.Await(t, "there are rows", func() bool { before = rows(); return before > 0 })
		testkit.Await(t, "the worker is ready and writing", func() bool {
			code, _ := get(t, url+"readyz")
			return code == http.StatusOK && rows() > before
		})
	}
	broker := cluster.Brokers()[0]
	signalBroker := func(signal syscall.Signal) func() {
		return func() {
			pid, err := broker.PID()
			testkit.Must(t, err)
			testkit.Must(t, syscall.Kill(pid, signal))
		}
	}
	for _, fault := range []struct {
		name, named string
		cause, mend func()
	}{
		{"a killed sink", `sink "sink"`, database.Kill, func() { testkit.Must(t, database.Restart(t.Context())) }},
		{"a killed store", "checkpoint store", store.Kill, store.Restart},
		{"a frozen store", "checkpoint store", store.Freeze, store.Thaw},
		{"a frozen broker", "topic orders", signalBroker(syscall.SIGSTOP), signalBroker(syscall.SIGCONT)},
		{"a stopped broker", "topic orders", func() { testkit.Must(t, broker.Stop(t.Context())) }, func() { testkit.Must(t, broker.Restart(t.Context())) }},
	} {
		awaitWork()
		began := time.Now()
		fault.cause()
		testkit.Await(t, "readiness shows "+fault.name, func() bool {
			code, body := get(t, url+"readyz")
			return code == http.StatusServiceUnavailable && strings.Contains(body, fault.named)
		})
		took := time.Since(began)
		t.Logf("%s fails readiness after %v", fault.name, took.Round(100*time.Millisecond))
		_, status := get(t, url+"status")
		if live, _ := get(t, url+"healthz"); took > 30*time.Second || live != http.StatusOK || strings.Contains(status, password) {
			t.Errorf("%s: after %v, /healthz gives %d and /status %s", fault.name, took, live, status)
		}
		fault.mend()
	}
	awaitWork()

	_, metrics := get(t, url+"metrics")
	promtool(t, metrics, "check", "metrics")
	rules, err := os.ReadFile("../../deploy/alerts.yaml")
	testkit.Must(t, err)
	for _, name := range regexp.MustCompile(`(sluice|process)_\w+`).FindAllString(string(rules), -1) {
		if !regexp.MustCompile(`\b` + name + `[{= ]`).MatchString(metrics) {
			t.Errorf("the alert rules use %s, which /metrics lacks", name)
		}
	}
}

func TestTheAlertRules(t *testing.T) {
	promtool(t, "", "check", "rules", "../../deploy/alerts.yaml")
	promtool(t, "", "test", "rules", "testdata/alerts_test.yaml")
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Stdin = strings.NewReader(stdin)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v, from Debian's prometheus: %v\n%s", args, err, output)
	}
}
