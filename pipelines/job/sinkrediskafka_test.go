package job_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/testing/lab/kafkalab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

var orderChanges = []string{
	`{"id":"1","shop":"店","status":"paid","cents":9007199254740993,"kg":0.5}`,
	`{"id":"2","shop":"店","status":"paid","cents":2,"kg":1}`,
	`{"id":"1","shop":"店","status":"cancelled"}`,
}

func jobWritingTo(kind, keys string) string {
	return strings.Replace(header, "sink: {stdout: {}}\n", "", 1) + "sink:\n  " + kind + ":\n" + keys
}

func redisJob(addr string, writes ...string) string {
	return jobWritingTo("redis", "    url: redis://"+addr+"\n    writes:\n      - "+strings.Join(writes, "\n      - ")+"\n")
}

func TestRedisSink(t *testing.T) {
	server := miniredis.RunT(t)
	const ifPaid, ifCancelled = `, when: status == "paid"}`, `, when: status == "cancelled"}`
	_, err := run(t, redisJob(server.Addr(),
		`set: {key: '"order:" + id', expire: 24h`+ifPaid,
		`set: {key: '"last"', value: status}`,
		`hash: {key: '"totals"', fields: {last: id, note: status}}`,
		`increment: {key: '"seen"'}`,
		`increment: {key: '"kg"', by: kg, numbers: decimal`+ifPaid,
		`increment: {key: '"totals"', field: shop, by: cents`+ifPaid,
		`increment: {key: '"totals"', field: '"kg"', by: kg, numbers: decimal`+ifPaid,
		`increment: {key: '"ranks"', member: shop, by: kg`+ifPaid,
		`sorted_set: {key: '"ranks"', member: id, score: kg`+ifPaid,
		`stream: {key: '"log"', fields: {id: id}, max_length: 100}`,
		`delete: {key: '"order:" + id'`+ifCancelled,
		`delete: {key: '"ranks"', member: id`+ifCancelled,
		`delete: {key: '"totals"', field: '"note"'`+ifCancelled,
	), orderChanges...)
	testkit.Must(t, err)
	var got []any
	for _, key := range []string{"order:1", "order:2", "last", "seen", "kg"} {
		value, _ := server.Get(key)
		got = append(got, value)
	}
	for _, field := range []string{"last", "note", "店", "kg"} {
		got = append(got, server.HGet("totals", field))
	}
	ranks, _ := server.SortedSet("ranks")
	log, _ := server.Stream("log")
	got = append(got, ranks, len(log), server.TTL("order:2"))
	want := []any{"", orderChanges[1], "cancelled", "3", "1.5", "1", "", "9007199254740995", "1.5", map[string]float64{"2": 1, "店": 1.5}, 3, 24 * time.Hour}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestRedisSinkFaults(t *testing.T) {
	server := miniredis.RunT(t)
	for write, reason := range map[string]string{
		`increment: {key: id, by: kg}`:                "set numbers: decimal",
		`increment: {key: id, by: shop}`:              "by must be a number",
		`increment: {key: id, field: missing}`:        "field must be text or a number, and not empty",
		`delete: {key: missing}`:                      "key must be text or a number, and not empty",
		`delete: {key: id, when: id}`:                 "when must be true or false",
		`sorted_set: {key: id, member: id, score: x}`: "score must be a number",
	} {
		_, err := run(t, redisJob(server.Addr(), write), orderChanges[0])
		testkit.WantError(t, err, reason)
	}
	_, err := load(t, redisJob(server.Addr(), `delete: {key: id, field: id, member: id}`), "127.0.0.1:9876", new(testkit.Log))
	testkit.WantError(t, err, "not both")
}

func TestKafkaSink(t *testing.T) {
	for _, delivery := range []string{"exactly_once", "at_least_once"} {
		cluster, err := kfake.NewCluster(kfake.SeedTopics(1, "orders", "cancelled"))
		testkit.Must(t, err)
		t.Cleanup(cluster.Close)
		_, err = run(t, jobWritingTo("kafka", `    brokers: "`+strings.Join(cluster.ListenAddrs(), ", ")+`"
    topic: orders
    other_topics: [cancelled]
    topic_from: 'status == "paid" ? nil : status'
    key: id
    headers: {shop: shop}
    tombstone: status == "cancelled"
    compression: zstd
delivery: `+delivery+"\n"), orderChanges...)
		testkit.Must(t, err)
		var got []string
		for _, topic := range []string{"orders", "cancelled"} {
			testkit.Must(t, kafkalab.Read(t.Context(), topic, 1, func(r *kgo.Record) {
				got = append(got, fmt.Sprintf("%s %s %s %s", r.Topic, r.Key, r.Headers, r.Value))
				if r.Attrs.IsTransactional() != (delivery == "exactly_once") {
					t.Errorf("with %s, transactional is %v", delivery, r.Attrs.IsTransactional())
				}
			}, kgo.SeedBrokers(cluster.ListenAddrs()...)))
		}
		if want := []string{"orders 1 [{shop 店}] " + orderChanges[0], "orders 2 [{shop 店}] " + orderChanges[1], "cancelled 1 [{shop 店}] "}; !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}

func TestKafkaSinkWritesEachFormat(t *testing.T) {
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "o.proto"), []byte(`syntax = "proto3"; message O { string shop = 1; int64 cents = 2; }`), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "o.avsc"),
		[]byte(`{"type":"record","name":"O","fields":[{"name":"shop","type":"string"},{"name":"cents","type":"long"}]}`), 0o600))
	for keys, want := range map[string]string{
		"charset: gbk":                                     "{\"shop\":\"\xb5\xea\",\"cents\":5}",
		`format: text, body: shop + "!"`:                   "店!",
		"format: csv, delimiter: tab, charset: gbk":        "\xb5\xea\t5",
		"format: protobuf, schema: " + folder + "/o.proto": "\x0a\x03店\x10\x05",
		"format: avro, schema: " + folder + "/o.avsc":      "\x06店\x0a",
	} {
		t.Run(strings.Split(keys, ",")[0], func(t *testing.T) {
			t.Parallel()
			cluster, err := kfake.NewCluster(kfake.SeedTopics(1, "out"))
			testkit.Must(t, err)
			t.Cleanup(cluster.Close)
			_, err = run(t, jobWritingTo("kafka", `    {brokers: "`+cluster.ListenAddrs()[0]+`", topic: out, `+keys+"}\nsteps: {map: {shop: shop, cents: cents}}\n"), paid)
			testkit.Must(t, err)
			var got []string
			testkit.Must(t, kafkalab.Read(t.Context(), "out", 1, func(r *kgo.Record) { got = append(got, string(r.Value)) }, kgo.SeedBrokers(cluster.ListenAddrs()...)))
			if !slices.Equal(got, []string{want}) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
