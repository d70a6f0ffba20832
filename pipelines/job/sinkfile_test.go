package job_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func withFileSink(keys string) string { return strings.Replace(header, "{stdout: {}}", keys, 1) }

func readOnlyMatch(t *testing.T, pattern string) []byte {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %v: %v", pattern, paths, err)
	}
	data, err := os.ReadFile(paths[0])
	testkit.Must(t, err)
	return data
}

func TestFileSinkWritesCSVIntoFolders(t *testing.T) {
	for keep, want := range map[string]string{"false": "'=1+1", "true": "=1+1"} {
		out := t.TempDir()
		wantLines(t, withFileSink(`
  file:
    path: `+out+`
    format: csv
    compression: gzip
    keep_formulas: `+keep+`
    columns: {note: note, cents: cents * 2, tags: tags, absent: absent, at: ts}
    types: {at: time}
    folders:
      - {time: ts, zone: Asia/Shanghai}
      - field: buyer.city`), []string{
			`{"buyer":{"city":"../x"},"note":"=1+1","cents":-5,"tags":["a"],"ts":1700000001000}`,
			`{"buyer":{"city":"other"},"cents":1,"ts":"2023-11-14T01:00:00Z"}`,
		})
		readOnlyMatch(t, out+"/date=2023-11-14/city=other/part-*.csv.gz")
		unpacked, err := gzip.NewReader(bytes.NewReader(readOnlyMatch(t, out+"/date=2023-11-15/city=..%2Fx/part-*.csv.gz")))
		testkit.Must(t, err)
		if got, _ := io.ReadAll(unpacked); string(got) != "note,cents,tags,absent,at\n"+want+`,-10,"[""a""]",,2023-11-14T22:13:21Z`+"\n" {
			t.Errorf("got %s", got)
		}
	}
}

func TestCSVFilesHoldExactValues(t *testing.T) {
	out := t.TempDir()
	wantLines(t, withFileSink(`
  file:
    path: `+out+`
    format: csv
    columns: {note: note, sent: price, total: price * 3, day: ts, raw: raw}
    types: {total: "decimal(22,3)", day: date(ms), raw: bytes}
    folders: {time: ts, layout: dt=yyyyMMdd/hour=HH}`), []string{
		`{"note":"","price":12345678901234567.10,"ts":1700000001000,"raw":"/wA="}`,
		`{"note":null,"ts":1700000001000}`,
	})
	const want = "note,sent,total,day,raw\n" + `"",12345678901234567.10,37037036703703701.300,2023-11-14,/wA=` + "\n,,,2023-11-14,\n"
	if got := readOnlyMatch(t, out+"/dt=20231114/hour=22/part-*.csv"); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestParquetColumnsTakeTheTypesOfTheSource(t *testing.T) {
	out := t.TempDir()
	wantLines(t, withFileSink("{file: {path: "+out+", format: parquet, columns: {shop: shop, price: price, day: day, raw: raw}, folders: {field: shop}}}")+
		`    columns: {shop: string, price: "decimal(18,2)", day: date, raw: bytes}`,
		[]string{`{"shop":"north","price":1234567890123456.7,"day":"1970-01-03","raw":"AQI="}`})
	reader, rows := pq.NewReader(bytes.NewReader(readOnlyMatch(t, out+"/shop=north/part-*.parquet"))), make([]pq.Row, 1)
	if n, err := reader.ReadRows(rows); n != 1 {
		t.Fatal(err)
	}
	var got []string
	for i, field := range reader.Schema().Fields() {
		got = append(got, field.Name()+" "+field.Type().String()+" "+rows[0][i].String())
	}
	if want := []string{"price DECIMAL(18,2) 123456789012345670", "day DATE 2", "raw BYTE_ARRAY \x01\x02"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFileSinkWritesRawLines(t *testing.T) {
	out := t.TempDir()
	wantLines(t, withFileSink("{file: {path: "+out+", format: lines}}")+"    format: bytes\n", []string{"not JSON", "\xff\n"})
	if got := readOnlyMatch(t, out+"/part-*.txt"); string(got) != "not JSON\n\xff\n" {
		t.Errorf("got %q", got)
	}
}

func TestS3SinkWritesParquet(t *testing.T) {
	server, err := s3lab.StartFake(nil)
	testkit.Must(t, err)
	defer server.Close()
	bucket, err := server.NewBucket(t.Context())
	testkit.Must(t, err)
	wantLines(t, withFileSink(`
  s3:
    endpoint: `+server.Endpoint+`
    bucket: `+bucket+`
    prefix: /orders/
    access_key: a
    secret_key: b
    format: parquet
    columns: {Shop: shop, Cents: cents, Half: cents / 2, Paid: status == "paid", At: ts / 1000}
    types: {Cents: int, Half: float, Paid: bool, At: time}
    time_unit: s
    folders: {field: upper(status), name: state}`), []string{paid})
	keys, err := server.Keys(t.Context(), bucket, "orders/state=PAID/part-")
	if len(keys) != 1 {
		t.Fatalf("got %v and %v", keys, err)
	}
	data, err := server.Read(t.Context(), bucket, keys[0])
	testkit.Must(t, err)
	type row struct {
		Shop      string
		Cents, At int64
		Half      float64
		Paid      bool
	}
	if rows, err := pq.Read[row](bytes.NewReader(data), int64(len(data))); !reflect.DeepEqual(rows, []row{{"店", 5, 1700000001e6, 2.5, true}}) {
		t.Errorf("got %v and %v", rows, err)
	}
}

func TestFileSinkStopsAtAValueOfTheWrongType(t *testing.T) {
	for keys, words := range map[string]string{
		"format: parquet, columns: {a: cents / 2}, types: {a: int}": "column a: the value is 2.5, which is no bigint",
		"folders: {time: absent}":                                   "the time field absent is missing or null",
		"folders: {time: ts}, time_unit: s":                         "time_unit",
	} {
		_, err := run(t, withFileSink("{file: {path: "+t.TempDir()+", "+keys+"}}"), paid)
		testkit.WantError(t, err, words)
	}
}

func TestFaultsInFileSinks(t *testing.T) {
	for keys, words := range map[string]string{
		"file: {path: o, format: csv}":                                     "needs columns",
		"file: {path: o, columns: {a: a}}":                                 "only with format: csv or parquet",
		"file: {path: o, keep_formulas: true}":                             "only with format: csv",
		"file: {path: o, format: csv, columns: {a: a}, types: {b: int}}":   "not one of the columns",
		"file: {path: o, format: csv, columns: {a: a}, types: {a: money}}": "use boolean, int, ",
		"file: {path: o, compression: lz4}":                                "gzip or zstd",
		"file: {path: o, folders: {field: a + b}}":                         "a name beside it",
		"file: {path: o, folders: {field: a, zone: UTC}}":                  "only with a folder by time",
		"file: {path: o, folders: {time: a, name: day}}":                   "day=2006-01-02",
		"file: {path: o, folders: {time: a, zone: Mars/Olympus}}":          "tzdata",
		"file: {path: o, folders: {time: a, layout: ../2006}}":             "folder layout",
		"s3: {prefix: o}": "needs a value for bucket",
		"s3: {bucket: orders, endpoint: 'http://me:hunter2@localhost'}": "no user, password",
	} {
		_, err := load(t, withFileSink("{"+keys+"}"), "localhost:9876", nil)
		testkit.WantError(t, err, words)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in %v", err)
		}
	}
}
