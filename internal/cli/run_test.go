package cli

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestTheSummaryCountsWhatHappened(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	feed(t, `{"shop":"a","status":"paid","cents":1,"ts":1700000000000}
{"shop":"a","status":"paid","cents":2,"ts":1700000030000}
{"shop":"a","status":"paid","cents":4,"ts":1700000000000}
not JSON`, "produce", "-t", "orders").want(0)
	start(t, "run", boundedTotals(t)).want(exitFailure, "msg=failed read=", "offset 2", "too late")

	for name, keys := range map[string]string{
		"at checkpoints": "sink: {stdout: {}}",
		"at once":        "sink: {stdout: {}}\ndelivery: at_least_once",
		"staged":         "sink: {file: {path: out}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			steps, _, _ := strings.Cut(string(demoJob), "sink:")
			file := writeFile(t, "job.yaml", steps+keys+"\nbad_records: {dead_letters: {file: {path: dead}}}\nlate_records: {action: drop}\n")
			if run := start(t, "run", "--fresh", file).want(0, "msg=finished read=3 written=2 late=1 bad=1 unmatched=0 took=", " rate="); run.stderr.Has("\x1b") {
				t.Errorf("a plain log has escapes: %q", &run.stderr)
			}
		})
	}
}

func behind(read, lag int64, stages ...pipelines.StageHealth) pipelines.Health {
	return pipelines.Health{Phase: pipelines.Running, Read: read, Queues: []pipelines.QueueHealth{{Lag: lag}, {}}, Stages: stages}
}

// measureAll takes a reading each second.
func measureAll(readings ...pipelines.Health) (last status) {
	var m meter
	for i, health := range readings {
		last = m.measure(health, time.Unix(int64(i), 0))
	}
	return last
}

func TestTheMeterGoesByTheRecentPace(t *testing.T) {
	if s := measureAll(behind(0, 9000), behind(8000, 1000), behind(8100, 900), behind(8200, 800), behind(8300, 700)); s.rate != 100 || outlook(&s) != "92%  7s left" {
		t.Errorf("got %d/s and %q", s.rate, outlook(&s))
	}
	if s := measureAll(behind(0, 1000), behind(5, 500)); s.rate != 5 || outlook(&s) != "50%  1s left" {
		t.Errorf("with a filter on the broker, got %d/s and %q", s.rate, outlook(&s))
	}
	if s := measureAll(behind(0, 0)); outlook(&s) != "0%" {
		t.Errorf("at the start, got %q", outlook(&s))
	}
}

func TestSilenceIsExplainedOnlyWhenTimeStandsStill(t *testing.T) {
	at := func(second int64, waitingFor string) pipelines.StageHealth {
		return pipelines.StageHealth{Name: "sum", Watermark: time.Unix(second, 0).UTC(), WaitingFor: waitingFor}
	}
	outage := behind(1, 0, at(1, ""))
	outage.Err = errors.New("down")
	for name, c := range map[string]struct {
		then, now pipelines.Health
		want      string
	}{
		"quiet topic":    {behind(1, 0, at(1, "")), behind(1, 0, at(1, "")), "stands at 1970-01-01T00:00:01Z"},
		"quiet queue":    {behind(1, 0, at(1, "queue 3")), behind(1, 0, at(1, "queue 3")), "queue 3"},
		"empty topic":    {behind(0, 0, pipelines.StageHealth{WaitingFor: "queue 0"}), behind(0, 0, pipelines.StageHealth{WaitingFor: "queue 0"}), "Waiting for messages"},
		"time runs on":   {behind(1, 0, at(1, "")), behind(1, 0, at(2, "")), ""},
		"still reading":  {behind(1, 0, at(1, "")), behind(2, 0, at(1, "")), ""},
		"has no windows": {behind(1, 0), behind(1, 0), ""},
		"in an outage":   {outage, outage, ""},
	} {
		got := strings.Join(measureAll(c.then, c.now, c.now, c.now).silence, " ")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPlainLogsComeEveryTenSecondsAndExplainASilenceOnce(t *testing.T) {
	var log testkit.Log
	var m meter
	v := logView{log: log.Logger()}
	for second := range int64(35) {
		v.update(m.measure(behind(0, 0), time.Unix(second, 0)))
	}
	if strings.Count(log.String(), "msg=running") != 3 || strings.Count(log.String(), "Waiting for messages") != 1 {
		t.Errorf("got %s", &log)
	}
}
