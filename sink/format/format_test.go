package format_test

import (
	"encoding/csv"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/internal/opaque"
)

func same[V any](v V) V { return v }

func surely[V any](v V) (V, error) { return v, nil }

// expect takes "!" and some words for an error.
func expect[T comparable](t *testing.T, add func([]byte, T) ([]byte, error), cases map[T]string) {
	t.Helper()
	for value, want := range cases {
		got, err := add([]byte("before\n"), value)
		if words, bad := strings.CutPrefix(want, "!"); bad {
			testkit.WantError(t, err, words)
		} else if err != nil || string(got) != "before\n"+want {
			t.Errorf("%#v gives %q and %v, want %q", value, got, err, want)
		}
	}
}

func TestLines(t *testing.T) {
	expect(t, opaque.Unwrap(format.Lines(codec.String())).Encode, map[string]string{
		"a\xff": "a\xff\n", "": "\n", "a\n": "a\n", "a\r\n": "a\r\n", "a\nb": "!line break", "a\rb": "!line break", "a\n\n": "!line break",
	})
}

func TestCSVEscapesFormulasButNotNumbers(t *testing.T) {
	column := format.Field("=name", same[string])
	safe := opaque.Unwrap(format.CSV(format.CSVConfig{}, column))
	expect(t, safe.Encode, map[string]string{
		"=1+1": "'=1+1\n", "+1": "'+1\n", "@a": "'@a\n", "-1+1": "'-1+1\n", "-": "'-\n", "  =1": "'  =1\n", "-1\n": "\"'-1\n\"\n",
		"\t=1": "\"'\t=1\"\n", "\r=1": "\"'\r=1\"\n", `=a("b")`: `"'=a(""b"")"` + "\n", "a;=1": "\"a;'=1\"\n", "a,=1": "\"a,=1\"\n",
		"a;=1+1;@b;": "\"a;'=1+1;'@b;\"\n", `;"=1`: `";'""=1"` + "\n", "1;-2;-3; @b;\nc": "\"1;-2;-3; @b;\nc\"\n",
		"-5": "-5\n", "-1.5e-3": "-1.5e-3\n", "a=b": "a=b\n", "": "\"\"\n",
	})
	kept := opaque.Unwrap(format.CSV(format.CSVConfig{KeepFormulas: true}, column))
	expect(t, kept.Encode, map[string]string{"=1+1": "=1+1\n", "=a,b;=c": "\"=a,b;=c\"\n"})
	if string(safe.Header) != "'=name\n" || string(kept.Header) != "=name\n" {
		t.Errorf("the headers are %q and %q", safe.Header, kept.Header)
	}
}

func TestCSVWritesEveryTypeWithoutAllocating(t *testing.T) {
	encode := opaque.Unwrap(format.CSV(format.CSVConfig{},
		format.Field("int", same[int]),
		format.Field("float", func(n int) float64 { return float64(n) / 2 }),
		format.Field("infinite", func(n int) float64 { return -1 / math.Abs(float64(n)) }),
		format.Field("bool", func(n int) bool { return n > 0 }),
		format.Field("time", func(n int) time.Time { return time.UnixMilli(int64(n)).UTC() }),
		format.Optional("text", func(n int) (string, bool, error) {
			if n == 7 {
				return "", false, errors.New("unlucky")
			}
			return "yes", n > 0, nil
		}),
	)).Encode
	expect(t, encode, map[int]string{
		-1: "-1,-0.5,-1,false,1969-12-31T23:59:59.999Z,\n", 0: "0,0,'-Inf,false,1970-01-01T00:00:00Z,\n",
		2: "2,1,-0.5,true,1970-01-01T00:00:00.002Z,yes\n", 7: "!column text: unlucky",
	})
	buffer := make([]byte, 0, 100)
	if n := testing.AllocsPerRun(10, func() { _, _ = encode(buffer, 2) }); n > 0 {
		t.Errorf("a row takes %v allocations", n)
	}
}

func unlessNull(text string) (string, bool, error) { return text, text != "null", nil }

func TestCSVTellsEmptyFromNull(t *testing.T) {
	encode := opaque.Unwrap(format.CSV(format.CSVConfig{}, format.Optional("text", unlessNull),
		format.Optional("bytes", func(text string) ([]byte, bool, error) { return []byte(text), text != "null", nil }))).Encode
	expect(t, encode, map[string]string{"": `"",""` + "\n", "null": ",\n", "\xfb": "\xfb,+w==\n", `\.`: `"\.",XC4=` + "\n"})
}

func TestCSVDecimalsAreExact(t *testing.T) {
	encode := opaque.Unwrap(format.CSV(format.CSVConfig{}, format.Decimal("free", 0, 0, unlessNull), format.Decimal("fixed", 4, 2, unlessNull))).Encode
	expect(t, encode, map[string]string{
		"-19.9": "-19.9,-19.90\n", "0.1000": "0.1000,0.10\n", "1e1": "10,10.00\n", "null": ",\n",
		"0.001": "!fixed is decimal(4,2), which cannot hold 0.001", "100": "!cannot hold 100", "=1": "!takes a decimal number",
	})
	testkit.WantError(t, opaque.Unwrap(format.CSV(format.CSVConfig{}, format.Decimal("a", 2, 3, unlessNull))).Err, "decimal(2,3)")
}

func TestADateIsThatOfItsOwnZone(t *testing.T) {
	encode := opaque.Unwrap(format.CSV(format.CSVConfig{}, format.Date("day", func(at time.Time) (time.Time, bool, error) { return at, true, nil }))).Encode
	early := time.Date(2026, 3, 4, 1, 0, 0, 0, time.FixedZone("", 8*3600))
	expect(t, encode, map[time.Time]string{early: "2026-03-04\n", early.AddDate(9000, 0, 0): "!the year 11026"})
}

type ownJSON struct{ text string }

func (o ownJSON) AppendJSON(dst []byte) ([]byte, error) {
	if o.text == "" {
		return nil, errors.New("nothing to write")
	}
	return append(dst, o.text...), nil
}

func TestJSONLinesLetsARecordWriteItself(t *testing.T) {
	encode := opaque.Unwrap(format.JSONLines[ownJSON]()).Encode
	expect(t, encode, map[ownJSON]string{{text: "[1.10]"}: "[1.10]\n", {text: "[\n]"}: "!line break", {}: "!nothing to write"})
	expect(t, opaque.Unwrap(format.JSONLines[*ownJSON]()).Encode, map[*ownJSON]string{{text: "1"}: "1\n", nil: "null\n"})
	type appender interface{ AppendJSON([]byte) ([]byte, error) }
	expect(t, opaque.Unwrap(format.JSONLines[appender]()).Encode, map[appender]string{ownJSON{text: "1"}: "1\n", nil: "null\n"})

	buffer, record := make([]byte, 0, 100), ownJSON{strings.Repeat("1", 9)}
	if n := testing.AllocsPerRun(10, func() { _, _ = encode(buffer, record) }); n > 0 {
		t.Errorf("a record takes %v allocations", n)
	}
}

func FuzzCSVReadsBack(f *testing.F) {
	f.Add("a\",\n\"b", " ")
	f.Add("", `"`)
	encode := opaque.Unwrap(format.CSV(format.CSVConfig{KeepFormulas: true},
		format.Field("a", func(r [2]string) string { return r[0] }), format.Field("b", func(r [2]string) string { return r[1] }))).Encode
	f.Fuzz(func(t *testing.T, a, b string) {
		row, err := encode(nil, [2]string{a, b})
		testkit.Must(t, err)
		rows, err := csv.NewReader(strings.NewReader(string(row))).ReadAll()
		asRead := strings.NewReplacer("\r\n", "\n").Replace
		if err != nil || len(rows) != 1 || len(rows[0]) != 2 || rows[0][0] != asRead(a) || rows[0][1] != asRead(b) {
			t.Errorf("%q reads as %q, %v", row, rows, err)
		}
	})
}

func TestByField(t *testing.T) {
	expect(t, opaque.Unwrap(format.ByField("k", surely[string])).Append, map[string]string{
		"a-b_c.d": "k=a-b_c.d", "店": "k=店", "../..": "k=..%2F.%2E", `a\b`: "k=a%5Cb", "%2F": "k=%252F", "a=b c\x00\xff\u202e": "k=a%3Db%20c%00%FF%E2%80%AE",
		"": "k=__HIVE_DEFAULT_PARTITION__", strings.Repeat("/", 85): "!shorten the value",
	})
	level := format.ByField("k", surely[string])
	_, err := file.New(file.Config{}, format.JSONLines[string](), level, level, level).Encode(nil, strings.Repeat("a", 200))
	testkit.WantError(t, err, "a path of 609 bytes")
}

func TestByTime(t *testing.T) {
	late := time.Date(2026, 1, 2, 23, 30, 0, 0, time.FixedZone("", -3600))
	expect(t, opaque.Unwrap(format.ByTime("date=2006-01-02/hour=15", nil, surely[time.Time])).Append, map[time.Time]string{
		late: "date=2026-01-03/hour=00", late.AddDate(-3000, 0, 0): "!cannot name a folder",
	})
	expect(t, opaque.Unwrap(format.ByTime("2006/01/02/15", time.FixedZone("", 8*3600), surely[time.Time])).Append, map[time.Time]string{late: "2026/01/03/08"})
	expect(t, opaque.Unwrap(format.ByTime("dt=yyyy-MM-dd/hour=HH", nil, surely[time.Time])).Append, map[time.Time]string{late: "dt=2026-01-03/hour=00"})
}

func TestFaultySettings(t *testing.T) {
	describe := func(as format.Format[time.Time], folders ...format.Folder[time.Time]) error {
		_, err := file.New(file.Config{Path: "out"}, as, folders...).Describe()
		return err
	}
	lines, column := format.JSONLines[time.Time](), format.Field("a", same[time.Time])
	for _, layout := range []string{"", "YYYY-MM-DD", "yyyy-mm-dd", "HH:mm", "%Y", "../2006", "/2006", "2006/", "2006//01", ".2006", "_x2006", `2006\01`, "15:04", "2006/_2", "2006/.999"} {
		testkit.WantError(t, describe(lines, format.ByTime(layout, nil, surely[time.Time])), "folder layout")
	}
	for _, name := range []string{"", "..", ".a", "_a", "a/b", "a=b"} {
		testkit.WantError(t, describe(lines, format.ByField(name, func(time.Time) (string, error) { return "", nil })), "cannot name a folder")
	}
	testkit.WantError(t, describe(format.Format[time.Time]{}, format.Folder[time.Time]{}), "no format", "empty folder")
	testkit.WantError(t, describe(format.Lines[time.Time](nil), format.ByTime[time.Time]("2006", nil, nil), format.ByField[time.Time]("a", nil)), "no codec", "gives the time", "gives its value")
	testkit.WantError(t, describe(format.CSV[time.Time](format.CSVConfig{})), "at least one column")
	testkit.WantError(t, describe(format.CSV(format.CSVConfig{}, column, column, format.Field[time.Time, int]("b", nil))), `two columns called "a"`, "column 3")
}
