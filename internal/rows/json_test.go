package rows_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func parse(t testing.TB, text string) rows.Value {
	t.Helper()
	v, err := rows.Parse(text)
	testkit.Must(t, err)
	return v
}

func jsonOf(v rows.Value) string { return string(v.AppendJSON(nil)) }

// keeping gives a schema whose rows have all their fields.
func keeping(columns ...rows.Column) *rows.Schema {
	layout, schema := rows.NewLayout(rows.Structured, nil)
	layout.Declare(columns)
	layout.KeepBody()
	return schema
}

func someJSON(r *rand.Rand, depth int) string {
	space := func() string { return pick(r, "", "", "", " ", "\n\t\r") }
	var parts []string
	switch kind := r.IntN(8); {
	case depth == 0 || kind < 3 && depth < 4:
		for range r.IntN(5) {
			key := pick(r, `"a"`, `"a"`, `"\u0061"`, `"b"`, `"ab"`, `""`, `"名"`, `"\u540d"`, `"\""`)
			parts = append(parts, space()+key+space()+":"+space()+someJSON(r, depth+1)+space())
		}
		return "{" + strings.Join(parts, ",") + space() + "}"
	case kind == 3 && depth < 4:
		for range r.IntN(4) {
			parts = append(parts, space()+someJSON(r, depth+1))
		}
		return "[" + strings.Join(parts, ",") + space() + "]"
	case kind < 6:
		return pick(r, "true", "false", "null", "-0", "-0.00", "1E+400", jsonOf(someNumber(r)), jsonOf(someNumber(r)))
	}
	for range r.IntN(5) {
		parts = append(parts, pick(r, "x", "seven77", " ", "茶😀", "\u2028\x7f<", `\\`, `\"`, `\/\b\f\n\r\t`, `\u0000`, `\u00E9`, `\ud83d`, `\ude00`, `],}`))
	}
	return `"` + strings.Join(parts, "") + `"`
}

func mutated(r *rand.Rand, text string) string {
	i := r.IntN(len(text))
	with := pick(r, "", pick(r, strings.Split("{}[]\",:\\ 01-+.eEun\x00\x1f\f", "")...))
	return text[:i] + with + text[pick(r, i, i+1, i+1, len(text)):]
}

// standard reads numbers as their text. The integer -0 is the only one whose text is not kept.
func standard(text string) (v any) {
	in := json.NewDecoder(strings.NewReader(text))
	in.UseNumber()
	if !json.Valid([]byte(text)) || in.Decode(&v) != nil {
		return "not valid: " + text
	}
	return withPlainZero(v)
}

func withPlainZero(v any) any {
	switch v := v.(type) {
	case []any:
		for i := range v {
			v[i] = withPlainZero(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = withPlainZero(v[name])
		}
	case json.Number:
		if v == "-0" {
			return json.Number("0")
		}
	}
	return v
}

// lookUp follows the rule of Resolve.
func lookUp(row rows.Row, slots []int, path []string) rows.Value {
	v := row.Values[slots[len(slots)-1]]
	for i := 0; i < len(slots)-1 && v.IsMissing(); i++ {
		if outer := row.Values[slots[i]]; !outer.IsNull() {
			for _, name := range path[i+1:] {
				outer = outer.Get(name)
			}
			return outer
		}
	}
	return v
}

var bareKey = regexp.MustCompile(`([{,]\s*)(-?\d[\d.eE+-]*|true|false|null)(\s*:)`)

func checkJSON(t *testing.T, r *rand.Rand, text string) {
	layout, schema := rows.NewLayout(rows.Structured, nil)
	paths, slots := make([][]string, 4), make([][]int, 4)
	for i := range paths {
		for range 1 + r.IntN(3) {
			paths[i] = append(paths[i], pick(r, "a", "a", "a", "b", "", "名", `"`))
		}
		slots[i] = schema.Resolve(paths[i])
	}
	kept := r.IntN(2) == 0
	if kept {
		layout.KeepBody()
	}
	v, err := rows.Parse(text)
	row, rowErr := schema.FromJSON(text)
	want, valid := standard(text), json.Valid([]byte(text))
	switch {
	case strings.Contains(fmt.Sprint(text, v, err), "$"), strings.Contains(fmt.Sprint(err), "levels deep"):
		return // It may have references. Writing the value has shown that it does not hold itself.
	case !valid && err == nil && bareKey.MatchString(text):
		want = standard(jsonOf(v))
	case valid != (err == nil), !valid && rowErr == nil:
		t.Fatalf("%q gives %v and %v, but encoding/json says %v", text, err, rowErr, valid)
	case !valid:
		return
	}
	if !reflect.DeepEqual(standard(jsonOf(v)), want) {
		t.Fatalf("%q is read as %s", text, jsonOf(v))
	}
	if v.Kind() != rows.Object {
		if _, isGroup := rows.Ungroup(row); rowErr == nil && !isGroup {
			t.Fatalf("%q is read as a row", text)
		}
		return
	}
	testkit.Must(t, rowErr)
	if written, _ := row.AppendJSON(nil); kept && (!reflect.DeepEqual(standard(string(written)), want) || !rows.Equal(row.Object(), v)) {
		t.Fatalf("%q is written as %s, and its fields are %s", text, written, row.Object())
	}
	restored, err := schema.FromRecord(row.Record())
	testkit.Must(t, err)
	for i, path := range paths {
		inner, found := want, true
		for _, name := range path {
			object, _ := inner.(map[string]any)
			inner, found = object[name]
		}
		for _, row := range []rows.Row{row, restored} {
			if got := lookUp(row, slots[i], path); got.IsMissing() == found || !reflect.DeepEqual(standard(jsonOf(got)), inner) {
				t.Fatalf("%q of %q is %s in %q; want %v, %v", path, paths, got, text, inner, found)
			}
		}
	}
}

func TestJSONIsReadAsByTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for i := range 2000 {
		text := someJSON(r, max(1-i%5, 0)) // Four in five are sure to be objects.
		for range 3 {
			if utf8.ValidString(text) {
				checkJSON(t, r, text)
			}
			text = mutated(r, text+" ")
		}
	}
}

func FuzzJSON(f *testing.F) {
	for _, text := range []string{`{"a":{"a":[1.50,"\ud83d\ude00"],"b":null},"\u0061":-1e3}`, `[{1:true}, {"b":{}}]`, `{"b":{"c":[{"$ref":"$.b"}]},"a":{"$ref":"$.b.c"}}`} {
		f.Add(text, uint64(1))
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		checkJSON(t, rand.New(rand.NewPCG(seed, 0)), strings.ToValidUTF8(text, "?"))
	})
}

func rowsOf(text string) (string, error) {
	row, err := keeping().FromJSON(text)
	all, isGroup := rows.Ungroup(row)
	if !isGroup {
		all = []rows.Row{row}
	}
	var written []byte
	for _, row := range all {
		written, _ = row.AppendJSON(written)
	}
	return string(written), err
}

func TestMessagesOfFastjsonAndArrays(t *testing.T) {
	for text, want := range map[string]string{
		`{"m":{1:"a", -2.5 :{null:1}}}`:                     `{"m":{"1":"a","-2.5":{"null":1}}}`,
		`{"z":{"n":1.10},"a":{"$ref":"$.z"}}`:               `{"z":{"n":1.10},"a":{"n":1.10}}`,
		`{"l":[{"n":1},{"$ref":"$.l[0]"}]}`:                 `{"l":[{"n":1},{"n":1}]}`,
		`{"m":{7:[1]},"a":{"$ref":"$.m[7]"}}`:               `{"m":{"7":[1]},"a":[1]}`,
		`{"a.b":[1],"c":{"$ref":"$.a\\.b"}}`:                `{"a.b":[1],"c":[1]}`,
		`{"a b":[1],"c":{"$ref":"$['a b']"}}`:               `{"a b":[1],"c":[1]}`,
		`{"a":{"$ref":"$"},"b":{"$ref":".."}}`:              `{"a":{"$ref":"$"},"b":{"$ref":".."}}`,
		`{"a":{"$ref":"#/x"},"b":{"$ref":"$.a","$id":1}}`:   `{"a":{"$ref":"#/x"},"b":{"$ref":"$.a","$id":1}}`,
		`{"z":{"b":[{"$ref":"$.z"}]},"a":{"$ref":"$.z.b"}}`: `{"z":{"b":[{"$ref":"$.z"}]},"a":[{"$ref":"$.z"}]}`,
		`[{"z":[1],"a":2},{"z":{"$ref":"$[0].z"},"a":3}]`:   `{"z":[1],"a":2}{"z":[1],"a":3}`,
		`[{"a":1},{"$ref":"$[0]"}]`:                         `{"a":1}{"a":1}`,
		` [ {"z": 1e2, 2:3} , {} ] `:                        `{"z":1e2,"2":3}{}`,
		`[]`:                                                ``,
		`{"a":` + nested(299, "") + `}`:                     `{"a":` + nested(299, "") + `}`,
	} {
		if got, err := rowsOf(text); err != nil || got != want {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestReferencesNeverMakeAValueHoldItself(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	var tree func(depth int) string
	tree = func(depth int) string {
		if depth == 0 {
			return `{"$ref":"$` + pick(r, ".a", ".b") + pick(r, "", ".a", ".b") + `"}`
		}
		return `{"a":` + tree(depth-1) + `,"b":` + tree(depth-1) + `}`
	}
	var holds func(v rows.Value, depth int) bool
	holds = func(v rows.Value, depth int) bool {
		return depth > 50 || slices.ContainsFunc(v.Fields(), func(f rows.Field) bool { return holds(f.Value, depth+1) })
	}
	for i := range 500 {
		if text := tree(2 + i%2); holds(parse(t, text), 0) {
			t.Fatalf("%s holds itself", text)
		}
	}
}

func nested(depth int, inner string) string {
	return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
}

func TestMessagesThatAreRefused(t *testing.T) {
	many := func(path string) string { return "[" + strings.Repeat(`{"$ref":"`+path+`"},`, 300) + "0]" }
	for text, want := range map[string]string{
		``: "ends too early", `{a:1}`: `"a:1}" at byte 2`, `{[1]:1}`: "at byte 2", `7`: "is 7, not a JSON object", `[{},null]`: "item 2 of the message is missing or null",
		`[{"a":1},{"$ref":"$[0].a"}]`: "item 2 of the message is 1", `{"a":{"$ref":"$.b"}}`: "leads to nothing",
		`{"a":` + nested(300, "") + `}`:                                                               "more than 300 levels",
		`{"a":` + nested(200, "") + `,"b":` + nested(200, `{"$ref":"$.a"}`) + `}`:                     "more than 300 levels",
		`{"a":["` + strings.Repeat("x", 1000) + `"],"b":` + many("$.a") + `,"c":` + many("$.b") + `}`: "more than 64 MiB",
	} {
		_, err := rowsOf(text)
		testkit.WantError(t, err, want)
	}
}
