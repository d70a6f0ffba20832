package sql92_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/mq/sql92"
)

// message holds the properties that every filter in these tests is tried on.
var message = map[string]string{
	"TAGS": "paid", "n": "5", "minus": "-5", "price": "2.5", "big": "3000000000",
	"city": "杭州", "quote": "it's", "flag": "TRUE", "padded": " 1e1d ", "nan": "NaN",
}

func property(name string) (string, bool) {
	value, ok := message[name]
	return value, ok
}

var accepted = []struct {
	filter  string
	match   bool
	ignored string
}{
	{"TAGS = 'paid'", true, ""},
	{"tags = 'paid'", false, ""},
	{"TAGS <> 'paid'", false, ""},
	{"TAGS is not null and TAGS in ('new', 'paid')", true, ""},
	{"TAGS NOT IN ('new')", true, ""},
	{"city = '杭州' AND quote = 'it''s'", true, ""},
	{"n > 4 AND n >= 5 AND n < 6 AND n <= 5L", true, ""},
	{"n BETWEEN 5 AND 6 AND minus BETWEEN -6 AND -5", true, ""},
	{"n NOT BETWEEN 6 AND 1", true, ""},
	{"n = 1 AND n = 2 OR n = +5", true, ""},
	{"n = 1 AND (n = 2 OR n = 5)", false, ""},
	{"price > 1", false, ""},
	{"price > 1.0 AND price < .3E1 AND price < n", true, ""},
	{"price > 1 OR TRUE", false, ""},
	{"TRUE OR price > 1", true, ""},
	{"big > 1", false, ""},
	{"big > 2999999999", true, ""},
	{"padded = 10. AND nan > 1e300", true, ""},
	{"flag = TRUE", true, ""},
	{"TRUE = flag", false, ""},
	{"flag", false, ""},
	{"NOT flag", true, ""},
	{"NOT n = 4", false, ""},
	{"NOT (n = 4)", true, ""},
	{"absent IS NULL", true, ""},
	{"absent <> 'x'", false, ""},
	{"absent NOT IN ('x')", false, ""},
	{"absent > 1 OR n = 5", true, ""},
	{"NOT (absent > 1 AND n = 4)", true, ""},
	{"TAGS CONTAINS 'ai' AND TAGS STARTSWITH 'p' AND TAGS NOT ENDSWITH 'p'", true, ""},
	{"TAGS CONTAINS '' OR absent NOT CONTAINS 'x'", false, ""},
	{"/* a */ n -- b\n = 5", true, ""},
	{"NULL", false, ""},
	{"TAGS LIKE 'p%'", false, "LIKE 'p%'"},
	{"n = 5 ALSO n = 6", true, "ALSO n = 6"},
	{"n = 5) #", true, ") #"},
	{"n = 05", false, "5"},
	{"n + 1 = 6", false, "+ 1 = 6"},
}

var refused = []struct{ filter, reason string }{
	{"", "position 1 of the filter: expected a property or a value, found the end"},
	{"n >", "position 4"},
	{"n == 5", `found "="`},
	{"n != 5", "write <>"},
	{`TAGS = "paid"`, "single quotes"},
	{"TAGS = 'paid", "no closing quote"},
	{"城市 = 'x'", "unexpected character '城'"},
	{"a.b = 1", "unexpected character '.'"},
	{"n = 5 /* open", "unexpected character '/'"},
	{"(n = 5", "expected )"},
	{"n = 5 AND", "found the end"},
	{"5", "expected a condition"},
	{"n = 5 OR 'x'", "expected a condition"},
	{"n = NULL", "write IS NULL"},
	{"TRUE = 1", "truth value"},
	{"n > 'a'", "by size"},
	{"1 < n < 9", "by size"},
	{"n BETWEEN 6 AND 1", "lower bound"},
	{"n IN (5)", "expected a quoted string"},
	{"n IN ()", "expected a quoted string"},
	{"'a' IN ('a')", "needs a property"},
	{"n NOT LIKE 'x'", "expected BETWEEN"},
	{"n IS 5", "expected NULL"},
	{"n > 9223372036854775808", "64 bits"},
	{"n > 1e999", "too large"},
	{"n > 0.0", "write 0"},
}

func TestAcceptedFilters(t *testing.T) {
	for _, c := range accepted {
		expr, err := sql92.Parse(c.filter)
		if err != nil {
			t.Errorf("%q: %v", c.filter, err)
		} else if match := expr.Match(property); match != c.match || expr.Ignored() != c.ignored {
			t.Errorf("%q: match %v ignoring %q, want %v ignoring %q", c.filter, match, expr.Ignored(), c.match, c.ignored)
		}
	}
}

func TestRefusedFilters(t *testing.T) {
	for _, c := range refused {
		if _, err := sql92.Parse(c.filter); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%q: got %v, want an error with %q", c.filter, err, c.reason)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("(", depth) + "n = 5" + strings.Repeat(")", depth) }
	long := strings.Repeat("n=1 OR ", sql92.MaxLength/7-1) + "n=5"
	ranges := strings.Repeat("-(", 90) + "n" + strings.Repeat(" BETWEEN 1 AND 9)", 90) + " IS NULL"
	for _, filter := range []string{nested(sql92.MaxDepth), long, ranges} {
		if expr, err := sql92.Parse(filter); err != nil || !expr.Match(property) {
			t.Errorf("%.20q, within the limits, does not match: %v", filter, err)
		}
	}
	for _, c := range []struct{ filter, reason string }{
		{nested(sql92.MaxDepth + 1), "nested more than 200"},
		{strings.Repeat("NOT ", 10000) + "n", "nested more than 200"},
		{long + long, "the limit is 65536"},
	} {
		if _, err := sql92.Parse(c.filter); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%.20q: got %v, want an error with %q", c.filter, err, c.reason)
		}
	}
}

func FuzzIgnoredTextChangesNothing(f *testing.F) {
	for _, c := range accepted {
		f.Add(c.filter)
	}
	f.Fuzz(func(t *testing.T, filter string) {
		expr, err := sql92.Parse(filter)
		if err != nil {
			return
		}
		used := filter[:strings.LastIndex(filter, expr.Ignored())]
		if again, err := sql92.Parse(used); err != nil || again.Match(property) != expr.Match(property) {
			t.Errorf("%q and %q differ: %v", filter, used, err)
		}
	})
}
