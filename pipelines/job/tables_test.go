package job_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// onTable is a job whose source has these further keys, and which prints its changes.
func onTable(keys, steps string) string {
	return strings.Replace(header, "stdout: {}", "stdout: {format: debezium}", 1) + "    " + strings.ReplaceAll(keys, "\n", "\n    ") + "\nsteps:\n" + steps
}

// wantTable applies the changes that a job prints, and compares the rows that remain.
func wantTable(t *testing.T, text string, bodies []string, want ...string) {
	t.Helper()
	lines, err := run(t, text, bodies...)
	testkit.Must(t, err)
	counts := map[string]int{}
	for _, line := range lines {
		var change struct{ Before, After json.RawMessage }
		testkit.Must(t, json.Unmarshal([]byte(line), &change))
		counts[string(change.Before)]--
		counts[string(change.After)]++
	}
	var got []string
	for row, n := range counts {
		if row != "null" && n != 0 {
			got = append(got, strings.Repeat(row, max(n, 0)))
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const byRevision = "key: id\nversion: rev\ncolumns: {amount: decimal}"

var editedOrders = []string{
	`{"id":1,"rev":1,"province":"浙江","buyer":7,"amount":19.90,"status":"paid"}`,
	`{"id":2,"rev":2,"province":"江苏","buyer":7,"amount":"9.90","status":"refunded"}`,
	`{"id":2,"rev":1,"province":"江苏","buyer":7,"amount":"9.90","status":"paid"}`,
	`{"id":3,"rev":1,"province":"安徽","buyer":7,"amount":100,"status":"paid"}`,
	`{"id":3,"rev":2,"province":"浙江","buyer":7,"amount":0.10,"status":"paid"}`,
	`{"id":4,"rev":1,"buyer":8,"amount":5,"status":"paid"}`,
}

func TestTotalsFollowOrdersThatChange(t *testing.T) {
	wantTable(t, onTable(byRevision, `  - filter: status == "paid"
  - aggregate: {name: gmv, key: province, fields: {gmv: sum(amount), n: count(), buyers: count_distinct(buyer), most: max(amount)}}
`), editedOrders, `{"buyers":1,"gmv":20.00,"most":19.90,"n":2,"province":"浙江"}`, `{"buyers":1,"gmv":5,"most":5,"n":1,"province":null}`)
}

func TestTheTopOfATableHasTheLatestRows(t *testing.T) {
	wantTable(t, onTable(byRevision, "  - top: {name: best, size: 2, by: amount}\n  - map: {id: id, rank: rank}\n"), editedOrders, `{"id":1,"rank":1}`, `{"id":2,"rank":2}`)
}

func TestAnAggregateAfterARunningOneCountsEachKeyOnce(t *testing.T) {
	const steps = `  - aggregate: {name: latest, key: id, fields: {cents: last(cents), status: last(status)}}
  - filter: status == "paid"
  - aggregate: {name: all, fields: {cents: sum(cents), orders: count()}}
`
	wantTable(t, onTable("event_time: {field: ts}", steps), []string{
		`{"id":1,"cents":1990,"status":"paid","ts":1700000000000}`, `{"id":1,"cents":990,"status":"paid","ts":1700000001000}`,
		`{"id":2,"cents":5,"status":"paid","ts":1700000001000}`, `{"id":2,"cents":7,"status":"paid","ts":1700000002000}`,
		`{"id":1,"cents":990,"status":"refunded","ts":1700000002000}`,
	}, `{"cents":7,"orders":1}`)
	for _, change := range [][2]string{{"name: all,", "name: all, window: {tumbling: 1d},"}, {`filter: status == "paid"`, "deduplicate: {name: d, key: id, within: 1h}"}} {
		_, err := load(t, header+"steps:\n"+strings.Replace(steps, change[0], change[1], 1), "127.0.0.1:1", nil)
		testkit.WantError(t, err, `would count each update of the running aggregate "latest"`)
	}
}

func TestALateRecordCorrectsAWindowThatIsKept(t *testing.T) {
	job := onTable("event_time: {field: ts, max_delay: 0s}", "  - aggregate: {name: sums, key: shop, window: {tumbling: 10s, keep: 1m}, fields: {cents: sum(cents), orders: count()}}\n  - filter: orders > 1\n")
	order := func(cents, second int) string {
		return fmt.Sprintf(`{"shop":"a","cents":%d,"ts":%d}`, cents, 1700000000000+1000*second)
	}
	wantTable(t, job, []string{order(1, 0), order(2, 30), order(4, 9)},
		`{"cents":5,"orders":2,"shop":"a","window_end":"2023-11-14T22:13:30Z","window_start":"2023-11-14T22:13:20Z"}`)
	_, err := run(t, job, order(1, 0), order(2, 70), order(4, 9))
	testkit.WantError(t, err, "offset 2", "late")
}

func TestALifetimeEndsOnTheSameRowsHoweverTheInputWasRead(t *testing.T) {
	rows := []string{`{"id":"future","ts":4000000000000}`}
	for i := range 3000 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"ts":%d}`, i, 1700000000000+60_000*i))
	}
	for _, delay := range []string{"", ", max_delay: 1s"} {
		wantTable(t, onTable("key: id\nlifetime: 1h\nevent_time: {field: ts"+delay+"}", "  - aggregate: {name: n, fields: {n: count()}}\n"), rows, `{"n":61}`)
	}
}

func TestARecordGetsTheCurrentRowOfATable(t *testing.T) {
	shops := writeInput(t, "shops.csv", "id,city\n1,Ningbo\n2,Wuxi\n1,Hangzhou\n")
	join := header + "steps:\n  - join: {name: seller, source: {file: {path: " + shops + ", key: id, columns: {id: bigint}}}, %s}\n  - map: {n: n, city: '%s'}\n"
	orders := []string{`{"n":1,"shop":1}`, `{"n":2,"shop":"3"}`, `{"n":3}`}
	for _, how := range []string{"", ", broadcast: {}"} {
		wantLines(t, fmt.Sprintf(join, "key: shop, other_key: id"+how, "seller.city"), orders, `{"n":1,"city":"Hangzhou"}`)
		wantLines(t, fmt.Sprintf(join, "key: shop, other_key: id, keep_unmatched: true"+how, "seller.city"), orders,
			`{"n":1,"city":"Hangzhou"}`, `{"n":2,"city":null}`, `{"n":3,"city":null}`)
	}
	wantLines(t, fmt.Sprintf(join, "broadcast: {}", "map(seller, .city)"), orders[:1], `{"n":1,"city":["Hangzhou","Wuxi"]}`)
}

func TestTablesAreJoinedByAnyField(t *testing.T) {
	offices := writeInput(t, "offices.jsonl", `{"name":"east","province":"浙江"}`+"\n"+`{"name":"west","province":"浙江"}`+"\n")
	wantTable(t, onTable(byRevision, "  - join: {name: office, source: {file: {path: "+offices+", key: name}}, key: province}\n  - map: {id: id, office: office.name}\n"), editedOrders,
		`{"id":1,"office":"east"}`, `{"id":1,"office":"west"}`, `{"id":3,"office":"east"}`, `{"id":3,"office":"west"}`)
}

func TestOneJobReadsTheChangesOfAnother(t *testing.T) {
	changes, err := run(t, onTable(byRevision, "  - map: {id: id, amount: amount}\n"), editedOrders...)
	testkit.Must(t, err)
	wantTable(t, onTable("format: debezium\nkey: id", "  - aggregate: {name: all, fields: {amount: sum(amount)}}\n"), changes, `{"amount":34.90}`)

	changes, err = run(t, onTable(byRevision, "  - aggregate: {name: n, key: province, fields: {n: count()}}\n"), editedOrders...)
	testkit.Must(t, err)
	wantTable(t, onTable("format: debezium\nkey: province", "  - filter: n == 1\n"), changes, `{"n":1,"province":"江苏"}`, `{"n":1,"province":null}`)
}

func TestRowsThatWouldGiveAWrongTableAreBad(t *testing.T) {
	for _, test := range []struct {
		keys, step, cause string
		bodies            []string
	}{
		{"key: id", "aggregate: {name: a, fields: {most: max(c)}}", "cannot compare text with numbers", []string{`{"id":1,"c":5}`, `{"id":2,"c":"abc"}`}},
		{"format: canal\nkey: id", "filter: true", "set key: [id, line]", []string{`{"type":"INSERT","table":"t","pkNames":["id","line"],"data":[{"id":"1","line":"1"}]}`}},
		{"format: debezium\nkey: id\ncolumns: {c: decimal}", "filter: true", "decimal.handling.mode=string", []string{`{"op":"c","after":{"id":1,"c":"B9A="}}`}},
	} {
		_, err := run(t, onTable(test.keys, "  - "+test.step+"\n"), test.bodies...)
		testkit.WantError(t, err, test.cause)
	}
}

func TestASinkNeverMixesTheRowsOfTwoJobs(t *testing.T) {
	const total = "  - aggregate: {name: n, key: a, fields: {n: count()}}\n"
	input, server := writeInput(t, "in.jsonl", `{"id":1,"a":1,"b":2}`+"\n"), miniredis.RunT(t)
	for _, steps := range [][2]string{
		{"  - filter: a == 1\n", "  - filter: a == 2\n"},
		{"  - set: {b: 1}\n", "  - set: {b: 2}\n"},
		{"  - remove: [b]\n", "  - remove: [c]\n"},
		{total, total + "  - filter: n > 1\n"},
		{total, total + "zone: Asia/Shanghai\n"},
	} {
		key := map[bool]string{false: "id", true: "a"}[steps[0] == total]
		for _, sink := range []string{"stdout: {format: debezium}", "redis: {url: 'redis://" + server.Addr() + "', writes: {set: {key: " + key + "}}}"} {
			head := fmt.Sprintf("name: test\ncheckpoint: {store: %s/job.db}\nsource: {file: {path: %s, key: id}}\nsink: {%s}\nsteps:\n", t.TempDir(), input, sink)
			runWith := func(steps string) error {
				p, err := load(t, head+steps, "", new(testkit.Log))
				testkit.Must(t, err)
				return p.Run(t.Context())
			}
			testkit.Must(t, runWith(steps[0]))
			testkit.WantError(t, runWith(steps[1]), "reset the job")
			testkit.Must(t, runWith(steps[0]))
		}
	}
}

func TestRedisLosesWhatATableLoses(t *testing.T) {
	server := miniredis.RunT(t)
	testkit.Must(t, server.Set("order:2", "from an earlier commit"))
	server.HSet("h:2", "amount", "1", "other", "stays")
	_, err := server.ZAdd("ranks", 1, "2")
	testkit.Must(t, err)
	const ifPaid = `, when: status == "paid"}`
	job := redisJob(server.Addr(), `set: {key: '"order:" + string(id)', value: amount`+ifPaid, `hash: {key: '"h:" + string(id)', fields: {amount: amount}`+ifPaid,
		`sorted_set: {key: '"ranks"', member: id, score: amount`+ifPaid)
	_, err = run(t, strings.Replace(job, "stop: latest", "stop: latest\n    key: id\n    version: rev", 1), editedOrders[:3]...)
	testkit.Must(t, err)
	keys := slices.DeleteFunc(server.Keys(), func(key string) bool { return strings.HasPrefix(key, "sluice:") })
	ranks, _ := server.ZMembers("ranks")
	fields, _ := server.HKeys("h:2")
	if got := fmt.Sprint(keys, ranks, fields, server.HGet("h:1", "amount")); got != "[h:1 h:2 order:1 ranks] [1] [other]19.90" {
		t.Errorf("got %s", got)
	}
}

func TestWhatCannotFollowATableIsRefused(t *testing.T) {
	const toMySQL = "mysql: {url: 'mysql://root@127.0.0.1:1/db', table: t"
	for _, test := range []struct{ keys, steps, sink, cause string }{
		{"key: id", "filter: true", "stdout: {}", "set format: debezium"},
		{"", "filter: true", "", "needs a table"},
		{"version: rev", "filter: true", "stdout: {}", "key"},
		{"format: canal", "filter: true", "", "needs key"},
		{"key: id", "deduplicate: {name: d, key: id, within: 1h}", "", "put a changes step before it"},
		{"key: id", "aggregate: {name: a, window: {tumbling: 1s}, fields: {n: count()}}", "", "a window needs a stream"},
		{"key: id", "aggregate: {name: a, fields: {n: last(x)}}", "", "cannot follow rows that change"},
		{"key: id", "set: {id: 1}", "", "each row must keep the table's key"},
		{"key: id", "map: {name: name}", toMySQL + "}", "one row would overwrite another"},
		{"key: id", "map: {id: id, name: name}", toMySQL + ", key: name}", "name is not part of the table's key"},
		{"key: id", "filter: true", "redis: {url: 'redis://127.0.0.1:1', writes: {increment: {key: id}}}", "set, hash or sorted_set"},
	} {
		text := onTable(test.keys, "  - "+test.steps+"\n")
		if test.sink != "" {
			text = strings.Replace(text, "stdout: {format: debezium}", test.sink, 1)
		}
		_, err := load(t, text, "127.0.0.1:1", nil)
		testkit.WantError(t, err, test.cause)
	}
}

func writeInput(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
