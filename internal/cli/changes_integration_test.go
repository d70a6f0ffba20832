//go:build integration

package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/mysqllab"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// A shop is a topic on RocketMQ, and a database for what comes of it.
type shop struct {
	t     *testing.T
	db    *mysqllab.Server
	topic string
}

func (s shop) job(path, steps, table, more string) string {
	return writeFile(s.t, path, fmt.Sprintf("name: %s\nsource: {pull: {nameservers: '${NAMESRV}', topic: %[1]s, group: %[1]s}}\nsteps: [%s]\nsink: {mysql: {url: %q, table: %s, key: shop}}\n%s",
		s.topic, steps, s.db.URL, table, more))
}

func (s shop) send(lines ...string) {
	feed(s.t, strings.Join(lines, "\n"), "produce", "-t", s.topic, "--create", "--queues", "1").want(0)
}

func (s shop) exec(statement string) {
	_, err := s.db.DB.Exec(statement)
	testkit.Must(s.t, err)
}

func (s shop) value(query string) (got string) {
	_ = s.db.DB.QueryRow(query).Scan(&got) // There may be no row yet.
	return got
}

func (s shop) runUntil(query, want string) {
	s.t.Helper()
	run := start(s.t, "run", "job.yaml")
	testkit.Await(s.t, query+" gives "+want, func() bool { return s.value(query) == want || run.run.Ended() })
	run.interrupt().want(0)
}

func TestSafeChangesOnRocketMQAndMySQL(t *testing.T) {
	cluster := lab.StartFor(t, lab.Options{})
	db, err := mysqllab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer db.Close()
	with := func(topic string, test func(*testing.T, shop)) {
		t.Run(topic, func(t *testing.T) {
			isolate(t, cluster.NameServer)
			test(t, shop{t, db, topic})
		})
	}

	with("rewound", func(t *testing.T, s shop) {
		// The window is so long that the test never meets its end.
		const totals, today = "{aggregate: {name: all, key: shop, window: {tumbling: 36500d, early: 50ms}, fields: {%s}}}, {remove: [window_start, window_end, final]}", "SELECT CONCAT(cents, ' ', n) FROM today"
		s.exec("CREATE TABLE today (shop VARCHAR(9) PRIMARY KEY, cents BIGINT, n BIGINT DEFAULT 0)")
		s.job("job.yaml", fmt.Sprintf(totals, "cents: sum(cents)"), "today", "")
		s.send(`{"shop":"a","cents":10000}`)
		s.runUntil(today, "10000 0")
		inside := time.Now()
		s.send(`{"shop":"a","cents":1600}`)
		s.runUntil(today, "11600 0")

		s.job("job.yaml", fmt.Sprintf(totals, "cents: sum(cents), n: count()"), "today", "")
		s.send(`{"shop":"a","cents":100}`)
		s.runUntil(today, "11700 1")
		start(t, "reset", "job.yaml", "--to", inside.Format(time.RFC3339Nano), "--yes").want(0, "reads 3 again")
		s.runUntil(today, "11700 3")
	})

	with("refused", func(t *testing.T, s shop) {
		const all = "SELECT GROUP_CONCAT(shop, '=', note ORDER BY shop) FROM notes"
		s.exec("CREATE TABLE notes (shop VARCHAR(9) PRIMARY KEY, note VARCHAR(3))")
		s.job("job.yaml", "{map: {shop: shop, note: note}}", "notes", "")
		s.send(`{"shop":"a","note":"x"}`, `{"shop":"b","note":"too long"}`, `{"shop":"c","note":"y"}`, `{"shop":"far too long","note":"z"}`, `{"shop":"d","note":"z"}`)
		start(t, "run", "job.yaml").want(exitFailure, "offset 1", "mend the step")
		s.job("job.yaml", "{map: {shop: shop, note: 'note[:3]'}}", "notes", "")
		start(t, "run", "job.yaml").want(exitFailure, "offset 3")
		start(t, "reset", "job.yaml", "--offset", "broker-a/0=4", "--yes").want(0, "skips 1\n")
		s.runUntil(all, "a=x,b=too,c=y,d=z")
	})

	with("shared", func(t *testing.T, s shop) {
		address := "redis://" + redislab.Start(t).Addr()
		store := "checkpoint: {store: '" + address + "', lease: 2s}"
		s.exec("CREATE TABLE ours (shop VARCHAR(9) PRIMARY KEY)")
		s.exec("CREATE TABLE theirs LIKE ours")
		s.send(`{"shop":"a"}`)
		first := start(t, "run", s.job("a.yaml", "{map: {shop: shop}}", "ours", store)).await("tasks=")
		start(t, "run", s.job("b.yaml", "{map: {shop: shop}}", "theirs", store)).want(exitFailure, "sinks that lead elsewhere")
		next := start(t, "run", s.job("c.yaml", "{map: {shop: lower(shop)}}", "ours", store)).await("standing by")
		wantMatch(t, start(t, "status", "a.yaml"), "their steps differ")
		first.interrupt().want(0)
		next.interrupt().want(0)

		counting := func(key string) string {
			return writeFile(t, key+".yaml", fmt.Sprintf("name: shared\nsource: {pull: {nameservers: '${NAMESRV}', topic: shared, group: shared}}\n"+
				"sink: {redis: {url: %q, writes: [set: {key: '%q'}]}}\n%s", address, key, store))
		}
		first = start(t, "run", counting("ours")).await("tasks=")
		start(t, "run", counting("theirs")).want(exitFailure, "sinks that lead elsewhere")
		first.interrupt().want(0)
		if got := s.value("SELECT CONCAT((SELECT COUNT(*) FROM ours), (SELECT COUNT(*) FROM theirs))"); got != "10" {
			t.Errorf("the tables have %s rows", got)
		}
	})
}
