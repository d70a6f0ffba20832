package job_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job/connectors"
)

func TestEveryFaultIsReportedOnceAtItsPlace(t *testing.T) {
	_, err := load(t, `name: my job
source:
  pull:
    name_servers: 127.0.0.1:1
    topic: orders
    event_time: {field: ts, max_delay: 5}
steps:
  - filtre: a
  - filter: uper(a) == $meta.tag
  - aggregate: {name: n, key: shop, window: {session: 1m, zone: UTC}, fields: {n: count()}}
  - map: {a: shp, b: $meta.tag}
  - deduplicate: {name: n, key: a, within: 1h}
sink:
  - stdout: {}
  - postgres: {url: "postgres://127.0.0.1:1/db", table: t, columns: {a: a}, key: b}
checkpoint: {lease: 1ms}
`, "", nil)
	want := []string{
		`1:7: the job's name is "my job"`,
		`3:3: pull needs a value for group`,
		`4:5: pull has no key "name_servers"; did you mean nameservers?`,
		`6:40: max_delay is "5"; give a duration with its unit`,
		`8:5: steps has no key "filtre"; did you mean filter?`,
		`9:13: there is no function uper; did you mean upper?`,
		`10:5: a time zone or an offset applies only to`,
		`11:14: the records have no field "shp" here; did you mean shop?`,
		`11:22: these records come from no single message`,
		`12:25: another step or sink is called "n"`,
		`15:5: another step or sink is called "sink"`,
		`15:5: the key names "b"`,
		`16:21: the lease is 1ms`,
	}
	if err == nil {
		t.Fatal("got no error")
	}
	got := strings.Split(regexp.MustCompile(`(?m)^.*job.yaml:`).ReplaceAllString(err.Error(), ""), "\n")
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || !strings.HasPrefix(got[i], want[i]) {
			t.Fatalf("fault %d differs in\n%s", i+1, strings.Join(got, "\n"))
		}
	}
}

func FuzzLoadNeverPanics(f *testing.F) {
	paths, _ := filepath.Glob("../../examples/*/*.yaml")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		testkit.Must(f, err)
		f.Add(string(text))
	}
	f.Add(timed + fmt.Sprintf(joinPayments, "window: {sliding: 1m, every: 1s}") + "late_records: {sink: {stdout: {}}}")
	f.Add("name: a\nsteps: &s [{join: {steps: *s}}]")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := load(t, text, "127.0.0.1:1", nil); (p == nil) == (err == nil) {
			t.Errorf("got %v and %v", p, err)
		}
	})
}

// Every step and sink is built even after a fault, so each must bear any of its keys being absent or wrong.
func TestNoSpoiltLineOfAStarterCausesAPanic(t *testing.T) {
	var components []build.Component
	for _, component := range connectors.All() {
		components = append(components, build.Component(component))
	}
	format, err := jobfile.NewFormat(components)
	testkit.Must(t, err)
	sources, steps, sinks := format.Kinds()
	for i, step := range steps {
		text, err := format.Starter(jobfile.Starter{Name: "job", Source: sources[i%len(sources)], Steps: []string{step}, Sink: sinks[i%len(sinks)]})
		testkit.Must(t, err)
		text = strings.ReplaceAll(text, "   # ", "   ") + "late_records: {sink: {stdout: {}}}\n"
		for line := range strings.Lines(text) {
			key, _, _ := strings.Cut(line, ":")
			for _, spoilt := range []string{"", key + ":\n", key + ": -1\n", key + ": [[]]\n", key + ": {a: b}\n"} {
				_, err := load(t, strings.Replace(text, line, spoilt, 1), "127.0.0.1:1", nil)
				if err != nil && !strings.Contains(err.Error(), "job.yaml:") {
					t.Errorf("with %q for %q, a fault has no place: %v", spoilt, line, err)
				}
			}
		}
	}
}
