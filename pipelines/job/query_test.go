package job_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

const querySource = `name: test
checkpoint: {store: "${STORE}", interval: 20ms}
sources:
  orders:
    pull:
      nameservers: ["${NAMESRV}"]
      topic: orders
      group: test
      stop: latest
      columns: {id: bigint, shop: string, cents: bigint, ts: timestamp}
      event_time: {field: ts, max_delay: 1s}
`

const printing = "sink: {stdout: {}}\n"

func TestAQueryFeedsSeveralSinksAndSeesMetadata(t *testing.T) {
	wantLines(t, querySource+`query: |
  CREATE VIEW large AS SELECT *, $meta FROM orders WHERE cents > 1;
  INSERT INTO first (n, place) SELECT id, $meta.topic || $meta.offset FROM large;
  INSERT INTO second SELECT id, id, UPPER(shop), $time FROM orders WHERE id = 1
sink:
  - {name: first, stdout: {}}
  - {name: second, stdout: {}, steps: {set: {padded: 'LPAD("7", 3, "0")'}}}
`, []string{`{"id":1,"shop":"a","cents":1,"ts":1700000000000}`, `{"id":"2","cents":2,"ts":1700000000000}`},
		`{"id":1,"id0":1,"EXPR$2":"A","$time":"2023-11-14T22:13:20Z","padded":"007"}`, `{"n":2,"place":"orders1"}`)
}

func TestAQuerysFaultIsNamedByLineAndColumn(t *testing.T) {
	for rest, want := range map[string]string{
		"query: |\n  SELECT id,\n\n     shp FROM orders\n" + printing:                         "15:6: there is no column shp; did you mean shop?",
		"query: >-\n    -- 店\n\n    SELECT '店',\n    shp FROM orders\n" + printing:            "16:5: there is no column shp",
		"query: 'SELECT ''a'', shp FROM orders'\n" + printing:                                 "12:23: there is no column shp",
		"query: SELECT '${SECRET}${EMPTY}', shp FROM orders\n" + printing:                     "12:36: there is no column shp",
		"query: SELECT id FROM orders WHERE id = '${SECRET}'\n" + printing:                    `12:36: the text "${SECRET}" is not a number`,
		"query: INSERT INTO snk SELECT id FROM orders\n" + printing:                           "12:20: no sink has name: snk; did you mean sink?",
		"query: SELECT 1\n" + printing:                                                        "4:3: no result of the query comes from orders",
		"query: SELECT shop, SUM(id) FROM orders GROUP BY shop\n" + printing:                  "13:8: these records are a table, whose rows change and are deleted (since an aggregate has no window_start",
		"query: SELECT SUM(id) FROM orders GROUP BY shop\nsink: {stdout: {format: debezium}}": "that is orders.shop, which the rows no longer have",
		"query: SELECT id FROM orders\nsteps: {filter: id > 1}\n" + printing:                  "13:1: give steps or a query, not both",
		printing: "3:1: sources are the tables of a query",
	} {
		_, err := load(t, querySource+rest, "127.0.0.1:1", new(testkit.Log))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngot %v, want only %q", rest, err, want)
		}
	}
}

func TestAQueryCallsAGoFunction(t *testing.T) {
	half := job.Function("Half", "Of an even number", func(n int64) (int64, error) {
		if n%2 != 0 {
			return 0, errors.New("it is odd")
		}
		return n / 2, nil
	})
	var out testkit.Log
	path := writeInput(t, "job.yaml", "name: half\nsources: {t: {file: {path: '-', columns: {n: int}}}}\nquery: SELECT half(n) AS h FROM t\n"+printing)
	p, err := job.Load(path, job.Options{Components: []job.Component{half}, Stdin: strings.NewReader("{\"n\":8}\n{}\n{\"n\":3}\n"), Stdout: &out, Logger: new(testkit.Log).Logger()})
	testkit.Must(t, err)
	testkit.WantError(t, p.Run(t.Context()), "line 3", "it is odd")
	if got := out.String(); got != "{\"h\":4}\n{\"h\":null}\n" {
		t.Errorf("got %q", got)
	}
	_, err = job.Load(path, job.Options{Components: []job.Component{job.Function("upper", "", func(s string) (string, error) { return s, nil })}})
	testkit.WantError(t, err, `a function is called "UPPER"`)
}

// editing runs queries one after another, on one store.
type editing struct {
	t       *testing.T
	cluster *rocketmqtest.Cluster
	folder  string
	keys    string
	out     testkit.Log
}

func newEditing(t *testing.T) *editing {
	e := &editing{t: t, cluster: testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{}), folder: t.TempDir()}
	e.cluster.CreateTopic("orders", 1)
	return e
}

func (e *editing) load(query, format string, out io.Writer) *pipelines.Pipeline {
	text := strings.NewReplacer("stop: latest", "", "${STORE}", filepath.Join(e.folder, "state.db"), "${NAMESRV}", e.cluster.NameServers()[0]).Replace(e.keys + querySource)
	p, err := job.Load(writeInput(e.t, "job.yaml", fmt.Sprintf("%squery: %q\nsink: {stdout: {format: %s}}\n", text, query, format)), job.Options{Stdout: out, Logger: new(testkit.Log).Logger()})
	testkit.Must(e.t, err)
	return p
}

// send gives the topic an order for so many seconds into the first window.
func (e *editing) send(second int) {
	at := time.Unix(1700000000+int64(second), 0)
	e.cluster.Brokers()[0].Append("orders", 0, rocketmqtest.Message{Stored: at, Body: fmt.Appendf(nil, `{"id":1,"shop":"a","cents":5,"ts":%d}`, at.UnixMilli())})
}

// run gives a query one more order, and stops it once that is read.
func (e *editing) run(query, format string, second int) error {
	e.send(second)
	p := e.load(query, format, &e.out)
	running := testkit.Start(e.t, p.Run)
	testkit.Await(e.t, "the order is read", func() bool { return p.Health().Read > 0 || running.Ended() })
	return running.Stop()
}

const (
	tenSeconds = "TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND))"
	original   = "SELECT shop, SUM(cents) AS cents, COUNT(*) AS n FROM " + tenSeconds + " WHERE cents > 0 AND id < 9 GROUP BY shop, window_start, window_end"
)

func TestAnEditThatKeepsAStagesMeaningKeepsItsState(t *testing.T) {
	e := newEditing(t)
	for second, query := range []string{
		original,
		"select o.shop, count(1) n, sum(o.cents) total -- tidied\nfrom " + tenSeconds + " o where 9 > id and (0 < cents) group by window_end, window_start, 1",
		"CREATE VIEW good AS SELECT shop AS store, cents AS c, ts FROM orders WHERE id < 9; " +
			"SELECT store, SUM(c) / 100.0, COUNT(*) FROM good WHERE c > 0 GROUP BY TUMBLE(ts, INTERVAL '10000' MILLISECOND), store HAVING COUNT(*) > 7",
	} {
		testkit.Must(t, e.run(query, "jsonl", second))
	}
	testkit.Must(t, e.run(original, "jsonl", 30))
	if got := e.out.String(); got != `{"shop":"a","cents":15,"n":3}`+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnyOtherEditIsRefusedInTheQuerysTerms(t *testing.T) {
	e := newEditing(t)
	testkit.Must(t, e.run(original, "jsonl", 0))
	for _, edit := range [][3]string{
		{"cents > 0", "cents > 1", "(1 < orders.cents)"},
		{"SUM(cents)", "SUM(cents + 1)", "(1 + orders.cents)"},
		{"COUNT(*) AS n", "MAX(id) AS n", "the field with count() was removed"},
		{"'10' SECOND", "'20' SECOND", "20s"},
		{"GROUP BY shop", "GROUP BY shop, id", "--drop-state"},
	} {
		err := e.run(strings.Replace(original, edit[0], edit[1], 1), "jsonl", 1)
		testkit.WantError(t, err, "GROUP BY orders.shop, TUMBLE", edit[2])
		if strings.Contains(err.Error(), "struct") {
			t.Errorf("this names Go's types: %v", err)
		}
	}
	e.keys = "zone: Asia/Shanghai\n"
	testkit.WantError(t, e.run(original, "jsonl", 1), "in Asia/Shanghai")
}

func TestATablesColumnsMayMoveButNotChange(t *testing.T) {
	e := newEditing(t)
	testkit.Must(t, e.run("SELECT shop, SUM(cents) AS cents FROM orders GROUP BY shop", "debezium", 0))
	testkit.Must(t, e.run("SELECT SUM(cents) AS cents, shop FROM orders GROUP BY shop", "debezium", 1))
	if got := e.out.String(); !strings.Contains(got, `"after":{"cents":10,"shop":"a"}`) {
		t.Errorf("got %s", got)
	}
	testkit.WantError(t, e.run("SELECT SUM(cents) * 2 AS cents, shop FROM orders GROUP BY shop", "debezium", 2), "(2 * SUM(orders.cents)", "reset the job")
}

func TestAResetReadsAQuerysOwnRowsAgainOnlyIfItDropsThem(t *testing.T) {
	const query = "SELECT id * n AS n FROM orders, (VALUES (7)) AS v (n)"
	e := newEditing(t)
	e.send(0)
	first := testkit.Start(t, e.load(query, "jsonl", &e.out).Run)
	testkit.Await(t, "the first row is written", func() bool { return e.out.Has("7") })
	testkit.Must(t, first.Stop())
	queue := e.cluster.Brokers()[0].Name() + "/0"
	for _, c := range []struct {
		reset pipelines.Reset
		rows  int
	}{
		{pipelines.Reset{Latest: true}, 1},
		{pipelines.Reset{Latest: true, State: pipelines.DropAll, PartialTotals: true}, 1},
		{pipelines.Reset{Offsets: map[string]int64{queue: 2}, PartialTotals: true}, 2},
		{pipelines.Reset{Earliest: true, State: pipelines.KeepAll}, 5},
	} {
		_, err := e.load(query, "jsonl", io.Discard).Reset(t.Context(), c.reset)
		testkit.Must(t, err)
		e.send(1)
		var out testkit.Log
		running := testkit.Start(t, e.load(query, "jsonl", &out).Run)
		testkit.Await(t, "the rows are written", func() bool { return strings.Count(out.String(), "\n") >= c.rows })
		testkit.Must(t, running.Stop())
		if got := out.String(); got != strings.Repeat("{\"n\":7}\n", c.rows) {
			t.Errorf("after %+v, got %s", c.reset, got)
		}
	}
}

func TestAsOfNeedsVersionsThatGoByEventTime(t *testing.T) {
	for keys, isRefused := range map[string]bool{"": false, "version: ts": false, "version: n": true, "lifetime: 1h": true} {
		_, err := load(t, querySource+`  rates:
    pull: {nameservers: ["${NAMESRV}"], topic: rates, group: rates, key: shop, columns: {shop: string, n: int, ts: timestamp}, event_time: {field: ts}, `+keys+`}
query: SELECT id, n FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.ts USING (shop)
`+printing, "127.0.0.1:1", new(testkit.Log))
		if isRefused {
			testkit.WantError(t, err, "no versions in event time")
		} else {
			testkit.Must(t, err)
		}
	}
}

var keepsStores = flag.Bool("keep-stores", false, "write the stores in testdata/queries that are missing")

// Each stored job has read one order. A later planner must give its stages the same names and meanings.
func TestStoresOfEachKindOfStageStillOpen(t *testing.T) {
	const latest = "(SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts DESC) AS n FROM orders) WHERE n = 1)"
	for name, c := range map[string]struct{ query, format, want string }{
		"streams": {"SELECT w.cents, o.before FROM (" + strings.Replace(original, "SELECT", "SELECT window_end,", 1) + ") w " +
			"JOIN (SELECT shop, ts, LAG(cents) OVER (PARTITION BY shop ORDER BY ts) AS before FROM orders) o " +
			"ON o.shop = w.shop AND o.ts BETWEEN w.window_end - INTERVAL '10' SECOND AND w.window_end WHERE w.shop IN (SELECT shop FROM orders)", "jsonl", `{"cents":10,"before":5}`},
		"tables": {"SELECT t.shop, t.total, l.n FROM (SELECT shop, SUM(cents) AS total FROM orders GROUP BY shop) t " +
			"LEFT JOIN (SELECT a.shop, COUNT(*) AS n FROM " + latest + " a FULL JOIN orders b ON a.shop = b.shop GROUP BY a.shop) l USING (shop)", "debezium", `"after":{"n":3,"shop":"a","total":15}`},
	} {
		t.Run(name, func(t *testing.T) {
			e, kept := newEditing(t), filepath.Join("testdata", "queries", name+".savepoint")
			if _, err := os.Stat(kept); errors.Is(err, os.ErrNotExist) && *keepsStores {
				testkit.Must(t, e.run(c.query, c.format, 0))
				saved, err := e.load(c.query, c.format, io.Discard).Savepoint(t.Context())
				testkit.Must(t, errors.Join(err, os.WriteFile(kept, saved, 0o600)))
				return
			}
			saved, err := os.ReadFile(kept)
			testkit.Must(t, err)
			e.send(0)
			testkit.Must(t, e.load(c.query, c.format, io.Discard).Restore(t.Context(), saved, pipelines.RestoreOptions{}))
			testkit.Must(t, errors.Join(e.run(c.query, c.format, 1), e.run(c.query, c.format, 30)))
			if !slices.ContainsFunc(strings.Fields(e.out.String()), func(line string) bool { return strings.Contains(line, c.want) }) {
				t.Errorf("got %s", &e.out)
			}
		})
	}
}
