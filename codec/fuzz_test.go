package codec_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
)

// everything has a field of each kind, under names short enough for a fuzzer to find.
type everything struct {
	Int     int64             `json:"a"`
	Small   int8              `json:"b"`
	Uint    uint64            `json:"c"`
	Float   float64           `json:"d"`
	Single  float32           `json:"e"`
	Text    string            `json:"f"`
	Flag    bool              `json:"g"`
	Bytes   []byte            `json:"h"`
	List    []int32           `json:"i"`
	Pair    [2]uint16         `json:"j"`
	Names   map[string]string `json:"k"`
	ByID    map[int16]bool    `json:"l"`
	Next    *everything       `json:"m"`
	Any     any               `json:"n"`
	Raw     json.RawMessage   `json:"o"`
	Number  json.Number       `json:"p"`
	Time    time.Time         `json:"q"`
	Quoted  int64             `json:"r,string"`
	Pointer *int              `json:"s"`
	Long    string            `json:"a_rather_long_field_name"`
}

// agree checks that the codec accepts what encoding/json accepts, with the same value, and that it
// encodes that value to one line which means the same as encoding/json's.
func agree[T any](t *testing.T, data []byte) {
	t.Helper()
	var got, want T
	wantErr := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &want)
	err := codec.JSON[T]().Decode(data, &got)
	if err == nil && wantErr != nil && strings.Contains(wantErr.Error(), `,string struct tag, trying to unmarshal "+`) {
		return // the documented difference
	}
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("%q into %T: got error %v, want %v", data, &got, err, wantErr)
	}
	if err != nil {
		return
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%q:\n got %#v\nwant %#v", data, got, want)
	}

	wantText, wantErr := json.Marshal(want)
	text, err := codec.JSON[T]().Encode(nil, got)
	if (err == nil) != (wantErr == nil) || bytes.ContainsAny(text, "\r\n") || !reflect.DeepEqual(meaning(text), meaning(wantText)) {
		t.Fatalf("%q encodes as %q (%v), want %q (%v)", data, text, err, wantText, wantErr)
	}
}

func meaning(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return err.Error()
	}
	return value
}

func FuzzJSON(f *testing.F) {
	values := []string{
		"0", "-0", "01", "-", "+1", "1.", ".5", "1.0", "1e2", "1E+2", "1e", "1e-7", "1e21", "0x1", "1_0", "NaN", "1e999", "3.5e38", "4.9e-324", "0.1000000000000000055511",
		"127", "128", "-128", "-129", "65536", "2147483648", "9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
		"18446744073709551615", "18446744073709551616", "27670116110564327424", "92233720368547758070", "340282366920938463463374607431768211457",
		"true", "tru", "truex", "null", "nul", "nulL", "",
		`""`, `"5"`, `"-5"`, `"+5"`, `"05"`, `" 5"`, `"5 "`, `"5x"`, `"null"`, `"9223372036854775808"`, `"YQ=="`, `"YQ"`, `"2026-01-02T03:04:05.678Z"`, `"2026-13-02T03:04:05Z"`,
		`"\u00e9\ud83d\ude00\n\/"`, `"\ud83d"`, `"\ude00\ud83dx"`, `"\u12"`, `"\x"`, `"\u0000"`, "\"\xff\xc3\"", "\"\n\"", "\"\x00\"", "\"\u2028<\x7f\"", `"open`,
		"[]", "[1,2,3]", "[1,]", "[,1]", "[1 2]", "[null]", "[}", "[ 1 ,\n2 ]",
		"{}", `{"1":true}`, `{"40000":true}`, `{"+1":true}`, `{"01":true}`, `{"x":"y","x":null}`, `{"a":1,}`, `{"a" 1}`, `{a:1}`, "{\"\xff\":\"\"}",
	}
	for _, value := range values {
		f.Add([]byte(value))
		for _, key := range "abcdefghijklmnopqrsz" {
			f.Add([]byte(`{"` + string(key) + `":` + value + `}`))
		}
	}
	for _, text := range []string{
		"{} ", "{}x", "{}{}", "{},", "{}]", "{}\x00", "{}\x00x", "1 2", "\ufeff{}", "\ufeff\ufeff{}", " \ufeff{}", "\v{}",
		`{"A":1}`, `{"\u0061":1}`, `{"a":1,"a":2}`, `{"a":1,"a":null}`, "{\"\u212a\":{},\"\u017f\":1}", `{"A_Rather_Long_Field_Name":"x"}`,
		`{"i":[1,2],"i":[null]}`, `{"j":[1,2],"j":[3]}`, `{"m":{"a":1},"m":{"b":2}}`, `{"k":{"a":""},"k":{"b":""}}`, `{"n":{"a":1},"n":{"b":2}}`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		agree[everything](t, data)
		agree[any](t, data)
		agree[map[string]json.RawMessage](t, data)
		agree[int64](t, data)
	})
}
