package avro_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/codec/avro"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func ExampleNew() {
	type order struct {
		Shop  string `avro:"shop"`
		Cents int64  `avro:"cents"`
	}
	orders, err := avro.New[order](`{"type": "record", "name": "Order", "fields": [
		{"name": "shop", "type": "string"}, {"name": "cents", "type": "long"}]}`)
	if err != nil {
		panic(err)
	}
	var o order
	err = orders.Decode([]byte("\x08Bern\xf4\x03"), &o)
	fmt.Println(o, err)
	// Output: {Bern 250} <nil>
}

func ExampleNewResolving() {
	type order struct {
		Cents    int64  `avro:"cents"`
		Currency string `avro:"currency"`
	}
	const writer = `{"type": "record", "name": "Order", "fields": [
		{"name": "shop", "type": "string"}, {"name": "cents", "type": "int"}]}`
	const reader = `{"type": "record", "name": "Order", "fields": [
		{"name": "cents", "type": "long"}, {"name": "currency", "type": "string", "default": "CHF"}]}`
	orders, err := avro.NewResolving[order](reader, writer)
	if err != nil {
		panic(err)
	}
	var o order
	err = orders.Decode([]byte("\x08Bern\xf4\x03"), &o)
	fmt.Println(o, err)
	// Output: {250 CHF} <nil>
}

const everySchema = `{"type": "record", "name": "Every", "fields": [
	{"name": "Raw", "type": "bytes"}, {"name": "Text", "type": "string"}, {"name": "Yes", "type": "boolean"},
	{"name": "Float", "type": "float"}, {"name": "Double", "type": "double"}, {"name": "Int", "type": "int"},
	{"name": "Hash", "type": {"type": "fixed", "name": "Hash", "size": 2}}, {"name": "Again", "type": "Hash"},
	{"name": "State", "type": {"type": "enum", "name": "State", "symbols": ["new", "paid"]}},
	{"name": "Note", "type": ["null", "string"]}, {"name": "List", "type": {"type": "array", "items": "long"}},
	{"name": "Map", "type": {"type": "map", "values": "string"}},
	{"name": "At", "type": {"type": "long", "logicalType": "timestamp-millis"}}]}`

type every struct {
	Raw         []byte
	Text, State string
	Yes         bool
	Float       float32
	Double      float64
	Int         int
	Hash, Again [2]byte
	Note        *string
	List        []int64
	Map         map[string]string
	At          time.Time
}

func sample(text string) every {
	return every{
		[]byte(text), text, "paid", true, 1.5, -2.5, math.MinInt32, [2]byte{1, 2}, [2]byte{3, 4},
		&text, make([]int64, 150), map[string]string{text: text}, time.UnixMilli(1_700_000_000_000).UTC(),
	}
}

const chainSchema = `{"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]}`

type link struct {
	Next *link `avro:"next"`
}

func chain(links int) string { return strings.Repeat("\x02", links-1) + "\x00" }

func long(n int64) string { return string(binary.AppendVarint(nil, n)) }

func newCodec[T any](t testing.TB, schema string) codec.Codec[T] {
	t.Helper()
	c, err := avro.New[T](schema)
	testkit.Must(t, err)
	return c
}

func roundTrip[T any](t *testing.T, c codec.Codec[T], want T) (got T) {
	t.Helper()
	data, err := c.Encode([]byte("head"), want)
	testkit.Must(t, err)
	body, appended := bytes.CutPrefix(data, []byte("head"))
	testkit.Must(t, c.Decode(body, &got))
	clear(data)
	if !appended || !reflect.DeepEqual(got, want) {
		t.Errorf("got %.200s; appended: %v", fmt.Sprint(got), appended)
	}
	return got
}

func TestEncodeAppendsAndDecodeCopies(t *testing.T) {
	c, texts := newCodec[every](t, everySchema), newCodec[string](t, `"string"`)
	testkit.Together(t, map[string]string{"empty": "", "one": "x", "short": "Zürich", "long": strings.Repeat("x", 1<<20+1)}, func(t *testing.T, text string) {
		roundTrip(t, texts, text)
		got := roundTrip(t, c, sample(text))
		got.Raw = append(got.Raw, '!')
		if got.Text != text {
			t.Errorf("an append to one field changed the next to %.20q", got.Text)
		}
	})
	roundTrip(t, newCodec[*link](t, chainSchema), &link{&link{}})
}

func TestABodyMustEndWithItsValue(t *testing.T) {
	c := newCodec[every](t, everySchema)
	data, err := c.Encode(nil, sample("Zürich"))
	testkit.Must(t, err)
	for n := range data {
		testkit.WantError(t, c.Decode(data[:n], new(every)), "ends before its value")
	}
	testkit.WantError(t, c.Decode(append(data, 0, 0), new(every)), "2 bytes before the body")
}

func TestBadBodiesAreRefusedInLittleMemory(t *testing.T) {
	const longs, nulls = `{"type": "array", "items": "long"}`, `{"type": "array", "items": "null"}`
	for name, test := range map[string]struct{ schema, body, want string }{
		"a huge string":      {`"string"`, long(1 << 30), "ends before"},
		"huge bytes":         {`"bytes"`, long(math.MaxInt64), "ends before"},
		"a huge array":       {longs, long(1<<30) + "\x00", "ends before"},
		"a huge map":         {`{"type": "map", "values": "null"}`, long(1<<40) + "\x00", "ends before"},
		"countless nulls":    {nulls, long(1<<40) + "\x00", "more than 10000 items"},
		"nulls in all":       {`{"type": "array", "items": ` + nulls + `}`, long(2) + long(10_000) + "\x00" + long(1) + "\x00\x00", "more than 10000 items"},
		"deep nesting":       {chainSchema, chain(1001), "more than 1000 deep"},
		"a negative length":  {`"string"`, long(-1), "out of range"},
		"the lowest count":   {longs, long(math.MinInt64) + "\x00\x00", "out of range"},
		"a wrong block size": {longs, long(-1) + long(2) + "\x02\x00", "out of range"},
		"a large int":        {`"int"`, long(1 << 31), "out of range"},
		"a padded int":       {`"int"`, "\x80\x80\x80\x80\x80\x00", "out of range"},
		"an endless long":    {`"long"`, strings.Repeat("\xff", 11), "out of range"},
		"no such branch":     {`["null", "int"]`, long(2), "out of range"},
		"no such symbol":     {`{"type": "enum", "name": "E", "symbols": ["a"]}`, long(1), "out of range"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCodec[any](t, test.schema)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := c.Decode([]byte(test.body), new(any))
			runtime.ReadMemStats(&after)
			testkit.WantError(t, err, "not valid Avro", test.want)
			if used := after.TotalAlloc - before.TotalAlloc; used > 64<<10 {
				t.Errorf("it took %d bytes", used)
			}
		})
	}
	testkit.Must(t, newCodec[link](t, chainSchema).Decode([]byte(chain(1000)), new(link)))
	testkit.Must(t, newCodec[any](t, chainSchema).Decode([]byte(chain(1000)), new(any)))
	testkit.Must(t, newCodec[[]int64](t, longs).Decode([]byte(long(-1)+long(1)+"\x02\x00"), new([]int64)))
}

func TestAValueOfTheWrongTypeIsRefusedWhole(t *testing.T) {
	type wrong struct {
		Text string
		Yes  int
	}
	data, err := newCodec[every](t, everySchema).Encode(nil, sample("Zürich"))
	testkit.Must(t, err)
	c := newCodec[wrong](t, everySchema)
	var got wrong
	testkit.WantError(t, c.Decode(data, &got), "Yes", "boolean")
	if got != (wrong{}) {
		t.Errorf("got %+v", got)
	}
	if data, err = c.Encode([]byte("head"), got); err == nil || string(data) != "head" {
		t.Errorf("got %q and %v", data, err)
	}
}

func TestBadSchemasAreNamed(t *testing.T) {
	newCodec[link](t, chainSchema)
	for schema, want := range map[string]string{
		``: "not valid JSON", `{"type": "int"`: "not valid JSON", `"Link"`: "unknown type: Link",
		`{"type": "record", "name": "R"}`: "fields", chainSchema: `lacks the field "next"`,
	} {
		_, err := avro.New[struct{}](schema)
		testkit.WantError(t, err, "Avro", want)
	}
	for _, test := range []struct{ reader, writer, want string }{
		{`{`, `"int"`, "reader's schema is not valid"},
		{`"int"`, `"integer"`, "writer's schema is not valid"},
		{`"int"`, `"long"`, "does not fit"},
		{chainSchema, chainSchema, "recursive"},
		{everySchema, everySchema, `lacks the field "Raw"`},
	} {
		_, err := avro.NewResolving[struct{}](test.reader, test.writer)
		testkit.WantError(t, err, test.want)
	}
}

func TestAResolvingCodecChecksByTheWritersSchemaAndOnlyDecodes(t *testing.T) {
	c, err := avro.NewResolving[float64](`"double"`, `"float"`)
	testkit.Must(t, err)
	var got float64
	testkit.Must(t, c.Decode([]byte("\x00\x00\xc0\x3f"), &got))
	if got != 1.5 {
		t.Errorf("got %v", got)
	}
	testkit.WantError(t, c.Decode(make([]byte, 8), &got), "4 bytes before the body")
	_, err = c.Encode(nil, got)
	testkit.WantError(t, err, "only decodes")
}

// A struct with one late field makes the library skip the others, which it does by other code.
func FuzzSkippingAgreesWithDecoding(f *testing.F) {
	type last struct{ At time.Time }
	whole, part := newCodec[every](f, everySchema), newCodec[last](f, everySchema)
	for _, text := range []string{"", "Zürich"} {
		data, err := whole.Encode(nil, sample(text))
		testkit.Must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want every
		var got last
		if err := part.Decode(data, &got); whole.Decode(data, &want) == nil && (err != nil || !got.At.Equal(want.At)) {
			t.Errorf("got %v and %v, want %v", got.At, err, want.At)
		}
	})
}
