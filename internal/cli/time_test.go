package cli

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// timedJob writes a job that prints its rows.
func timedJob(t *testing.T, source, steps string) string {
	return writeFile(t, "job.yaml", "name: timed\nsource: "+source+"\nsteps: "+steps+"\nsink: {stdout: {}}\ncheckpoint: {interval: 50ms}\n")
}

// topicSource gives the keys of a source that reads a topic in a group of the same name.
func topicSource(topic, more string) string {
	return fmt.Sprintf(`{pull: {nameservers: "${NAMESRV}", topic: %s, group: %[1]s, %s}}`, topic, more)
}

const countEach10s = "[{aggregate: {name: n, window: {tumbling: 10s}, fields: {n: count()}}}, {map: {n: n}}]"

// stamped gives a line for each time, which is in milliseconds after a round one.
func stamped(times ...int) string {
	var lines strings.Builder
	for id, at := range times {
		fmt.Fprintf(&lines, `{"id":%d,"ts":%d}`+"\n", id, 1_700_000_000_000+at)
	}
	return lines.String()
}

func TestABoundedInputWithNoMaxDelayHasNoLateRecords(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	input := writeFile(t, "in.jsonl", stamped(1000, 12_000, 9000, 3_600_000, 2000))
	start(t, "produce", "-t", "orders", input).want(0)
	for _, source := range []string{"{file: {path: in.jsonl, event_time: {field: ts}}}", topicSource("orders", "stop: latest, event_time: {field: ts}")} {
		file := timedJob(t, source, countEach10s)
		start(t, "try", file, "--input", input).wantLines(`{"n":3}`, `{"n":1}`, `{"n":1}`)
		start(t, "run", file).wantLines(`{"n":3}`, `{"n":1}`, `{"n":1}`)
	}
}

func TestAnEndlessInputWithNoMaxDelayWaitsFiveSeconds(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	file := timedJob(t, topicSource("orders", "event_time: {field: ts}"), countEach10s)
	input := writeFile(t, "in.jsonl", stamped(14_999, 9999, 15_000))
	start(t, "try", file, "--input", input).wantLines(`{"n":1}`, `{"n":2}`)
	start(t, "produce", "-t", "orders", input).want(0)
	run := start(t, "run", file).await(`{"n":1}`)
	feed(t, stamped(9999), "produce", "-t", "orders").want(0)
	run.want(exitFailure, "offset 3: late record: it came 1ms too late", "a max_delay of 5.001s")
	feed(t, stamped(15_000, 9999), "try", file, "--input", "-").want(exitFailure, "line 2: late record: it came 1ms too late")
}

func TestDeduplicatePassesDistinctRecordsInAnyOrder(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	file := timedJob(t, topicSource("orders", "event_time: {field: ts, max_delay: 0s}"), "[{deduplicate: {name: d, key: id, within: 1h}}, {map: {id: id}}]")
	input := stamped(50, 4, 60_000, 0) + stamped(50, 4)
	got := feed(t, input, "try", file, "--input", "-").want(0, "6 read, 0 late").lines()
	slices.Sort(got)
	if !slices.Equal(got, []string{`{"id":0}`, `{"id":1}`, `{"id":2}`, `{"id":3}`}) {
		t.Errorf("got %q", got)
	}
}

func TestFilesMayOverlapInTime(t *testing.T) {
	isolate(t, "")
	for part := 1; part <= 10; part++ {
		writeFile(t, fmt.Sprintf("part-%d.jsonl", part), stamped(10_000+part, 20_000+part, 30_000+part))
	}
	writeFile(t, "part-11.jsonl", stamped(0, 10_000))
	for _, delay := range []string{"", ", max_delay: 1s"} {
		file := timedJob(t, "{file: {path: part-*.jsonl, event_time: {field: ts"+delay+"}}}", countEach10s)
		start(t, "try", file, "--input", "part-*.jsonl").wantLines(`{"n":1}`, `{"n":11}`, `{"n":10}`, `{"n":10}`)
	}
	start(t, "run", "job.yaml").wantLines(`{"n":1}`, `{"n":11}`, `{"n":10}`, `{"n":10}`)

	file := timedJob(t, "{file: {path: part-*.jsonl}}", "[{filter: id == 0}, {map: {part: ts % 100}}]")
	if got := strings.Join(start(t, "try", file, "--input", "part-*.jsonl").want(0).lines(), ""); !strings.Contains(got, `{"part":9}{"part":10}`) {
		t.Errorf("the files were read in the order %s", got)
	}
}

func TestShortWindowsKeepTheirSizeWhenTheClocksGoBack(t *testing.T) {
	isolate(t, "")
	writeFile(t, "in.jsonl", `{"ts": "2026-11-01T01:55:00-04:00"}
{"ts": "2026-11-01T01:05:00-05:00"}
{"ts": "2026-11-01T01:55:00-05:00"}`)
	file := timedJob(t, "{file: {path: in.jsonl, event_time: {field: ts}}}", "{aggregate: {name: a, window: {tumbling: 10m, zone: America/New_York}, fields: {n: count()}}}")
	start(t, "run", file).wantLines(
		`{"window_start":"2026-11-01T01:50:00-04:00","window_end":"2026-11-01T01:00:00-05:00","n":1}`,
		`{"window_start":"2026-11-01T01:00:00-05:00","window_end":"2026-11-01T01:10:00-05:00","n":1}`,
		`{"window_start":"2026-11-01T01:50:00-05:00","window_end":"2026-11-01T02:00:00-05:00","n":1}`)
}

func TestABacklogJoinsWithAFileThatHasNoTimes(t *testing.T) {
	broker := embedded(t, rocketmqtest.Config{}, 1).Brokers()[0]
	orders := []string{`{"id":1,"shop":"A"}`, `{"id":2,"shop":"B"}`}
	for _, order := range orders {
		broker.Append("orders", 0, rocketmqtest.Message{Body: []byte(order), Stored: time.Now().Add(-time.Hour)})
	}
	writeFile(t, "shops.csv", "shop,city\nA,Suzhou\nA,Hangzhou\n")
	const join = "[{join: {name: d, source: {file: {path: shops.csv}}, key: shop, %s}}, {map: {id: id, city: d.city}}]"
	file := timedJob(t, topicSource("orders", "stop: latest"), fmt.Sprintf(join, "latest: {}"))
	start(t, "try", file, "--input", writeFile(t, "in.jsonl", strings.Join(orders, "\n")), "--input", "d=shops.csv").want(0, "1 unmatched").wantLines(`{"id":1,"city":"Hangzhou"}`)
	start(t, "run", file).want(0, "unmatched=1").wantLines(`{"id":1,"city":"Hangzhou"}`)

	for _, kind := range []string{"within: {before: 1h}", "window: {tumbling: 1d}"} {
		start(t, "lint", timedJob(t, topicSource("orders", ""), fmt.Sprintf(join, kind))).want(exitUsage, "one side is a file with no event time")
	}
}

func TestATrialHonoursTheQueuesStoreTimesAndTagsOfItsSample(t *testing.T) {
	broker := embedded(t, rocketmqtest.Config{}, 2).Brokers()[0]
	stored := time.Now().Add(-time.Hour).Truncate(time.Minute)
	// The senders of queue 1 are half a minute behind.
	for i, at := range []int{30_000, 0, 40_000, 1000, 41_000, 10_000} {
		broker.Append("orders", i%2,
			rocketmqtest.Message{Body: []byte(stamped(at)), Tag: "paid", Stored: stored.Add(time.Duration(i) * 4 * time.Second)},
			rocketmqtest.Message{Body: []byte("not JSON"), Tag: "other", Stored: stored.Add(time.Duration(i) * 4 * time.Second)})
	}
	sample := writeFile(t, "sample.jsonl", start(t, "tail", "-t", "orders", "--from", "earliest", "--json").want(0).stdout.String())
	for keys, want := range map[string][]string{
		"tags: paid, event_time: {field: ts, max_delay: 1s}": {`{"n":2}`, `{"n":1}`, `{"n":1}`, `{"n":2}`},
		`sql: "TAGS = 'paid'"`:                               {`{"n":3}`, `{"n":2}`, `{"n":1}`},
	} {
		file := timedJob(t, topicSource("orders", "stop: latest, "+keys), countEach10s)
		start(t, "try", file, "--input", sample).wantLines(want...)
		t.Chdir(t.TempDir())
		start(t, "run", "--fresh", timedJob(t, topicSource("orders", "stop: latest, "+keys), countEach10s)).wantLines(want...)
		sample = writeFile(t, "sample.jsonl", start(t, "tail", "-t", "orders", "--from", "earliest", "--json").want(0).stdout.String())
	}
}

func TestAJobOnAPipeFailsIfAStopLosesItsWindows(t *testing.T) {
	isolate(t, "")
	in, out := io.Pipe()
	defer out.Close()
	run := startOn(t, in, nil, nil, "run", timedJob(t, `{file: {path: "-", event_time: {field: ts}}}`, countEach10s))
	_, err := io.WriteString(out, stamped(0, 20_000))
	testkit.Must(t, err)
	run.await(`{"n":1}`).interrupt().want(exitFailure, "stopped before the end of standard input", "open windows")
}

func TestAJobSaysThatItsSavedWatermarkIsAheadOfTheClock(t *testing.T) {
	broker := embedded(t, rocketmqtest.Config{}, 1).Brokers()[0]
	send := func(at, stored time.Time) {
		broker.Append("orders", 0, rocketmqtest.Message{Body: fmt.Appendf(nil, `{"ts":%d}`, at.UnixMilli()), Stored: stored})
	}
	// Only a broker whose clock was wrong too can bring this about. Under format 1 one record could.
	now, ahead := time.Now().Add(-time.Minute), time.Now().Add(30*time.Minute)
	send(now, now)
	send(ahead, ahead)
	file := timedJob(t, topicSource("orders", "event_time: {field: ts}"), countEach10s)
	start(t, "run", file).await(`{"n":1}`).interrupt().want(0)

	p, err := job.Load(file, job.Options{Logger: new(testkit.Log).Logger()})
	testkit.Must(t, err)
	quiet := testkit.Start(t, p.Run)
	testkit.Await(t, "health fails", func() bool { return p.Health().Err != nil })
	testkit.WantError(t, p.Health().Err, "ahead of this worker's clock")
	testkit.Must(t, quiet.Stop())

	send(now, now)
	start(t, "run", file).want(exitFailure, "level=ERROR msg=\"event time is ahead of the clock\"", "ahead of this worker's clock, so records are late", "sluice reset FILE --to TIME --state drop")
	start(t, "reset", file, "--offset", "broker-a/0=2", "--state", "drop", "--partial-totals", "--yes").want(0)
	send(time.Now(), time.Now())
	start(t, "run", file).await(`{"n":1}`).interrupt().want(0, "late=0")
}

// awaitWatermark sends a line with the present time, again and again, until the job's first stage has saved a watermark after a time.
func awaitWatermark(t *testing.T, file, topic string, after time.Time) {
	testkit.Await(t, "event time moves on", func() bool {
		feed(t, fmt.Sprintf(`{"id":0,"ts":%d}`, time.Now().UnixMilli()), "produce", "-t", topic).want(0)
		contents := decodeLines[admin.Contents](start(t, "inspect", file, "--json"))[0]
		return contents.Stages[0].Watermark.After(after)
	})
}

// checkStalledPayments lets the payments' queue go idle, and event time move on, before a payment comes.
func checkStalledPayments(t *testing.T, store string) {
	const timing = "event_time: {field: ts, max_delay: 0s}"
	file := writeFile(t, "job.yaml", `name: stall
source: `+topicSource("stall_orders", timing)+`
steps:
  - join: {name: pay, source: `+topicSource("stall_payments", timing)+`, key: id, within: {after: 15m}, keep_unmatched: true}
  - map: {id: id, paid: pay != null}
sink: {stdout: {}}
idle_after: 1ms
checkpoint: {store: "`+store+`", interval: 50ms}
`)
	placed := time.Now().Add(-30 * time.Second)
	feed(t, fmt.Sprintf(`{"id":2,"ts":%d}`, placed.UnixMilli()), "produce", "-t", "stall_payments", "--create", "--queues", "1").want(0)
	feed(t, fmt.Sprintf(`{"id":1,"ts":%d}`, placed.UnixMilli()), "produce", "-t", "stall_orders", "--create", "--queues", "1").want(0)
	run := start(t, "run", file).await("tasks=")
	awaitWatermark(t, file, "stall_orders", placed.Add(20*time.Second))
	feed(t, fmt.Sprintf(`{"id":1,"ts":%d}`, placed.Add(time.Second).UnixMilli()), "produce", "-t", "stall_payments").want(0)
	testkit.Await(t, "the payment has been judged", func() bool { return run.run.Ended() || run.stdout.Has("paid") || run.stderr.Has("too late") })
	run.interrupt().wantLines(`{"id":1,"paid":true}`)
}

// checkWrongClock lets every queue go idle after one record from the future, and then sends good ones.
func checkWrongClock(t *testing.T, store string) {
	file := writeFile(t, "job.yaml", `name: clock
source: `+topicSource("clock", "event_time: {field: ts, max_delay: 0s}")+`
steps:
  - filter: id > 0
  - aggregate: {name: n, window: {tumbling: 1s}, fields: {n: count()}}
  - map: {n: n}
sink: {stdout: {}}
idle_after: 1ms
checkpoint: {store: "`+store+`", interval: 50ms}
`)
	line := func(at time.Time) string { return fmt.Sprintf(`{"id":1,"ts":%d}`+"\n", at.UnixMilli()) }
	began := time.Now().Add(-time.Minute)
	feed(t, line(began)+line(time.Now().Add(30*time.Minute)), "produce", "-t", "clock", "--create", "--queues", "2", "--message-group", "one queue").want(0)
	run := start(t, "run", file, "--listen", "127.0.0.1:0").await("tasks=")
	root := regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(run.stderr.String())[1]
	testkit.Await(t, "the queues are idle", func() bool {
		_, status := fetch(t, root+"status")
		return strings.Contains(status, `"watermark"`)
	})
	run.interrupt().want(0)
	if decodeLines[admin.Contents](start(t, "inspect", file, "--json"))[0].Stages[0].Watermark.IsZero() {
		t.Fatal("the stop has not saved how far event time had come")
	}

	run = start(t, "run", file)
	feed(t, strings.Repeat(line(began.Add(time.Second)), 4), "produce", "-t", "clock").want(0)
	feed(t, strings.Repeat(line(time.Now()), 2), "produce", "-t", "clock").want(0)
	testkit.Await(t, "the records have been judged", func() bool { return run.run.Ended() || run.stdout.Has(`{"n":4}`) || run.stderr.Has("too late") })
	run.interrupt().wantLines(`{"n":1}`, `{"n":4}`)
}

func TestAStalledPaymentAndAWrongClockHarmNothing(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	store := "redis://" + miniredis.RunT(t).Addr() // which can be inspected while the job runs
	checkStalledPayments(t, store)
	checkWrongClock(t, store)
}
