package rows_test

import (
	"cmp"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func typeOf(t *testing.T, text string) (parsed rows.Type) {
	t.Helper()
	testkit.Must(t, parsed.UnmarshalText([]byte(text)))
	return parsed
}

func TestTypesAreReadAsTheyAreWritten(t *testing.T) {
	for text, want := range map[string]string{
		"boolean": "", "int": "", "bigint": "", "double": "", "decimal": "", "decimal(18,2)": "", "string": "", "bytes": "", "json": "",
		"date(days)": "", "timestamp('yyyy-MM-dd''T''HH')": "", "array<map<int,array<date>>>": "", "row<名 int, `a ``b` row<`` json>>": "",
		" NUMERIC ( 5 ) ": "decimal(5,0)", "Map< VARCHAR , Long >": "map<string,bigint>", "DATETIME(MS)": "timestamp(ms)",
	} {
		if got := typeOf(t, text); got.String() != cmp.Or(want, text) || !reflect.DeepEqual(typeOf(t, got.String()), got) {
			t.Errorf("%s is read as %s", text, got)
		}
	}
}

func TestTypesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "cut short", "decimal(18": "put quotes around it", "money": "use boolean", "duration": "use boolean", "int int": `"int" is out of place`,
		"decimal(0)": "precision must be from 1 to 1000", "decimal(2,3)": "scale must be from 0 to 2", "timestamp(3)": "keeps all its digits",
		"map<array<int>,int>": "key of a map", "row<a int, a int>": "two fields called a", "row<>": "out of place", "date('YYYY-MM-dd')": "yyyy",
		strings.Repeat("array<", 40): "more than 32 levels",
	} {
		testkit.WantError(t, new(rows.Type).UnmarshalText([]byte(text)), want)
	}
}

func FuzzTypeAndItsConverter(f *testing.F) {
	f.Add("row<a decimal(5,2), `b c` array<date(days)>>", `{"a":"1.5","b c":[20455,"2026-01-02"]}`)
	f.Add("map<int,timestamp('dd/MM/yyyy')>", `{"1":"02/01/2026"}`)
	f.Add("array<timestamp(us)>", `[1.5e15,"-7"]`)
	f.Fuzz(func(t *testing.T, text, value string) {
		var parsed rows.Type
		if parsed.UnmarshalText([]byte(text)) != nil {
			return
		}
		if again := typeOf(t, parsed.String()); !reflect.DeepEqual(again, parsed) {
			t.Fatalf("%q is written as %s, which is read as %s", text, parsed, again)
		}
		v, _ := rows.Parse(value)
		if once, err := parsed.Converter(newYork)(v); err == nil {
			if twice, err := parsed.Converter(newYork)(once); err != nil || !rows.Equal(once, twice) {
				t.Fatalf("%s as %s is %s, and then %s, %v", value, parsed, once, twice, err)
			}
		}
	})
}
