package infer_test

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/infer"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func items(t *testing.T, list string) []rows.Value {
	v, err := rows.Parse("[" + list + "]")
	testkit.Must(t, err)
	return v.Items()
}

// guess checks that a job file can hold the type, and that every value converts to it.
func guess(t *testing.T, name string, cells bool, values []rows.Value) rows.Type {
	t.Helper()
	g := infer.Guess{Cells: cells}
	for _, v := range values {
		g.Add([]rows.Field{{Name: name, Value: v}})
	}
	var zone *time.Location
	if g.NeedsZone() {
		zone = time.UTC
	}
	var written rows.Type
	guessed := g.Columns()[0].Type
	if err := written.UnmarshalText([]byte(guessed.String())); err != nil || !reflect.DeepEqual(written, guessed) {
		t.Fatalf("%s is read as %s, %v", guessed, written, err)
	}
	for _, v := range values {
		if _, err := guessed.Converter(zone)(v); err != nil && (!cells || v.String() != "") {
			t.Fatalf("%s in %s is guessed to be %s: %v", rows.OfList(values), name, guessed, err)
		}
	}
	return guessed
}

func TestGuesses(t *testing.T) {
	for _, c := range [][3]string{
		{"n", `null`, "json"}, {"n", `1,null,"2"`, "bigint"}, {"n", `1,2.5`, "decimal"}, {"n", `"19.90"`, "decimal"}, {"n", `"7"`, "string"}, {"n", `1,"x"`, "json"},
		{"n", `1767312000000`, "bigint"}, {"createdAt", `1767312000000`, "timestamp"}, {"ts", `1767312000.5`, "timestamp(s)"}, {"ts", `1767312000,5`, "bigint"},
		{"n", `"2026-01-02"`, "date"}, {"n", `"2026-01-02","2026-01-02 03:04:05"`, "timestamp"}, {"n", `[],[true]`, "array<boolean>"},
		{"n", `{"a":1},{"b c":{}}`, "row<a bigint, `b c` json>"}, {"n", `{"a":1},{"7":0.5}`, "map<string,decimal>"},
		{"cell", `"7",""`, "bigint"}, {"cell", `"7","007"`, "string"}, {"cell", `"TRUE"`, "boolean"}, {"cell", `"true","1"`, "string"},
	} {
		if got := guess(t, c[0], c[0] == "cell", items(t, c[1])); got.String() != c[2] {
			t.Errorf("%s in %s is guessed to be %s; want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestEveryValueOfASampleConverts(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	leaves := append(items(t, `null,true,7,1.5,1e400,99999999999999999999,1767312000,1767312000000,1767312000000000000,978307200000,"1767312000000","1.767312e12","1767312000.5",
		"7","1.50","007","99999999999999999999","","x","TRUE","20260102","2026-01-02","2026/1/2","2026-01-02 03:04:05","2026-01-02T03:04:05Z"," 2026-01-02T03:04:05Z"`),
		rows.OfFloat(0.5), rows.OfFloat(1767312000), rows.OfBytes("\xff"), rows.OfTime(now), rows.OfDate(now), rows.OfDuration(1))
	for _, a := range leaves {
		for _, b := range leaves {
			guess(t, "n", false, []rows.Value{a, b})
			guess(t, "ts", false, []rows.Value{a, b})
			guess(t, "ts", true, []rows.Value{rows.OfText(a.String()), rows.OfText(b.String())})
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	// The values of one sample share a shape and two leaves, or nearly every guess would be json.
	var nested func(shape uint32, from []rows.Value) rows.Value
	nested = func(shape uint32, from []rows.Value) rows.Value {
		if shape < 4 || r.IntN(200) == 0 {
			return from[r.IntN(len(from))]
		} else if shape%4 == 0 {
			return rows.OfList([]rows.Value{nested(shape/4, from)})
		}
		var fields []rows.Field
		for range r.IntN(3) + 70*max(0, 1-r.IntN(100)) {
			fields = append(fields, rows.Field{Name: []string{"ts", "", "7", "k" + strconv.Itoa(r.IntN(999))}[r.IntN(int(shape%4)+1)], Value: nested(shape/16, from)})
		}
		return rows.OfObject(fields)
	}
	for range 1000 {
		shape, from := r.Uint32()>>(10+r.IntN(22)), leaves[r.IntN(len(leaves)-1):][:2]
		guess(t, "ts", false, []rows.Value{nested(shape, from), nested(shape, from), nested(shape, from)})
	}
}
