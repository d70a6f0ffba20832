package table_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/internal/row"
	"github.com/sluice/sluice/sink/internal/sqlsink"
	"github.com/sluice/sluice/sink/table"
)

type item struct {
	op   table.Op
	id   any
	made time.Time
}

func constant[V any](value V) func(item) V { return func(item) V { return value } }

func newEncoder(t *testing.T, columns ...table.Column[item]) *row.Encoder[item] {
	columns = append(columns, table.Dynamic("id", func(i item) (any, error) { return i.id, nil }))
	e, err := sqlsink.NewEncoder(table.Mapping[item]{Columns: columns, Key: []string{"id"}, Op: func(i item) (table.Op, error) { return i.op, nil }})
	testkit.Must(t, err)
	return e
}

var made = table.Time("made", func(i item) time.Time { return i.made })

func TestEachKindOfColumn(t *testing.T) {
	e := newEncoder(t, table.Text("a", constant("😀\x00")), table.Bytes("b", constant([]byte{0xff})), table.Int("c", constant(uint64(math.MaxUint64))),
		table.Int("d", constant(int64(math.MinInt64))), table.Float("e", constant(1e21)), table.Float("f", constant(math.NaN())), table.Bool("g", constant(true)),
		table.JSON("h", constant(map[string][]int{"n": {1}})), table.NullIf(table.Text("i", constant("")), constant(true)), table.NullIf(made, constant(false)))
	record, err := e.Encode(nil, item{table.Upsert, 7, time.Date(2024, 1, 1, 8, 0, 0, 5, time.FixedZone("", 8*3600))})
	testkit.Must(t, err)
	const want = `{"op":"upsert","row":{"a":"😀\u0000","b":"/w==","c":18446744073709551615,"d":-9223372036854775808,"e":1000000000000000000000,` +
		`"f":"NaN","g":true,"h":"{\"n\":[1]}","i":null,"id":7,"made":"2024-01-01T00:00:00.000000005Z"}}`
	if got := e.Layout.Show(record); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheStoredFormStaysAsItIs(t *testing.T) {
	e := newEncoder(t, table.Text("a", constant("x")), table.Bool("b", constant(true)), table.NullIf(made, constant(true)))
	record, err := e.Encode(nil, item{op: table.Upsert, id: 12})
	testkit.Must(t, err)
	const want = "\x01\x02" + "\x02\x0212" + "\x01\x01x" + "\x03\x04true" + "\x00\x00" + `{"version":1,"columns":["id","a","b","made"],"keys":1}`
	layout, err := json.Marshal(e.Layout)
	testkit.Must(t, err)
	if got := string(record) + string(layout); got != want || !e.Layout.Sound(record) {
		t.Errorf("got %q, want %q", got, want)
	}
	for end := range record {
		if e.Layout.Sound(record[:end]) {
			t.Errorf("the first %d bytes pass for a record", end)
		}
	}
	record[0]++
	if e.Layout.Sound(record) {
		t.Error("a newer record passes")
	}
	if _, err := row.ParseLayout([]byte(`{"version":2}`)); !errors.Is(err, row.ErrFormat) {
		t.Errorf("a newer layout gives %v", err)
	}
}

func TestNumbersAndJSONKeepTheirDigits(t *testing.T) {
	dynamic := func(name string, value any) table.Column[item] {
		return table.Dynamic(name, func(item) (any, error) { return value, nil })
	}
	e := newEncoder(t, dynamic("a", json.RawMessage(`{"n": 1.10, "<": 1e999}`)), dynamic("b", table.Keep))
	record, err := e.Encode(nil, item{op: table.Upsert, id: json.Number("19.90")})
	testkit.Must(t, err)
	const want = "\x01\x02" + "\x02\x0519.90" + "\x01\x14" + `{"n":1.10,"<":1e999}` + "\x04\x00"
	if string(record) != want || !e.Layout.Sound(record) || strings.Contains(e.Layout.Show(record), `"b"`) {
		t.Errorf("got %q, shown as %s; want %q", record, e.Layout.Show(record), want)
	}
}

func TestBadRecordsFailToEncode(t *testing.T) {
	e, far := newEncoder(t, made), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, bad := range map[string]item{
		"none of insert, upsert and delete": {id: 1},
		"finds the row to upsert":           {op: table.Upsert},
		"finds the row to delete":           {op: table.Delete},
		"id has no value":                   {op: table.Upsert, id: table.Keep},
		"not a number":                      {op: table.Insert, id: json.Number("1x")},
		"not JSON":                          {op: table.Insert, id: json.RawMessage("{")},
		"column made: ":                     {table.Insert, 1, far},
		"column id: ":                       {op: table.Insert, id: []any{math.Inf(1)}},
	} {
		_, err := e.Encode(nil, bad)
		testkit.WantError(t, err, want)
	}
	for _, good := range []item{{op: table.Insert}, {table.Delete, 1, far}} {
		_, err := e.Encode(nil, good)
		testkit.Must(t, err)
	}
}

func TestTypedColumnsDoNotAllocate(t *testing.T) {
	e := newEncoder(t, table.Text("a", constant("x")), table.Int("b", constant(1<<40)), table.Float("c", constant(0.5)), made)
	buffer := make([]byte, 0, 100)
	if n := testing.AllocsPerRun(10, func() { _, _ = e.Encode(buffer, item{op: table.Upsert, id: "a"}) }); n > 0 {
		t.Errorf("a record takes %v allocations", n)
	}
}
