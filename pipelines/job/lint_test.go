package job_test

import (
	"regexp"
	"strings"
	"testing"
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
		`9:13: filter is "uper(a) == $meta.tag"; cannot read the expression: there is no function uper; did you mean upper?`,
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
