package record_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func FuzzParseAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		` { "a" : [ 1 , -0.5e+3 , [ ] , { } , [ [ ] ] ] , "b\u00e9\n" : { "c" : null } , "a" : true } `, `"\ud83d\ude00 \ud83d \/"`, `1e999`, `-0`,
		``, `{`, `{"a"}`, `{"a":1,}`, `[1,]`, `[,]`, `01`, `1.`, `1e`, `-`, `+1`, `.5`, `tru`, `"\x"`, `"\u12g4"`, "\"\n\"", `{} x`, `{1:2}`, `"\`, "1\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := record.Parse(text)
		if strings.Count(text, "[")+strings.Count(text, "{") > 300 {
			return
		}
		if valid := json.Valid([]byte(text)); valid != (err == nil) {
			t.Fatalf("got %v, but valid is %v", err, valid)
		}
		var want, got any
		if err != nil || !utf8.ValidString(text) || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		written, err := record.AppendValue(nil, value)
		testkit.Must(t, err)
		testkit.Must(t, json.Unmarshal(written, &got))
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s", written)
		}
	})
}

func TestEveryByteIsJudgedAtEveryPlaceInAText(t *testing.T) {
	for c := range 256 {
		for at := range 20 {
			text := strings.Repeat("a", at) + string([]byte{byte(c)}) + strings.Repeat("n", 19-at)
			if _, err := record.Parse(`"` + text + `"`); (err == nil) != json.Valid([]byte(`"`+text+`"`)) {
				t.Fatalf("%q: got %v", text, err)
			}
			want, _ := codec.JSON[string]().Encode(nil, text)
			if got, err := record.AppendValue(nil, text); err != nil || string(got) != string(want) {
				t.Fatalf("%q is written as %s, want %s: %v", text, got, want, err)
			}
		}
	}
}

func TestARecordKeepsWhatNoStepTouchedAndSurvivesSaving(t *testing.T) {
	used := record.Usage{Whole: true}
	used.Need("n", true)
	var r record.Record
	body := []byte(`{"z":{"b":1.10,"a":1},"n":5,"secret":1,"id":18446744073709551615}`)
	testkit.Must(t, used.Codec().Decode(body, &r))
	clear(body)
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", 8*3600))
	r = r.With(record.Field{Name: "n", Value: []any{1.5, nil, true, map[string]any{"k": "v"}}}, record.Field{Name: "at", Value: at}).Without([]string{"secret"})
	r.Metadata = &codec.Metadata{ID: "1", Broker: "b", Queue: 2, Offset: 3, Keys: []string{"k"}, Properties: map[string]string{"p": "q"}, Born: at.UTC(), Attempt: 1}

	saved, err := r.MarshalBinary()
	testkit.Must(t, err)
	var restored record.Record
	testkit.Must(t, restored.UnmarshalBinary(saved))
	const want = `{"z":{"b":1.10,"a":1},"n":[1.5,null,true,{"k":"v"}],"id":18446744073709551615,"at":"2026-01-02T03:04:05.000000006+08:00"}`
	for _, r := range []record.Record{r, restored} {
		if got, err := r.MarshalJSON(); err != nil || string(got) != want || r.Get("secret") != nil {
			t.Errorf("got %s and %v", got, err)
		}
	}
	if again, _ := restored.MarshalBinary(); !bytes.Equal(again, saved) || !reflect.DeepEqual(restored.Metadata, r.Metadata) {
		t.Errorf("saving changed it: %+v", restored.Metadata)
	}
	if id := restored.Get("id"); id != record.Big("18446744073709551615") {
		t.Errorf("a field that the job did not use before is %v", id)
	}
	for cut := range saved {
		if new(record.Record).UnmarshalBinary(saved[:cut]) == nil {
			t.Errorf("the first %d bytes pass for a record", cut)
		}
	}
}

func TestUnusedFieldsCostNoMemory(t *testing.T) {
	body := []byte(`{"list":[` + strings.Repeat(`{"a":"\n"},`, 100_000) + `1]}`)
	bodies := new(record.Usage).Codec()
	if allocations := testing.AllocsPerRun(1, func() { testkit.Must(t, bodies.Decode(body, new(record.Record))) }); allocations > 2 {
		t.Errorf("got %v allocations", allocations)
	}
}
