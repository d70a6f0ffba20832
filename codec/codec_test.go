package codec_test

import (
	"bytes"
	"encoding/json"
	"math"
	"net"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/codec"
)

// keptJSON and keptText hold on to the bytes that they are given, which encoding/json forbids and programs do.
type (
	keptJSON struct{ text []byte }
	keptText struct{ text []byte }
)

func (k *keptJSON) UnmarshalJSON(text []byte) error { k.text = text; return nil }
func (k *keptText) UnmarshalText(text []byte) error { k.text = text; return nil }

// expectOwnMemory overwrites the input and decodes another, which also reuses the decoder's buffers.
func expectOwnMemory[T any](t *testing.T, c codec.Codec[T], input string, want T) {
	t.Helper()
	data := []byte(input)
	var got T
	if err := c.Decode(data, &got); err != nil {
		t.Fatal(err)
	}
	copy(data, strings.NewReplacer("x", "y", "7", "8").Replace(input))
	for range 100 {
		if err := c.Decode(data, new(T)); err != nil {
			t.Fatal(err)
		}
	}
	clear(data)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the value changed with the input:\n got %+v\nwant %+v", got, want)
	}
}

func TestValueDoesNotReferToTheInput(t *testing.T) {
	type holder struct {
		Text   string
		Bytes  []byte
		Number json.Number
		Raw    json.RawMessage
		Raws   map[string]json.RawMessage
		Any    any
		JSON   keptJSON
		Quoted string `json:",string"`
	}
	expectOwnMemory(t, codec.Bytes(), "xx", []byte("xx"))
	expectOwnMemory(t, codec.String(), "xx", "xx")
	expectOwnMemory(t, codec.JSON[json.RawMessage](), `["x"]`, json.RawMessage(`["x"]`))
	expectOwnMemory(t, codec.JSON[keptJSON](), `["x"]`, keptJSON{[]byte(`["x"]`)})
	expectOwnMemory(t, codec.JSON[holder](),
		`{"Text":"x","Bytes":"xxxx","Number":77,"Raw":[7],"Raws":{"x":"x"},"Any":{"x":["x"]},"JSON":{"x":7},"Quoted":"\"x\""}`,
		holder{"x", []byte{0xc7, 0x1c, 0x71}, "77", []byte("[7]"), map[string]json.RawMessage{"x": []byte(`"x"`)},
			map[string]any{"x": []any{"x"}}, keptJSON{[]byte(`{"x":7}`)}, "x"})
	expectOwnMemory(t, codec.JSON[map[string][]*keptText](), `{"x":["x"]}`, map[string][]*keptText{"x": {{[]byte("x")}}})
	expectOwnMemory(t, codec.JSON[net.IP](), `"127.0.0.7"`, net.ParseIP("127.0.0.7"))
}

func expectRefusal[T any](t *testing.T, input, words string) {
	t.Helper()
	err := codec.JSON[T]().Decode([]byte(input), new(T))
	if err == nil || !strings.Contains(err.Error(), words) || len(err.Error()) > 400 {
		t.Errorf("%.40q into %T gave %.500v, want a short error that says %q", input, new(T), err, words)
	}
}

type order struct {
	Shop  string `json:"shop"`
	Cents int64  `json:"cents"`
	Items []struct {
		Count uint8 `json:"count"`
	} `json:"items"`
	Next *order          `json:"next"`
	Raw  json.RawMessage `json:"raw"`
}

func TestErrorsNameTheCause(t *testing.T) {
	for input, words := range map[string]string{
		``:                              "not valid JSON",
		`{"shop":"a"`:                   "not valid JSON",
		`{"shop":"a"}{}`:                "not valid JSON",
		"{}\x00{}":                      "not valid JSON",
		`{"shop":5}`:                    "shop",
		`{"cents":"5"}`:                 "cents",
		`{"cents":1.5}`:                 "cents",
		`{"cents":9223372036854775808}`: "cents",
		`{"items":[{"count":256}]}`:     "count",
		`{"next":{"shop":[]}}`:          "next.shop",
		`[]`:                            "array",
	} {
		expectRefusal[order](t, input, words)
	}
}

func TestByteOrderMarkIsIgnored(t *testing.T) {
	var got order
	if err := codec.JSON[order]().Decode([]byte("\ufeff"+`{"cents":5}`), &got); err != nil || got.Cents != 5 {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	nest := func(start, end string, depth int) string {
		return strings.Repeat(start, depth) + "null" + strings.Repeat(end, depth)
	}
	type lists []lists
	type maps map[string]maps
	for _, depth := range []int{10_001, 2_000_000} {
		arrays, objects := nest("[", "]", depth), nest(`{"next":`, "}", depth)
		expectRefusal[any](t, arrays, "depth")
		expectRefusal[any](t, objects, "depth")
		expectRefusal[any](t, arrays[:depth], "depth")
		expectRefusal[lists](t, arrays, "depth")
		expectRefusal[maps](t, objects, "depth")
		expectRefusal[order](t, objects, "depth")
		for _, field := range []string{"raw", "unknown", "cents"} {
			expectRefusal[order](t, `{"`+field+`":`+arrays+`}`, "depth")
		}
	}
	if err := codec.JSON[any]().Decode([]byte(nest("[", "]", 10_000)), new(any)); err != nil {
		t.Errorf("10,000 levels: %v", err)
	}
}

func TestEncode(t *testing.T) {
	got, err := codec.JSON[[]any]().Encode([]byte("kept"), []any{"<\n>", json.RawMessage("{\n \"a\": 1\n}")})
	if want := `kept["<\n>",{"a":1}]`; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	cycle := &order{}
	cycle.Next = cycle
	for _, bad := range []any{math.NaN(), math.Inf(1), float32(math.NaN()), cycle, json.RawMessage("{"), json.RawMessage("\"\n\""), func() {}} {
		if got, err := codec.JSON[any]().Encode([]byte("kept"), bad); err == nil || !bytes.Equal(got, []byte("kept")) {
			t.Errorf("%T gave %.40q, %v", bad, got, err)
		}
	}
}
