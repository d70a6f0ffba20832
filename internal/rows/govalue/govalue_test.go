package govalue_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/govalue"
	"github.com/sluice/sluice/internal/testing/testkit"
)

type base struct {
	A int8 `json:"a"`
	B string
}

// shout has its methods on the pointer, so they count only where it has an address.
type shout string

func (s *shout) MarshalJSON() ([]byte, error) { return json.Marshal(strings.ToUpper(string(*s))) }

func (s *shout) UnmarshalJSON(data []byte) error {
	*s = shout(data)
	return nil
}

type holder[T any] struct{ A T }

type tagged struct {
	A      *int           `json:"a,omitempty"`
	B      []int          `json:",omitempty"`
	C      time.Time      `json:"c,omitzero"`
	D      base           `json:"d,omitempty"`
	E      map[string]int `json:"e,omitzero"`
	Hidden int            `json:"-"`
	hidden int
}

type chain struct{ A *chain }

var moment = time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", 8*3600))

var values = []any{
	base{-1, "<茶>\xff"}, &base{}, tagged{}, tagged{new(0), []int{1}, moment, base{}, map[string]int{}, 1, 2}, chain{&chain{}},
	struct {
		Z int
		base
	}{1, base{2, "b"}},
	struct {
		base
		B int
	}{base{2, "hidden"}, 3},
	struct{ *holder[int] }{},
	struct {
		A int64 `json:"a,string"`
	}{7},
	holder[bool]{true}, holder[uint64]{math.MaxUint64}, holder[float32]{0.1}, holder[float64]{1e21}, holder[float64]{math.NaN()}, holder[[]float64]{[]float64{1e-7, 0.5, 100}},
	holder[[]byte]{[]byte{255}}, holder[[]string]{}, holder[[2]int]{}, holder[**string]{new(new("x"))}, holder[time.Time]{moment}, holder[time.Duration]{time.Second},
	holder[shout]{"a"}, &holder[shout]{"a"}, holder[[]shout]{[]shout{"a"}}, holder[*big.Int]{new(big.Int).Lsh(big.NewInt(1), 70)}, holder[netip.Addr]{netip.IPv6Loopback()},
	holder[json.Number]{"1.50"}, holder[json.RawMessage]{[]byte(`[1]`)}, holder[chan int]{}, holder[any]{[]any{nil, base{}, &holder[shout]{"a"}}},
	map[string]any{"b": 1, "a": map[int]bool{1: true}}, map[string]*base{"a": nil}, map[string]shout{"a": "a"}, map[int]int{2: 1}, json.RawMessage(`{"z":1,"a":2}`),
}

func objectOf(fields []rows.Field) string {
	parts := make([]string, len(fields))
	for i, field := range fields {
		parts[i] = string(field.Value.AppendJSON(append(rows.OfText(field.Name).AppendJSON(nil), ':')))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func parse(t *testing.T, text string) rows.Value {
	v, err := rows.Parse(text)
	testkit.Must(t, err)
	return v
}

func TestFromGivesWhatMarshalWrites(t *testing.T) {
	for _, value := range values {
		want, wantErr := json.Marshal(value)
		fields, err := govalue.From(reflect.TypeOf(value))(reflect.ValueOf(value))
		if got := objectOf(fields); (err == nil) != (wantErr == nil) || err == nil && parse(t, got).String() != parse(t, string(want)).String() {
			t.Errorf("a %T gives %s, %v; want %s, %v", value, got, err, want, wantErr)
		} else if len(fields) > 0 && !strings.HasPrefix(string(want), `{"`+fields[0].Name+`"`) {
			t.Errorf("a %T gives %s; want the order of %s", value, got, want)
		}
	}
	loop := new(chain)
	loop.A = loop
	for value, want := range map[any]string{loop: "hold itself", 7: "no object", (*base)(nil): "no object"} {
		_, err := govalue.From(reflect.TypeOf(value))(reflect.ValueOf(value))
		testkit.WantError(t, err, want)
	}
}

func TestToFillsWhatUnmarshalDoes(t *testing.T) {
	inputs := append(parse(t, `[null,true,7,-1,300,7.0,0.1,1e400,18446744073709551615,"7","::1","/w==","2026-01-02T03:04:05+08:00",[],[1,null],["x"],{},{"a":{"A":null}},{"a":1,"b":"x"}]`).Items(),
		rows.OfFloat(3), rows.OfBytes("\xff"), rows.OfText("\xff"), rows.OfTime(moment.UTC()))
	for _, value := range values {
		typ := reflect.TypeOf(value)
		for _, input := range inputs {
			for _, name := range []string{"a", "B", "c", "d", "e", "-", "Hidden", "2"} {
				fields := []rows.Field{{Name: name, Value: input}}
				got, want := reflect.New(typ), reflect.New(typ)
				// Both begin with what the sample holds, since some values are merged and others replaced.
				if start, err := json.Marshal(value); err == nil && name == "a" {
					_, _ = json.Unmarshal(start, got.Interface()), json.Unmarshal(start, want.Interface())
				}
				err, wantErr := govalue.To(typ)(fields, got.Elem()), json.Unmarshal([]byte(objectOf(fields)), want.Interface())
				if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got.Interface(), want.Interface()) {
					t.Errorf("%s as a %T gives %+v, %v; want %+v, %v", objectOf(fields), value, got.Elem(), err, want.Elem(), wantErr)
				}
			}
		}
	}
}

func TestToTakesDatesAndDurationsAndNamesThePlaceOfAnError(t *testing.T) {
	var got struct {
		Day   time.Time
		Wait  time.Duration
		Items []base
	}
	err := govalue.To(reflect.TypeOf(got))([]rows.Field{
		{Name: "day", Value: rows.OfDate(moment)}, {Name: "wait", Value: rows.OfDuration(time.Hour)}, {Name: "items", Value: parse(t, `[{},{"a":128}]`)},
	}, reflect.ValueOf(&got).Elem())
	testkit.WantError(t, err, "items[1].a: ", "128")
	if got.Day.Format(time.RFC3339) != "2026-01-02T00:00:00+08:00" || got.Wait != time.Hour {
		t.Errorf("got %+v", got)
	}
}
