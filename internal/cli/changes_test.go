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

func TestASecondResetDoesNotSkipWhatTheFirstHadYetToRead(t *testing.T) {
	h := threeDays(t, daily("cents: sum(cents)"))
	start(t, "reset", "job.yaml", "--to", hour(-10).Format(time.RFC3339), "--yes").want(0)
	start(t, "reset", "job.yaml", "--to", "latest", "--yes").want(exitFailure, "its open windows", "--state keep")
	wantMatch(t, start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes"), `read from their start`)
	h.wantRows(h.runUntil("1600"), `"cents":11600`)
	h.order(26, 1)
	wantMatch(t, start(t, "reset", "job.yaml", "--to", "latest"), `State that is kept: day`)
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

// oneOrder has written a running total of 10,000.
func oneOrder(t *testing.T) history {
	h := newHistory(t)
	h.order(1, 10_000)
	h.job(runningCents)
	h.runUntil("10000")
	return h
}

func TestARewindOfRunningTotalsIsWholeOrRefused(t *testing.T) {
	h := newHistory(t)
	h.order(1, 10_000)
	h.order(15, 1600)
	h.job(runningCents)
	h.runUntil("11600")
	start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes").want(exitFailure, `the state of "all"`, "reset to earliest")
	start(t, "reset", "job.yaml", "--to", "earliest", "--yes").want(0)
	start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes").want(exitFailure, `the state of "all"`)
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
	query("COUNT(*) AS n, SUM(cents) AS cents, AVG(cents) AS mean, VAR_POP(cents) AS spread" + days)
	h.wantRows(h.runUntil("11700"), `{"shop":"a","n":1,"cents":11700,"mean":200,"spread":0}`)

	h = newHistory(t)
	h.order(1, 11_500)
	h.job(runningCents)
	h.runUntil("11500")
	h.order(2, 200)
	h.job(strings.Replace(runningCents, "{cents", "{n: count(), cents", 1))
	h.wantRows(h.runUntil("11700"), `{"shop":"a","n":1,"cents":11700}`)
}

func TestAQuantileDoesNotTakeAnothersState(t *testing.T) {
	h := threeDays(t, daily("cents: sum(cents), p99: 'quantile(cents, 0.99)'"))
	start(t, "run", h.job(daily("cents: sum(cents), p50: 'quantile(cents, 0.5)', p99: 'quantile(cents, 0.99)'"))).want(exitFailure, "a further quantile(cents) was added", "reset")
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
	start(t, "reset", "job.yaml", "--to", "earliest", "--yes").want(exitFailure, "would stay in the sinks", "--emptied")
	start(t, "reset", "job.yaml", "--to", "earliest", "--emptied", "--yes").want(0)
	h.runUntil(`"cents":11700,"n":2`)
	start(t, "reset", "job.yaml", "--to", "earliest", "--yes").want(0) // It makes the same rows again.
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

func TestDroppedStateMakesNoLaterStagePartial(t *testing.T) {
	halves := func(fields, then string) string {
		return "  - aggregate: {name: half, key: shop, window: {tumbling: 12h}, fields: {" + fields + "}}\n" + then
	}
	for _, then := range []string{daily("cents: sum(cents)"), runningCents} {
		h := newHistory(t)
		h.order(-1, 1)
		h.order(1, 10_000)
		h.job(halves("cents: sum(cents), n: count()", then))
		h.runUntil(`"cents":1}`)
		h.job(halves("cents: sum(cents)", then))
		for _, at := range []int{15, 26, 50} {
			h.order(at, at)
		}
		if then == runningCents {
			start(t, "run", "job.yaml", "--drop-state", "half").want(exitFailure, `stage "all" would lack`)
		} else {
			h.wantRows(h.runUntil(`"cents":26`, "--drop-state", "half"), `"cents":26`)
		}
	}
}

func TestAStageThatIsRenamedAfterARewindWritesOnlyWholeWindows(t *testing.T) {
	steps := "  - deduplicate: {name: once, key: id, within: 2h}\n" + daily("cents: sum(cents)")
	h := threeDays(t, steps)
	start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes").want(0)
	h.job(strings.Replace(steps, "name: day", "name: daily", 1))
	h.wantRows(h.runUntil("11600", "--drop-state", "day"), `"cents":11600`)
}

func TestTotalsThatAreRemovedAndPutBackDoNotStartEmpty(t *testing.T) {
	h := oneOrder(t)
	h.order(2, 5)
	h.job("  - filter: true")
	h.runUntil(`"cents":5`, "--drop-state", "all")
	start(t, "run", h.job(runningCents)).want(exitFailure, `stage "all" would start empty`)
	start(t, "reset", "job.yaml", "--to", hour(2).Format(time.RFC3339), "--yes").want(exitFailure, `the state of "all"`)
	start(t, "reset", "job.yaml", "--to", "earliest", "--yes").want(0)
	h.runUntil("10005")

	h = threeDays(t, daily("cents: sum(cents)"))
	h.order(49, 7)
	h.job("  - filter: true")
	h.runUntil(`"cents":7`, "--drop-state", "day")
	h.job(daily("cents: sum(cents)"))
	for _, at := range []int{51, 75, 100} {
		h.order(at, at)
	}
	h.wantRows(h.runUntil(`"cents":75`), `"cents":75`)
}

func TestAResetRemembersTheTotalsThatTheJobLacks(t *testing.T) {
	for name, remove := range map[string]func(h history){
		"removed by a run":   func(h history) { h.runUntil(`"cents":5`, "--drop-state", "all") },
		"removed by a reset": func(history) {},
	} {
		t.Run(name, func(t *testing.T) {
			h := oneOrder(t)
			h.order(2, 5)
			h.job("  - filter: true")
			remove(h)
			start(t, "reset", "job.yaml", "--to", "earliest", "--state", "drop", "--yes").want(0)
			h.runUntil(`"cents":5`)
			start(t, "run", h.job(runningCents)).want(exitFailure, `stage "all" would start empty`)
		})
	}
}

func TestARestoreDoesNotReviveTheOpenWindowsOfAnOldRewind(t *testing.T) {
	h := threeDays(t, daily("cents: sum(cents)"))
	start(t, "reset", "job.yaml", "--to", hour(14).Format(time.RFC3339), "--yes").want(0)
	for _, at := range []int{50, 75, 100} {
		h.order(at, at)
	}
	h.runUntil(`"cents":75`)
	start(t, "savepoint", "job.yaml", "later").want(0)
	h.order(125, 125)
	h.runUntil(`"cents":100`)
	h.broker.Trim("orders", 0, 6)
	start(t, "restore", "job.yaml", "later", "--yes").want(0)
	start(t, "reset", "job.yaml", "--to", hour(99).Format(time.RFC3339), "--yes").want(0)
	h.wantRows(h.runUntil(`"cents":100`), `"cents":100`)
}

func TestARepeatedResetStillReadsTheWindowsThatWereOpen(t *testing.T) {
	h := newHistory(t)
	for _, order := range [][2]int{{-1, 4}, {1, 10_000}, {15, 1600}, {25, 30}} {
		h.order(order[0], order[1])
	}
	writeFile(t, "job.yaml", "name: j\nsource: {"+strings.Replace(pullOrders, "1s", "2h", 1)+"}\nsteps:\n"+daily("cents: sum(cents)")+"\nsink: {stdout: {}}\n")
	h.runUntil(`"cents":4`)
	for range 2 {
		start(t, "reset", "job.yaml", "--to", hour(25).Format(time.RFC3339), "--yes").want(0)
	}
	h.order(60, 0)
	h.wantRows(h.runUntil(`"cents":30`), `"cents":11600`, `"cents":30`)
}

func TestAResetAfterARestoreDoesNotSkipWhatTheSinksHave(t *testing.T) {
	h := oneOrder(t)
	start(t, "savepoint", "job.yaml", "early").want(0)
	h.order(2, 1000)
	h.order(3, 600)
	h.runUntil("11600")
	start(t, "restore", "job.yaml", "early", "--yes").want(0)
	start(t, "reset", "job.yaml", "--to", "latest", "--yes").want(exitFailure, `the state of "all"`)
	start(t, "reset", "job.yaml", "--offset", "broker-a/0=2", "--state", "keep", "--yes").want(0)
	start(t, "reset", "job.yaml", "--to", "latest", "--yes").want(exitFailure, `the state of "all"`)
}

// redriveAfter runs a job on a message until it writes a row, and then sends its letters through the mended job.
func redriveAfter(t *testing.T, job, message, row string, edits ...string) *invocation {
	embedded(t, rocketmqtest.Config{}, 1)
	source := "source: {pull: {nameservers: '${NAMESRV}', topic: orders, group: g}}"
	if strings.HasPrefix(job, "query:") {
		source = "sources: {orders: {pull: {nameservers: '${NAMESRV}', topic: orders, group: g, columns: {items: 'array<row<cents bigint, n bigint>>'}}}}"
	}
	job = "name: j\n" + source + "\nshuffle: ${SHUFFLE:-memory}\nbad_records: {dead_letters: {file: {path: letters}}}\n" + job
	file := writeFile(t, "job.yaml", job)
	feed(t, message, "produce", "-t", "orders").want(0)
	start(t, "run", file).await(row).interrupt().want(0)
	letters, err := orders.Published("letters")
	testkit.Must(t, err)
	t.Setenv("MEND", "1")
	writeFile(t, file, strings.NewReplacer(edits...).Replace(job))
	return feed(t, string(bytes.Join(letters, []byte("\n"))), "redrive", file, "-")
}

func TestARedrivenMessageDoesNotCountTwiceInAnotherBranch(t *testing.T) {
	const totals, detail = "\n  - {name: totals, steps: {aggregate: {name: all, fields: {cents: sum(cents)}}}, stdout: {}}", "\n  - {name: detail, steps: {map: {share: '10 / (id - 2 + ${MEND:-0})'}}, stdout: {}}"
	for name, job := range map[string]string{"plain": "sink:" + totals + detail, "deduplicated": "steps: [deduplicate: {name: once, key: id, within: 1h}]\nsink:" + detail + totals} {
		t.Run(name, func(t *testing.T) {
			history{t: t}.wantRows(redriveAfter(t, job, `{"id":2,"cents":5}`, `"cents":5`).want(0).lines(), `"share":10`)
		})
	}
}

func TestAnArrayThatIsPartlyCountedIsNotRedriven(t *testing.T) {
	const job = "steps: [set: {share: '10 / (n + ${MEND:-0})'}, aggregate: {name: all, fields: {cents: sum(cents)}}]\nsink: {stdout: {}}"
	redriveAfter(t, job, `[{"cents":100,"n":1},{"cents":5,"n":0}]`, `"cents":100`).want(exitFailure, `1 of this message's 2 records`, `count twice in "all"`)
}

func TestRowsThatAStepSplitOffAreRedrivenOnlyIfAllFailed(t *testing.T) {
	const share, sum = "set: {share: '10 / (item.n + ${MEND:-0})'}", "aggregate: {name: all, fields: {cents: sum(item.cents)}}"
	const split, sink = "flat_map: {items: items, as: item}", "\nsink: {stdout: {}}"
	const good, bad, other = `{"cents":100,"n":1}`, `{"cents":5,"n":0}`, `{"cents":7,"n":0}`
	order := func(items ...string) string { return `{"items":[` + strings.Join(items, ",") + `]}` }
	steps := func(steps ...string) string { return "steps: [" + strings.Join(steps, ", ") + "]" + sink }
	for name, c := range map[string]struct{ job, messages, before, refusal, after string }{
		"some failed":       {job: steps(split, share, sum), messages: order(good, bad), before: `"cents":100`, refusal: "1 of this message's 2 records"},
		"one in each order": {job: steps(split, share, sum), messages: "[" + order(good, bad) + "," + order(good, other) + "]", before: `"cents":200`, refusal: "2 of this message's 4 records"},
		"all failed":        {job: steps(split, share, sum), messages: order(bad, other) + "\n" + order(good), before: `"cents":100`, after: `"cents":112`},
		"the mend filters the bad one out": {
			job: steps(split, "filter: 'item.n >= ${MEND:-0}'", share, sum), messages: order(good, bad), before: `"cents":100`, refusal: "1 of this message's 2 records",
		},
		"it failed before the split": {
			job: steps("set: {share: '10 / (len(items) - 2 + ${MEND:-0})'}", split, sum), messages: order(bad, other) + "\n" + order(good), before: `"cents":100`, after: `"cents":112`,
		},
		"a query that fails again": {
			job:      "query: SELECT SUM(i.cents + 0 * (10 / i.n)) AS cents FROM orders CROSS JOIN UNNEST(items) AS t (i)\nsink: {stdout: {format: debezium}}",
			messages: order(good, bad), before: `"cents":100`, refusal: "1 of this message's 2 records",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if run := redriveAfter(t, c.job, c.messages, c.before); c.refusal != "" {
				run.want(exitFailure, c.refusal, "count twice")
			} else if rows := run.want(0).lines(); len(rows) == 0 || !strings.Contains(rows[len(rows)-1], c.after) {
				t.Errorf("got %q, want a last row with %s", rows, c.after)
			}
		})
	}
}

func TestAnArrayIsRefusedBeforeAShuffleTopicPartsItsRecords(t *testing.T) {
	t.Setenv("SHUFFLE", "topic")
	const job = "steps: [deduplicate: {name: once, key: id, within: 1h}, set: {share: '10 / (n + ${MEND:-0})'}, aggregate: {name: all, fields: {cents: sum(cents)}}]\nsink: {stdout: {}}"
	redriveAfter(t, job, `[{"id":1,"cents":5,"n":0},{"id":2,"cents":100,"n":1}]`, `"cents":100`).want(exitFailure, `1 of this message's 2 records`)
}

func TestAMessageThatFailedAfterARunningTotalIsNotCountedAgain(t *testing.T) {
	const share = ", set: {share: '10 / (cents - 5 + ${MEND:-0})'}"
	const job, messages = "steps: [aggregate: {name: all, fields: {cents: sum(cents)}}" + share + "]\nsink: {stdout: {}}", `{"cents":5}` + "\n" + `{"cents":100}`
	const sum, other = "aggregate: {name: all, fields: {cents: sum(cents)}}", "set: {n: 1}, "
	for name, c := range map[string]struct {
		job   string
		edits []string
	}{
		"mended":                        {job: job},
		"removed":                       {job, []string{share, ""}},
		"removed, with its like before": {strings.Replace(job, sum, other+sum, 1), []string{share, ""}},
		"its name given to another":     {job, []string{sum, "filter: true, " + other + sum}},
	} {
		t.Run(name, func(t *testing.T) {
			history{t: t}.wantRows(redriveAfter(t, c.job, messages, `"cents":105`, c.edits...).want(0, "1 letter left out").lines())
		})
	}
}

func TestAMessageThatFailedBeforeARunningTotalIsNotTakenForCounted(t *testing.T) {
	const share = "set: {share: 10 / (cents - 5)}, "
	const job = "steps: [" + share + "aggregate: {name: all, fields: {cents: sum(cents)}}, set: {n: 1}]\nsink: {stdout: {}}"
	redriveAfter(t, job, `{"cents":5}`+"\n"+`{"cents":100}`, `"cents":100`, share, "").want(exitFailure, `"step 1 (set)"`, `the total of "all"`, "anew")
}

func TestALetterFindsItsStepAfterAMendHasMovedIt(t *testing.T) {
	const sum, share = "aggregate: {name: all, fields: {cents: sum(cents)}}", "map: {share: 10 / n}"
	const branches = "sink: [{name: totals, steps: [" + sum + "], stdout: {}}, {name: detail, steps: [" + share + "], stdout: {}}]"
	for name, mend := range map[string]string{"moved in a branch": "set: {n: 1}, " + share, "replaced in a branch": "set: {share: 10}"} {
		t.Run(name, func(t *testing.T) {
			history{t: t}.wantRows(redriveAfter(t, branches, `{"cents":5,"n":0}`, `"cents":5`, share, mend).want(0).lines(), `"share":10`)
		})
	}
	t.Run("before a split", func(t *testing.T) {
		const job = "steps: [flat_map: {items: '1..int(2 / n)', as: item}, " + sum + "]\nsink: {stdout: {}}"
		rows := redriveAfter(t, job, `{"cents":5,"n":0}`+"\n"+`{"cents":100,"n":2}`, `"cents":100`, "[flat_map", "[set: {n: 1}, flat_map").want(0).lines()
		history{t: t}.wantRows(rows, `"cents":105`, `"cents":110`)
	})
}

func TestOnlyTheLettersOnTheWayToATotalDecideOnAnArray(t *testing.T) {
	const share, sum = "set: {share: '10 / (n + ${MEND:-0})'}", "aggregate: {name: all, fields: {cents: sum(cents)}}"
	const array, detail = `[{"cents":100,"n":1},{"cents":5,"n":0}]`, "{name: detail, steps: [" + share + "], stdout: {}}"
	t.Run("both branches", func(t *testing.T) {
		redriveAfter(t, "sink: [{name: totals, steps: ["+share+", "+sum+"], stdout: {}}, "+detail+"]", array, `{"cents":100}`).want(exitFailure, "count twice")
	})
	t.Run("the other branch", func(t *testing.T) {
		run := redriveAfter(t, "sink: [{name: totals, steps: ["+sum+"], stdout: {}}, "+detail+"]", array, `{"cents":105}`).want(0)
		history{t: t}.wantRows(run.lines(), `"share":5`, `"share":10`)
	})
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
