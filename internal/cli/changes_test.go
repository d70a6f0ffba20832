package cli

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// A history is a topic whose orders were stored at their own times, from the midnight of a day long past.
type history struct {
	t      *testing.T
	broker *rocketmqtest.Broker
}

var midnight = time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)

func hour(n int) time.Time { return midnight.Add(time.Duration(n) * time.Hour) }

func newHistory(t *testing.T) history {
	return history{t, embedded(t, rocketmqtest.Config{}, 1).Brokers()[0]}
}

func (h history) order(at, cents int) {
	h.broker.Append("orders", 0, rocketmqtest.Message{Stored: hour(at), Body: fmt.Appendf(nil, `{"id":%d,"shop":"a","cents":%d,"ts":%d}`, at, cents, hour(at).UnixMilli())})
}

const pullOrders = `pull: {nameservers: "${NAMESRV}", topic: orders, group: g, event_time: {field: ts, max_delay: 1s}, columns: {id: bigint, shop: string, cents: bigint, ts: timestamp}}`

func (h history) job(steps string) string {
	return writeFile(h.t, "job.yaml", "name: j\nsource: {"+pullOrders+"}\nsteps:\n"+steps+"\nsink: {stdout: {}}\ncheckpoint: {interval: 50ms}\nshuffle: ${SHUFFLE:-memory}\nshuffle_partitions: 2\n")
}

func daily(fields string) string {
	return "  - aggregate: {name: day, key: shop, window: {tumbling: 24h}, fields: {" + fields + "}}"
}

// runUntil returns the rows of a run that is stopped once it has written one.
func (h history) runUntil(row string, args ...string) []string {
	h.t.Helper()
	return start(h.t, append([]string{"run", "job.yaml"}, args...)...).await(row).interrupt().want(0).lines()
}

func (h history) wantRows(got []string, parts ...string) {
	h.t.Helper()
	if !slices.EqualFunc(got, parts, strings.Contains) {
		h.t.Errorf("got the rows %q, want %q", got, parts)
	}
}

// threeDays has written 2, 5 and 11,600, the last for the day that begins at midnight. The next day is open, with 30.
func threeDays(t *testing.T, steps string) history {
	h := newHistory(t)
	for _, order := range [][2]int{{-30, 2}, {-20, 1}, {-1, 4}, {1, 10_000}, {15, 1600}, {25, 30}} {
		h.order(order[0], order[1])
	}
	h.job(steps)
	h.runUntil("11600")
	return h
}

func TestARewindBeginsWhereItsWindowDoes(t *testing.T) {
	for _, shuffle := range []string{"memory", "topic"} {
		t.Run(shuffle, func(t *testing.T) {
			t.Setenv("SHUFFLE", shuffle)
			h := threeDays(t, daily("cents: sum(cents)"))
			wantMatch(t, start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes"), `(?s)read from their start.*6 +3 +reads 3 again.*before 2026-03-04T00:00:00Z`)
			h.order(50, 0)
			h.wantRows(h.runUntil(`"cents":30`), `"cents":11600`, `"cents":30`)
		})
	}
}

func TestARewindWritesNoWindowThatItHasOnlyTheEndOf(t *testing.T) {
	h := threeDays(t, "  - deduplicate: {name: once, key: id, within: 2h}\n"+daily("cents: sum(cents)"))
	wantMatch(t, start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes"), `6 +2 +reads 4 again`)
	h.wantRows(h.runUntil("11600"), `"cents":11600`)
}

func TestARewindOfATopicThatHasLostItsStartWritesOnlyWholeWindows(t *testing.T) {
	h := threeDays(t, daily("cents: sum(cents)"))
	h.broker.Trim("orders", 0, 2)
	start(t, "reset", "job.yaml", "--to", hour(-2).Format(time.RFC3339), "--yes").want(exitFailure, "no longer holds", "reset to earliest")
	wantMatch(t, start(t, "reset", "job.yaml", "--to", "earliest", "--yes"), `before 2026-03-04T00:00:00Z would be partial`)
	h.wantRows(h.runUntil("11600"), `"cents":11600`)

	h.broker.Trim("orders", 0, 6)
	start(t, "reset", "job.yaml", "--to", "earliest", "--state", "drop", "--yes").want(exitFailure, "its open windows", "--partial-totals")
}

const runningCents = "  - aggregate: {name: all, key: shop, fields: {cents: sum(cents)}}"

func TestARewindOfRunningTotalsIsWholeOrRefused(t *testing.T) {
	h := newHistory(t)
	h.order(1, 10_000)
	h.order(15, 1600)
	h.job(runningCents)
	h.runUntil("11600")
	start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes").want(exitFailure, `the state of "all"`, "reset to earliest")
	start(t, "reset", "job.yaml", "--to", "earliest", "--yes").want(0)
	h.wantRows(h.runUntil("11600"), "10000", "11600")
	h.broker.Trim("orders", 0, 1)
	start(t, "reset", "job.yaml", "--to", "earliest", "--yes").want(exitFailure, "no longer holds", "--partial-totals")
	start(t, "reset", "job.yaml", "--to", "earliest", "--partial-totals", "--yes").want(0)
	h.wantRows(h.runUntil("1600"), `"cents":1600`)
}

func TestTotalsGoOnWhenAMeasureIsAdded(t *testing.T) {
	for _, shuffle := range []string{"memory", "topic"} {
		t.Run(shuffle, func(t *testing.T) {
			t.Setenv("SHUFFLE", shuffle)
			h := threeDays(t, daily("cents: sum(cents), ids: count_distinct(id)"))
			start(t, "savepoint", "job.yaml", "before").want(0) // which empties the shuffle
			h.job(daily("n: count(), ids: count_distinct(id), top: max(cents), cents: sum(cents), latest: last(id)"))
			h.order(26, 200)
			h.order(50, 0)
			run := start(t, "run", "job.yaml").await("230").interrupt().want(0, "the field n was added")
			h.wantRows(run.lines(), `"n":1,"ids":2,"top":200,"cents":230,"latest":26`)
			wantMatch(t, start(t, "inspect", "job.yaml"), `tumbling windows of 24h: count\(\), count_distinct\(id\), max\(cents\), sum\(cents\), last\(id\), by shop\n`)
		})
	}
}

func TestRunningTotalsAndAQuerysWindowsGoOnWhenAMeasureIsAdded(t *testing.T) {
	const days = " FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' DAY)) GROUP BY shop, window_start, window_end"
	h := newHistory(t)
	query := func(text string) {
		writeFile(t, "job.yaml", "name: j\nsources: {orders: {"+pullOrders+"}}\nquery: SELECT shop, "+text+"\nsink: {stdout: {}}\n")
	}
	h.order(-1, 1)
	h.order(1, 11_500)
	query("SUM(cents) AS cents" + days)
	h.runUntil(`"cents":1}`)
	h.order(2, 200)
	h.order(30, 0)
	query("COUNT(*) AS n, SUM(cents) AS cents" + days)
	h.wantRows(h.runUntil("11700"), `{"shop":"a","n":1,"cents":11700}`)

	h = newHistory(t)
	h.order(1, 11_500)
	h.job(runningCents)
	h.runUntil("11500")
	h.order(2, 200)
	h.job(strings.Replace(runningCents, "{cents", "{n: count(), cents", 1))
	h.wantRows(h.runUntil("11700"), `{"shop":"a","n":1,"cents":11700}`)
}

func TestATableOfTotalsNeedsARewindToGainAMeasure(t *testing.T) {
	h := newHistory(t)
	query := func(measures string) {
		writeFile(t, "job.yaml", "name: j\nsources: {orders: {"+pullOrders+"}}\nquery: SELECT shop, "+measures+" FROM orders GROUP BY shop\nsink: {stdout: {format: debezium}}\n")
	}
	h.order(1, 11_500)
	query("SUM(cents) AS cents")
	h.runUntil("11500")
	h.order(2, 200)
	query("SUM(cents) AS cents, COUNT(*) AS n")
	start(t, "run", "job.yaml").want(exitFailure, "n: COUNT(*)", "reset")
	start(t, "reset", "job.yaml", "--to", "earliest", "--yes").want(0)
	h.runUntil(`"cents":11700,"n":2`)
}

func TestRefusalsSpeakInTheJobsTerms(t *testing.T) {
	h := threeDays(t, daily("cents: sum(cents), n: count()"))
	for steps, want := range map[string]string{
		daily("cents: sum(cents)"):                                               "the field with count() was removed",
		daily("cents: avg(cents), n: count()"):                                   "the field with sum(cents) was removed and the field cents was added",
		strings.Replace(daily("cents: sum(cents), n: count()"), "24h", "1h", 1):  "it kept tumbling windows of 24h, and now keeps tumbling windows of 1h",
		strings.Replace(daily("cents: sum(cents), n: count()"), "shop", "id", 1): `it was "sum(cents) count() by shop" and is now "sum(cents) count() by id"`,
	} {
		run := start(t, "run", h.job(steps)).want(exitFailure, want)
		if said := run.stderr.String(); strings.ContainsAny(said, "{}") || strings.Contains(said, "int64") {
			t.Errorf("it speaks of Go's types: %s", said)
		}
	}
}

func TestDroppedStateWritesNoPartialTotalUnlessAsked(t *testing.T) {
	h := threeDays(t, daily("cents: sum(cents)"))
	h.job(daily("cents: sum(cents * 2)"))
	for _, at := range []int{26, 50, 80} {
		h.order(at, at)
	}
	h.wantRows(h.runUntil(`"cents":100`, "--drop-state", "day"), `"cents":100`)

	h.job(runningCents)
	h.order(81, 7)
	start(t, "run", "job.yaml", "--drop-state", "day").want(exitFailure, `stage "all" would start empty`, "--partial-totals")
	h.wantRows(h.runUntil(`"cents":7`, "--drop-state", "day", "--partial-totals"), `"cents":7`)
}

func TestARedrivenMessagePassesTheDeduplicateThatHadPassedIt(t *testing.T) {
	for _, shuffle := range []string{"memory", "topic"} {
		t.Run(shuffle, func(t *testing.T) {
			embedded(t, rocketmqtest.Config{}, 1)
			file := writeFile(t, "job.yaml", `name: j
source: {pull: {nameservers: "${NAMESRV}", topic: orders, group: g}}
steps:
  - filter: 10 / (early + ${MEND:-0}) > 0
  - deduplicate: {name: once, key: id, within: 1h}
  - map: {id: id, share: "10 / (late + ${MEND:-0})"}
bad_records: {dead_letters: {file: {path: letters}}}
sink: {stdout: {}}
shuffle_partitions: 2
shuffle: `+shuffle)
			// The first fails after the step. Two with one id fail before it, and so does a repeat of one that has passed.
			feed(t, `{"id":1,"early":1,"late":0}
{"id":2,"early":0,"late":1}
{"id":2,"early":0,"late":1}
{"id":3,"early":1,"late":1}
{"id":3,"early":0,"late":1}`, "produce", "-t", "orders").want(0)
			start(t, "run", file).await(`"id":3`).interrupt().want(0)
			start(t, "savepoint", file, "drained").want(0)
			letters, err := orders.Published("letters")
			testkit.Must(t, err)
			t.Setenv("MEND", "1")
			got := feed(t, string(bytes.Join(letters, []byte("\n"))), "redrive", file, "-").want(0, "4 messages sent again: 0 bad").lines()
			slices.Sort(got)
			history{t: t}.wantRows(got, `"id":1`, `"id":2`)
		})
	}
}
