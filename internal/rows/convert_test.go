package rows_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
	"github.com/sluice/sluice/internal/testing/testkit"
)

var newYork, _ = times.Zone("America/New_York")

// wantOutcome takes the text that is wanted, or a part of an error behind an exclamation mark.
func wantOutcome(t *testing.T, what, got string, err error, want string) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), part)) || !fails && (err != nil || got != want) {
		t.Errorf("%s gives %s, %v; want %s", what, got, err, want)
	}
}

func TestConverters(t *testing.T) {
	for _, c := range [][3]string{
		{"boolean", `" TRUE"`, `true`}, {"boolean", `0`, `false`}, {"boolean", `2`, "!is 2; it must be true"}, {"int", `null`, `null`},
		{"int", `"7.0"`, `7`}, {"int", `2147483648`, "!declare it as bigint"}, {"bigint", `1e18`, `1000000000000000000`},
		{"bigint", `9223372036854775808`, "!declare it as decimal"}, {"bigint", `1.5`, "!no bigint"}, {"bigint", `"1,000"`, `!the text "1,000"`}, {"bigint", `true`, "!no bigint"},
		{"double", `"0.10"`, `0.1`}, {"double", `1e400`, "!no double"}, {"decimal", `"19.90"`, `19.90`},
		{"decimal(4,2)", `-99.9`, `-99.90`}, {"decimal(4,2)", `100`, "!does not fit"}, {"decimal(4,2)", `0.001`, "!does not fit"}, {"decimal(20,20)", `0.5`, `0.50000000000000000000`},
		{"string", `1.50e1`, `"15.0"`}, {"string", `{"a":[1]}`, `"{\"a\":[1]}"`}, {"bytes", `"/w=="`, `"/w=="`}, {"bytes", `"?"`, "!Base64"}, {"bytes", `7`, "!Base64"},
		{"date", `"2026-01-02"`, `"2026-01-02"`}, {"date", `20260102`, `"2026-01-02"`}, {"date", `20455`, `"2026-01-02"`},
		{"date(days)", `"20455"`, `"2026-01-02"`}, {"date(days)", `-1`, `"1969-12-31"`}, {"date", `1767312000000`, "!date(ms)"}, {"date(ms)", `1767312000000`, `"2026-01-01"`},
		{"date('dd/MM/yyyy')", `"02/01/2026"`, `"2026-01-02"`}, {"date", `"2026-02-30"`, "!2026-02-30"},
		{"timestamp", `"2026-07-01 12:00:00"`, `"2026-07-01T12:00:00-04:00"`}, {"timestamp(s)", `0.5`, `"1969-12-31T19:00:00.5-05:00"`}, {"timestamp", `1767312000`, "!timestamp(s)"},
		{"array<int>", `["1",null]`, `[1,null]`}, {"array<int>", `1`, "!no array<int>"}, {"array<row<a int>>", `[{},{"a":"x"}]`, `![1].a is the text "x"`},
		{"row<a int>", `{"a":"1","b":"2"}`, `{"a":1,"b":"2"}`}, {"map<int,double>", `{"01":"2.50"}`, `{"1":2.5}`}, {"map<int,int>", `{"x":1}`, "!'s key is the text"},
		{"map<int,int>", `{"1":1,"01":2}`, "!two keys are the same int"}, {"map<date('dd/MM/yyyy'),int>", `{"02/01/2026":1}`, `{"02/01/2026":1}`},
	} {
		convert := typeOf(t, c[0]).Converter(newYork)
		got, err := convert(parse(t, c[1]))
		if err == nil {
			got, err = convert(got) // Saved rows are converted again.
		}
		wantOutcome(t, c[1]+" as "+c[0], jsonOf(got), err, c[2])
	}
}

func TestADateIsTheSameDayInEveryZone(t *testing.T) {
	day := rows.OfDate(time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC))
	for text, want := range map[string]string{"date": "2026-01-02", "date('dd/MM/yyyy')": "2026-01-02", "timestamp": "2026-01-02T00:00:00-05:00"} {
		got, err := typeOf(t, text).Converter(newYork)(day)
		wantOutcome(t, text, got.String(), err, want)
	}
	if !rows.Equal(day, rows.OfDate(time.Date(2026, 1, 2, 9, 0, 0, 0, newYork))) {
		t.Error("one day in two zones is not equal")
	}
	havana, err := times.Zone("America/Havana")
	testkit.Must(t, err)
	wantOutcome(t, "a day with no midnight", rows.OfDate(time.Date(2026, 3, 8, 9, 0, 0, 0, havana)).Time().Format(time.DateTime), nil, "2026-03-08 01:00:00")
}

func TestADeclaredColumnIsNamedInItsError(t *testing.T) {
	_, err := keeping(rows.Column{Name: "o", Type: typeOf(t, "row<n array<int>>")}).FromJSON(`[{},{"o":{"n":[0.5]}}]`)
	testkit.WantError(t, err, "item 2 of the message: column o.n[0] is 0.5")
}

func TestClock(t *testing.T) {
	const day = "2026-01-02T00:00:00"
	for _, c := range [][3]string{
		{"", `1767312000123`, day + ".123Z"}, {"", `"1767312000123"`, day + ".123Z"}, {"", `"1.767312e12"`, day + "Z"}, {"", `60000`, "1970-01-01T00:01:00Z"},
		{"", `1767312000`, "!in s, not ms; state its unit, as in unit: s"}, {"", `1767312000000000`, "!unit: us"}, {"", `"202601"`, "!cannot be read as a time"},
		{"ms", `1767312000`, "1970-01-21T10:55:12Z"}, {"ms", `"1000"`, "1970-01-01T00:00:01Z"}, {"ms", `"20260102000000"`, "!no time zone"},
		{"s", `1767312000.123456789`, day + ".123456789Z"}, {"s", `-0.25`, "1969-12-31T23:59:59.75Z"}, {"s", `1767312000000`, "!unit: ms"}, {"s", `1e400`, "!no time in s"},
		{"us", `-1`, "1969-12-31T23:59:59.999999Z"}, {"ns", `1767312000000000001`, day + ".000000001Z"}, {"days", `20455`, day + "Z"},
		{"", `253402300799999`, "9999-12-31T23:59:59.999Z"}, {"us", `253402300799999999`, "9999-12-31T23:59:59.999999Z"}, {"ms", `253402300800000`, "!no time in ms"},
		{"s", `"2026-01-02T08:00:00+08:00"`, day + "Z"}, {"", `"2026-01-02 00:00:00"`, "!no time zone"}, {"", `true`, "!must be a number"},
	} {
		got, err := (&rows.Clock{Unit: c[0], SetUnit: "unit: %s"}).Time(parse(t, c[1]))
		wantOutcome(t, c[1]+" in "+c[0], got.UTC().Format(time.RFC3339Nano), err, c[2])
	}
}
