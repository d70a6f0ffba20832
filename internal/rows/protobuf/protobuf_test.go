package protobuf

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/testkit"
)

const orderFile = "testdata/shop/order.proto"

func order(t testing.TB) *Format { return load(t, orderFile, "") }

func load(t testing.TB, path, message string) *Format {
	t.Helper()
	f, err := Load(path, message)
	testkit.Must(t, err)
	return f
}

func write(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, data, 0o600))
	return path
}

// theirs has the library encode a message from its text format.
func theirs(t testing.TB, f *Format, text string) []byte {
	m := dynamicpb.NewMessage(f.message)
	testkit.Must(t, prototext.UnmarshalOptions{AllowPartial: true}.Unmarshal([]byte(text), m))
	data, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(m)
	testkit.Must(t, err)
	return data
}

func ours(t *testing.T, f *Format, object string) ([]byte, error) {
	v, err := rows.Parse(object)
	testkit.Must(t, err)
	return f.Encode(nil, v.Fields())
}

// Each case is a field, the message in the text format, and the field as JSON.
var cases = [][3]string{
	{"order_id", `order_id: -9223372036854775808`, `-9223372036854775808`}, {"order_id", ``, `0`},
	{"big", `big: 18446744073709551615`, `18446744073709551615`}, {"small", `small: 4294967295`, `4294967295`},
	{"ratio", `ratio: 0.1`, `0.1`}, {"gift", `gift: false`, `false`}, {"gift", ``, `null`}, {"blob", `blob: "\xff"`, `"/w=="`},
	{"state", `state: PAID`, `"PAID"`}, {"state", ``, `"NEW"`}, {"state", `state: 9`, `"9"`},
	{"items", `items {sku: "茶" count: -1} items {}`, `[{"count":-1,"sku":"茶"},{"count":0,"sku":""}]`}, {"items", ``, `[]`},
	{"rates", `rates {key: -1 value: inf} rates {key: 2 value: 0.5}`, `{"-1":"Infinity","2":0.5}`}, {"card", `card: ""`, `""`}, {"voucher", ``, `null`},
	{"at", `at {seconds: -1 nanos: 5}`, `"1969-12-31T23:59:59.000000005Z"`}, {"wait", `wait {seconds: -90 nanos: -500000000}`, `"-1m30.5s"`},
	{"rank", `rank {}`, `0`}, {"day", `day {year: 2026 month: 1 day: 2}`, `"2026-01-02"`}, {"total", `total {value: "19.90"}`, `19.90`},
	{"extra", `extra {fields {key: "a" value {list_value {values {null_value: NULL_VALUE} values {number_value: 0.1} values {struct_value {}}}}}}`, `{"a":[null,0.1,{}]}`},
	{"legacy", `legacy {id: "a" count: 1 size: SMALL}`, `{"count":1,"id":"a","size":"SMALL"}`},
}

func TestBodiesAreThoseOfTheLibrary(t *testing.T) {
	fromText := order(t)
	// The set lacks the well-known files, as it does without --include_imports.
	own := fromText.message.ParentFile()
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(own), protodesc.ToFileDescriptorProto(own.Imports().Get(6)),
	}})
	testkit.Must(t, err)
	for _, f := range []*Format{fromText, load(t, write(t, "shop.desc", set), "shop.Order")} {
		for _, c := range cases {
			data, want := theirs(t, f, c[1]), `{"`+c[0]+`":`+c[2]+`}`
			fields, err := f.Decode(data, func(name string) bool { return name == c[0] })
			if got := rows.OfObject(fields).String(); err != nil || got != want {
				t.Errorf("%s is read as %s, %v; want %s", c[1], got, err, want)
			}
			typed, typedErr := f.Encode(nil, fields)
			fromJSON, err := ours(t, f, want)
			if err = cmp.Or(typedErr, err); err != nil || !bytes.Equal(typed, data) || !bytes.Equal(fromJSON, data) {
				t.Errorf("%s is written as %x and %x, %v; want %x", want, typed, fromJSON, err, data)
			}
		}
	}
}

func TestColumns(t *testing.T) {
	const want = "row<order_id bigint, big json, small bigint, ratio double, gift boolean, blob bytes, state string, items array<row<sku string, count int>>, " +
		"rates map<int,double>, card string, voucher row<sku string, count int>, at timestamp, wait duration, rank int, extra map<string,json>, day date, " +
		"total decimal, parent json, legacy row<id string, count int, size string>, related map<string,json>>"
	if got := (rows.Type{Kind: rows.Object, Columns: order(t).Columns()}).String(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAFieldThatIsNotSetHasItsStatedDefault(t *testing.T) {
	fields, err := load(t, orderFile, "Legacy").Decode([]byte("\x0a\x01a\x78\x01"), nil) // The field 15 is not in the schema.
	if got := rows.OfObject(fields).String(); err != nil || got != `{"count":5,"id":"a","size":null}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	f := order(t)
	for object, want := range map[string]string{
		`{"big":-1}`: "big: it is -1, but must be a whole number from 0", `{"big":18446744073709551616}`: "whole number", `{"small":4294967296}`: "to 4294967295",
		`{"id":1}`: "has no such field", `{"orderId":1,"order_id":1}`: "given twice", `{"card":"","voucher":{}}`: "oneof payment", `{"state":"LOST"}`: "one of NEW, PAID",
		`{"items":[{},{"count":0.5}]}`: "items[1].count: it is 0.5", `{"items":[null]}`: "cannot hold", `{"items":{}}`: "a list", `{"rates":{"x":1}}`: "rates's key",
		`{"rates":{"1":1,"01":1}}`: "two keys", `{"ratio":0.123456789}`: "32 bits", `{"at":"0000-01-01T00:00:00Z"}`: "years 1 to 9999", `{"at":"2026-01-02 03:04:05"}`: "no time zone",
		`{"wait":5}`: "a duration", `{"extra":{"n":9007199254740993}}`: "a double can hold", `{"legacy":{}}`: "required", `{"legacy":{"id":"","size":2}}`: "one of SMALL",
	} {
		_, err := ours(t, f, object)
		testkit.WantError(t, err, want)
	}
}

func TestBodiesThatAreRefused(t *testing.T) {
	f := order(t)
	for data, want := range map[string]string{
		"\x08": "not a valid shop.Order", "\x32\x05ab": "not a valid", "\x32\xff\xff\xff\xff\xff\xff\xff\xff\x3f": "not a valid", "\x52\x01\xff": "UTF-8",
		"\x0a\x00": "shop.Order.order_id as another type", "\x42\x02\x08\x01": "items[0]: the body has shop.Order.Item.sku",
	} {
		_, err := f.Decode([]byte(data), nil)
		testkit.WantError(t, err, want)
	}
	for text, want := range map[string]string{
		`at {seconds: 1767312000000}`: "check the unit", `wait {seconds: 1 nanos: -1}`: "no valid duration", `day {year: 2026}`: "no whole date", `total {value: "x"}`: "total is the text", `legacy {}`: "required",
	} {
		_, err := f.Decode(theirs(t, f, text), nil)
		testkit.WantError(t, err, want)
	}
}

func TestReadingAndWritingHaveOneLimitOnDepth(t *testing.T) {
	f := order(t)
	for _, c := range []struct {
		text, textEnd, json, jsonEnd string
		most                         int
	}{{"parent {", "}", `{"parent":`, "}", 99}, {`related {key: "" value {`, "}}", `{"related":{"":`, "}}", 49}} {
		for _, n := range []int{c.most, c.most + 1} {
			_, readErr := f.Decode(theirs(t, f, strings.Repeat(c.text, n)+strings.Repeat(c.textEnd, n)), nil)
			_, writeErr := ours(t, f, strings.Repeat(c.json, n)+"{}"+strings.Repeat(c.jsonEnd, n))
			if (readErr == nil) != (n == c.most) || (writeErr == nil) != (n == c.most) {
				t.Errorf("%d times %s gives %v and %v", n, c.text, readErr, writeErr)
			}
		}
	}
}

func TestSchemasThatAreRefused(t *testing.T) {
	for _, c := range [][4]string{
		{"a.proto", `message A {} message B {}`, "", "name one of A, B"}, {"a.proto", `message A {}`, "C", "has no message C"}, {"a.proto", ``, "", "declares no message"},
		{"a.proto", `import "lost/b.proto";`, "", "lost/b.proto: file does not exist"}, {"a.proto", `message {`, "", "a.proto:1:9"}, {"a.txt", `message A {}`, "", "no descriptor set"},
	} {
		_, err := Load(write(t, c[0], []byte(c[1])), c[2])
		testkit.WantError(t, err, c[3])
	}
}

func FuzzWhatIsReadCanBeWritten(f *testing.F) {
	format := order(f)
	for _, c := range cases {
		f.Add(theirs(f, format, c[1]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fields, err := format.Decode(data, nil)
		if err != nil {
			return
		}
		want := rows.OfObject(slices.Clone(fields))
		data, err = format.Encode(nil, fields)
		if strings.Contains(want.String(), `"size":"`) && err != nil { // The library reads any number of a closed enum.
			testkit.WantError(t, err, "one of SMALL")
			return
		}
		testkit.Must(t, err)
		if again, err := format.Decode(data, nil); err != nil || !rows.Equal(want, rows.OfObject(again)) {
			t.Fatalf("%s comes back as %s, %v", want, rows.OfObject(again), err)
		}
	})
}
