package job_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestTextIsUTF8UnlessACharsetIsNamed(t *testing.T) {
	in := []string{"{\"city\":\"\xb1\xb1\xbe\xa9\"}", "{\"city\":\"\xb9\xe3\xd6\xdd\"}"}
	wantLines(t, withKeys("[]", "charset: gbk"), in, `{"city":"北京"}`, `{"city":"广州"}`)
	_, err := run(t, header, in...)
	testkit.WantError(t, err, "offset 0", "not UTF-8", "charset")
	_, err = run(t, withKeys("[]", "charset: gbk"), "{\"city\":\"\xb1\"}")
	testkit.WantError(t, err, "not valid in the charset gbk")
}

func TestWhatFastjsonWritesIsReadAsItReadsIt(t *testing.T) {
	wantLines(t, withKeys("{set: {n: 'qty[31]'}}"), []string{`{"id":7,"qty":{31:2,32:1}}`}, `{"id":7,"qty":{"31":2,"32":1},"n":2}`)
	wantLines(t, withKeys("[{flat_map: {items: items}}, {aggregate: {name: a, fields: {cents: sum(price.cents)}}}]"),
		[]string{`{"items":[{"price":{"cents":500}},{"price":{"$ref":"$.items[0].price"}}]}`}, `{"cents":1000}`, `{"cents":500}`)
}

func TestAnArrayGivesEachOfItsRecords(t *testing.T) {
	in := []string{`[{"id":1}, {"id":2}]`, `[]`, `{"id":3}`}
	for _, steps := range []string{"[]", "{flat_map: {items: $env}}"} {
		wantLines(t, withKeys(steps), in, `{"id":1}`, `{"id":2}`, `{"id":3}`)
	}
	wantRows(t, "steps: [{aggregate: {name: a, window: {tumbling: 10s}, fields: {n: count(), tag: max($meta.tag)}}}, {remove: window_end}]",
		orders(`[{"t":11},{"t":1},{"t":2}] [] {"t":12}`), "{window_start:00:00Z,n:2,tag:tag} {window_start:00:10Z,n:2,tag:tag}")
}

func TestALogLineIsText(t *testing.T) {
	in := []string{`2026-01-02 15:04:05 ERROR took 12.50 ms`, `2026-01-02 15:04:06 INFO up`}
	wantLines(t, withKeys(`{filter: $body contains "INFO"}`, "format: text"), in, in[1])
	wantLines(t, withKeys(`[{map: {level: 'split($body, " ")[2]', ms: 'decimal(regexExtract($body, "took ([0-9.]+)"))'}}]`, "format: text"), in,
		`{"level":"ERROR","ms":12.50}`, `{"level":"INFO","ms":null}`)
}

func TestDelimitedText(t *testing.T) {
	job := withKeys("[]", "format: csv", `delimiter: "|"`, "columns: {id: string, amount: decimal}")
	wantLines(t, job, []string{"007|1.50", "\"a|b\"|\r\nc|2\n"}, `{"id":"007","amount":1.50}`, `{"id":"a|b","amount":null}`, `{"id":"c","amount":2}`)
	_, err := run(t, job, "007,1.50")
	testkit.WantError(t, err, "a line has 1 cells", "delimiter")
}

func TestASourceReadsWhatASinkWrites(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"o.proto": `syntax = "proto3"; import "google/protobuf/timestamp.proto";
			message Order { int64 id = 1; string city = 2; string amount = 3; google.protobuf.Timestamp at = 4; }`,
		"o.avsc": `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"city","type":["null","string"]},
			{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
			{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`,
	} {
		testkit.Must(t, os.WriteFile(name, []byte(text), 0o600))
	}
	const order = `{"id":9007199254740993,"city":"杭州, \"西湖\"","amount":19.90,"at":"2026-01-02T03:04:05.678%s"}`
	for columns, keys := range map[string][]string{
		"columns: {at: timestamp}": {"format: json", "charset: gbk"},
		"columns: {id: bigint, city: string, amount: decimal, at: timestamp}": {"format: csv"},
		"":                           {"format: avro", "schema: o.avsc"},
		"columns: {amount: decimal}": {"format: protobuf", "schema: o.proto"},
	} {
		cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
		cluster.CreateTopic("orders", 1)
		cluster.CreateTopic("copies", 1)
		cluster.Brokers()[0].Append("orders", 0, rocketmqtest.Message{Body: fmt.Appendf(nil, order, "")})
		sink := "{rocketmq: {nameservers: '${NAMESRV}', topic: copies, " + strings.Join(keys, ", ") + "}}"
		var out testkit.Log
		for _, text := range []string{
			strings.Replace(withKeys("{map: {id: id, city: city, amount: amount, at: at}}"), "{stdout: {}}", sink, 1),
			strings.NewReplacer("topic: orders", "topic: copies", "group: test", "group: copies").Replace(withKeys("[]", append(keys, columns)...)),
		} {
			p, err := load(t, text+"zone: Asia/Shanghai", cluster.NameServers()[0], &out)
			testkit.Must(t, err)
			testkit.Must(t, p.Run(t.Context()))
		}
		if out.String() != fmt.Sprintf(order+"\n", "+08:00") {
			t.Errorf("%s gave %s", keys, &out)
		}
	}
}

func TestACSVFileAsPeopleSaveItGivesTheRowsOfTheCleanOne(t *testing.T) {
	const source, want = "path: in.csv, columns: {id: string, amount: decimal, at: timestamp}", `{"id":"007","amount":1.50,"at":"2026-03-04T10:00:01+08:00"}`
	for _, text := range []string{
		"id,amount,at\n007,1.50,2026-03-04 10:00:01\n",
		"id;amount;at\n007;1,50;2026-03-04 10:00:01\n",
		"id\tamount\tat\r\n007\t1.50\t2026/03/04 10:00:01\r\n",
		"\uFEFFID, Amount ,At\n007,1.50,2026/3/4 10:00:01\n,,\n",
		"Orders of March\n\nid,amount,at\n007,1.50,2026-03-04T10:00:01\n",
	} {
		if got, err := runOnText(t, source, "zone: Asia/Shanghai", text); err != nil || got != want {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
	_, err := runOnText(t, source, "zone: UTC", "id,amount,at\n1,1,03/04/2026 10:00\n")
	testkit.WantError(t, err, "line 2", "column at", "pattern")
	if got, err := runOnText(t, "path: in.csv, numbers: []", "", "id,note\r\n1,\"one\r\ntwo\"\r\n"); got != `{"id":"1","note":"one\r\ntwo"}` {
		t.Errorf("a cell with CRLF gave %s, %v", got, err)
	}
}
