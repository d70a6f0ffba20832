package avro_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/avro"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func record(fields string) string { return `{"type":"record","name":"Top","fields":[` + fields + `]}` }

// holding gives the schema whose only field is v.
func holding(schema string) string { return record(`{"name":"v","type":` + schema + `}`) }

func logical(base, name string) string { return `{"type":"` + base + `","logicalType":"` + name + `"}` }

func format(t testing.TB, schema string) *avro.Format {
	t.Helper()
	f, err := avro.Parse(schema)
	testkit.Must(t, err)
	return f
}

func encode(t testing.TB, f *avro.Format, object string) ([]byte, error) {
	v, err := rows.Parse(object)
	testkit.Must(t, err)
	return f.Encode(nil, v.Fields())
}

type object = map[string]any

const (
	money  = `{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}`
	price  = `{"type":"fixed","name":"Price","size":4,"logicalType":"decimal","precision":9,"scale":3}`
	colour = `{"type":"enum","name":"Colour","symbols":["RED","BLUE"]}`
	events = `["null",{"type":"record","name":"shop.Paid","fields":[{"name":"id","type":"long"}]},{"type":"record","name":"shop.Refund","fields":[{"name":"id","type":"long"}]}]`
	chain  = `["null","Top"]`
)

var (
	moment = time.Date(1969, 12, 31, 23, 59, 58, 123456000, time.UTC)
	// Each case has a value as the library takes it, and as JSON.
	cases = []struct {
		schema, column string
		theirs         any
		ours           string
	}{
		{`"null"`, "json", nil, `null`},
		{`"boolean"`, "boolean", true, `true`},
		{`"int"`, "int", math.MinInt32, `-2147483648`},
		{`"long"`, "bigint", int64(math.MaxInt64), `9223372036854775807`},
		{`"float"`, "double", float32(0.1), `0.1`},
		{`"double"`, "double", math.Inf(-1), `"-Infinity"`},
		{`"string"`, "string", "茶", `"茶"`},
		{`"bytes"`, "bytes", []byte{255}, `"/w=="`},
		{`{"type":"fixed","name":"F","size":2}`, "bytes", [2]byte{0, 1}, `"AAE="`},
		{colour, "string", "BLUE", `"BLUE"`},
		{money, "decimal(30,2)", big.NewRat(-129, 100), `-1.29`},
		{money, "decimal(30,2)", big.NewRat(128, 100), `1.28`},
		{money, "decimal(30,2)", big.NewRat(0, 1), `0.00`},
		{money, "decimal(30,2)", big.NewRat(-math.MaxInt64, 1), `-9223372036854775807.00`},
		{price, "decimal(9,3)", big.NewRat(-5, 1000), `-0.005`},
		{logical("int", "date"), "date", moment.Truncate(24 * time.Hour), `"1969-12-31"`},
		{logical("long", "timestamp-millis"), "timestamp", moment.Truncate(time.Millisecond), `"1969-12-31T23:59:58.123Z"`},
		{logical("long", "timestamp-micros"), "timestamp", moment, `"1969-12-31T23:59:58.123456Z"`},
		{logical("long", "timestamp-nanos"), "timestamp", int64(-1), `"1969-12-31T23:59:59.999999999Z"`},
		{logical("long", "local-timestamp-nanos"), "string", int64(1e9), `"1970-01-01T00:00:01"`},
		{logical("int", "time-millis"), "string", time.Hour + time.Millisecond, `"01:00:00.001"`},
		{logical("long", "time-micros"), "string", time.Microsecond, `"00:00:00.000001"`},
		{logical("long", "unheard-of"), "bigint", int64(1), `1`},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, "string", [16]byte{0: 0xab, 15: 1}, `"ab000000-0000-0000-0000-000000000001"`},
		{`{"type":"array","items":["null","int"]}`, "array<int>", []*int{nil, new(1)}, `[null,1]`},
		{`{"type":"map","values":{"type":"array","items":"string"}}`, "map<string,array<string>>", map[string][]string{"k": {}}, `{"k":[]}`},
		{`["string","null"]`, "string", (*string)(nil), `null`},
		{`["string","int","long"]`, "json", object{"long": int64(1 << 40)}, `1099511627776`},
		{`["long","string"]`, "json", object{"string": "7"}, `"7"`},
		{`["long","double"]`, "json", object{"double": 0.5}, `0.5`},
		{events, "json", object{"shop.Refund": object{"id": int64(7)}}, `{"Refund":{"id":7}}`},
		{chain, "json", object{"Top": object{"v": nil}}, `{"v":null}`},
		{`{"type":"record","name":"In","fields":[{"name":"z","type":"int"},{"name":"a","type":` + colour + `}]}`, "row<z int, a string>", object{"z": 1, "a": "RED"}, `{"a":"RED","z":1}`},
	}
)

func TestBodiesAreThoseOfTheLibrary(t *testing.T) {
	for _, c := range cases {
		t.Run(c.ours, func(t *testing.T) {
			schema, err := hamba.ParseWithCache(holding(c.schema), "", new(hamba.SchemaCache))
			testkit.Must(t, err)
			f, want := format(t, holding(c.schema)), `{"v":`+c.ours+`}`
			plain, err := hamba.Config{DisableBlockSizeHeader: true}.Freeze().Marshal(schema, object{"v": c.theirs})
			testkit.Must(t, err)
			sized, _ := hamba.Marshal(schema, object{"v": c.theirs})
			fields, err := f.Decode(sized, nil)
			testkit.Must(t, err)
			if got := rows.OfObject(fields).String(); got != want || f.Columns()[0].Type.String() != c.column {
				t.Errorf("got %s of the type %s", got, f.Columns()[0].Type)
			}
			typed, typedErr := f.Encode(nil, fields)
			fromJSON, err := encode(t, f, want)
			if err = cmp.Or(typedErr, err); err != nil || !bytes.Equal(typed, plain) || !bytes.Equal(fromJSON, plain) {
				t.Errorf("wrote %x and %x, %v; want %x", typed, fromJSON, err, plain)
			}
			for end := range sized {
				_, err := f.Decode(sized[:end], nil)
				testkit.WantError(t, err, "ends before its value does")
			}
		})
	}
}

func TestMissingFieldsTakeTheirDefaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.avsc")
	testkit.Must(t, os.WriteFile(path, []byte("\ufeff"+record(`{"name":"a","type":"long","default":9007199254740993},
		{"name":"b","type":`+money+`,"default":"\u00ff"}, {"name":"c","type":["string","null"],"default":"x"}, {"name":"d","type":["int","null"]},
		{"name":"e","type":{"type":"array","items":{"type":"record","name":"In","fields":[{"name":"f","type":"float","default":0.1234567891}]}},"default":[{}]},
		{"name":"g","type":{"type":"map","values":`+colour+`},"default":{"k":"BLUE"}}, {"name":"h","type":["int","null"],"default":1},
		{"name":"i","type":`+logical("int", "date")+`,"default":1}, {"name":"j","type":["null","In"],"default":null}`)), 0o600))
	f, err := avro.Load(path)
	testkit.Must(t, err)
	data, err := encode(t, f, `{"h":null}`)
	testkit.Must(t, err)
	for wanted, want := range map[string]string{
		"abcdegh": `{"a":9007199254740993,"b":-0.01,"c":"x","d":null,"e":[{"f":0.12345679}],"g":{"k":"BLUE"},"h":null}`,
		"ij":      `{"i":"1970-01-02","j":null}`,
	} {
		fields, err := f.Decode(data, func(name string) bool { return strings.Contains(wanted, name) })
		if got := rows.OfObject(fields).String(); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for _, c := range [][3]string{
		{`"int"`, `2147483648`, "v: it is 2147483648, but must be a whole number from"}, {`"long"`, `1.5`, "whole number"}, {`"string"`, `null`, `union with "null"`},
		{`"int"`, `1,"w":1`, "w: Top has no such field"}, {`"float"`, `0.123456789`, "32 bits"}, {colour, `"GREEN"`, "one of RED, BLUE"},
		{money, `0.001`, "28 digits before the point and 2 after"}, {price, `1000000`, "6 digits before"}, {`{"type":"fixed","name":"F","size":2}`, `"AA=="`, "must have 2"},
		{logical("long", "timestamp-millis"), `"2026-01-02T00:00:00.0001Z"`, "whole number of 1ms"}, {logical("long", "timestamp-nanos"), `"2300-01-01T00:00:00Z"`, "1678 to 2261"},
		{logical("long", "local-timestamp-millis"), `"2026-01-02T00:00:00Z"`, "no zone"}, {logical("int", "date"), `"2026-01-02T01:00:00Z"`, "no time of day"},
		{logical("string", "uuid"), `"7"`, "a UUID"}, {`["int","boolean"]`, `[]`, "one of int, boolean"}, {events, `{"id":1}`, "one of Paid, Refund"},
		{`{"type":"array","items":{"type":"map","values":` + events + `}}`, `[{"k":{"shop.Paid":{"id":"x"}}}]`, `v[0].k.shop.Paid.id: it is the text "x"`},
	} {
		_, err := encode(t, format(t, holding(c[0])), `{"v":`+c[1]+`}`)
		testkit.WantError(t, err, c[2])
	}
}

func TestBodiesThatAreRefused(t *testing.T) {
	huge := string(binary.AppendVarint(nil, 1<<60))
	for _, c := range [][3]string{
		{`"bytes"`, huge, "ends before"}, {`{"type":"array","items":"int"}`, huge, "ends before"}, {`{"type":"array","items":"null"}`, huge, "take no bytes"},
		{chain, strings.Repeat("\x02", 1000) + "\x00", "more than 1000 deep"}, {colour, "\x04", "out of range"}, {events, "\x01", "out of range"},
		{`"boolean"`, "\x02", "no boolean"}, {`"string"`, "\x02\xff", "v: its text is not UTF-8"}, {price, "\x7f\xff\xff\xff", "more digits than decimal(9,3)"},
		{logical("long", "timestamp-millis"), huge, "years 0 to 9999"}, {logical("int", "time-millis"), "\x01", "no time of day"},
		{`"int"`, "\x00\x00\x00\x00\x01\x02", "Confluent"}, {`"int"`, "Obj\x01", "container file"},
	} {
		_, err := format(t, holding(c[0])).Decode([]byte(c[1]), nil)
		testkit.WantError(t, err, c[2])
	}
	for schema, want := range map[string]string{`"int"`: "must be a record", `{`: "not valid JSON", holding(`"Nothing"`): "Nothing"} {
		_, err := avro.Parse(schema)
		testkit.WantError(t, err, want)
	}
}

func FuzzWhatIsReadCanBeWritten(f *testing.F) {
	for _, c := range cases {
		data, _ := encode(f, format(f, holding(c.schema)), `{"v":`+c.ours+`}`)
		f.Add(c.schema, data)
	}
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		format, err := avro.Parse(holding(schema))
		if err != nil {
			return
		}
		fields, err := format.Decode(data, nil)
		if err != nil || strings.Contains(schema, "uuid") { // Only writing checks the form of a UUID.
			return
		}
		data, err = format.Encode(nil, fields)
		testkit.Must(t, err)
		if again, err := format.Decode(data, nil); err != nil || !rows.Equal(rows.OfObject(fields), rows.OfObject(again)) {
			t.Fatalf("%s comes back as %s, %v", rows.OfObject(fields), rows.OfObject(again), err)
		}
	})
}
