package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
)

const clockFunction = "PROCTIME"

var synonyms = map[string]string{
	"CEILING": "CEIL", "POW": "POWER", "SUBSTR": "SUBSTRING", "LENGTH": "CHAR_LENGTH", "CHARACTER_LENGTH": "CHAR_LENGTH", "BTRIM": "TRIM", "DAY": "DAYOFMONTH",
	"NOW": clockFunction, "CURRENT_TIMESTAMP": clockFunction, "LOCALTIMESTAMP": clockFunction, "IFNULL": "COALESCE", "STDDEV": "STDDEV_SAMP", "VARIANCE": "VAR_SAMP",
}

var unsupportedFunctions = map[string]string{
	"LEAD": "use LAG from the later row", "RANK": "use ROW_NUMBER", "DENSE_RANK": "use ROW_NUMBER", "NTILE": "use ROW_NUMBER",
	"LISTAGG": "keep a row for each value", "ARRAY_AGG": "keep a row for each value", "COLLECT": "keep a row for each value",
	"RAND": "a replay must give the same rows, so use MD5 of a key", "UUID": "a replay must give the same rows, so use $meta.id or MD5 of a key",
}

// A form is a function that gives its arguments one type, or does not evaluate them all.
type form struct {
	usage, doc string
	bind       func(b *binder, at int, a []*scalar) *scalar
}

var forms = []form{
	{"COALESCE(value...)", "The first that is not null. IFNULL is the same", func(b *binder, at int, a []*scalar) *scalar { return b.coalesce(at, a...) }},
	{"NULLIF(value, value)", "Null if they are equal, or else the first", func(b *binder, at int, a []*scalar) *scalar {
		return b.cases(at, []*scalar{b.compare(at, "=", a[0], a[1]), null, a[0]})
	}},
	{"IF(boolean, value, value)", "The second if the first is true, or else the third", (*binder).cases},
	{"GREATEST(value...)", "The highest, or null if any is", extreme("GREATEST", 1)},
	{"LEAST(value...)", "The lowest, or null if any is", extreme("LEAST", -1)},
	{"MOD(number, number)", "The remainder, as with %", func(b *binder, at int, a []*scalar) *scalar { return b.arithmetic(at, "%", a[0], a[1]) }},
	{"TYPEOF(value)", "The name of its type", func(_ *binder, _ int, a []*scalar) *scalar { return text(a[0].Type.String()) }},
}

func extreme(name string, sign int) func(*binder, int, []*scalar) *scalar {
	return func(b *binder, at int, a []*scalar) *scalar {
		return sure(at, name, func(a []plan.Expr) plan.Expr { return functions.Extreme(sign, a) }, b.unified(at, a)...)
	}
}

func (f form) name() string { return plan.Function{Usage: f.usage}.Name() }

func checkCount(at int, usage string, n int) {
	words := strings.Count(usage, ",") + 1
	if n < words-strings.Count(usage, "?") || n > words && !strings.Contains(usage, "...") {
		fail(at, "write it as %s", usage)
	}
}

func nameOf(call *syntax.Expr) string {
	name := strings.ToUpper(call.Text)
	if synonym := synonyms[name]; synonym != "" {
		return synonym
	}
	return name
}

func (s *scope) call(e *syntax.Expr) *scalar {
	name := nameOf(e)
	_, isFunction := s.Plan.Functions[name]
	switch advice := unsupportedFunctions[name]; {
	case advice != "" && !isFunction:
		refuse(e.From, name, advice)
	case e.Over != nil:
		return s.windowFunction(e)
	case aggregateOf(e) != nil:
		return s.aggregate(e)
	case name == "ROW_NUMBER" || name == "LAG":
		fail(e.From, "%s needs a window, as in OVER (PARTITION BY id ORDER BY ts)", name)
	case e.IsDistinct || e.Filter != nil:
		fail(e.From, "%s is no aggregate, so it takes no DISTINCT and no FILTER", name)
	case groupWindowCall.MatchString(name):
		return s.windowBound(e, name)
	}
	if i := slices.IndexFunc(forms, func(f form) bool { return f.name() == name }); i >= 0 {
		checkCount(e.From, forms[i].usage, len(e.Args))
		return forms[i].bind(s.binder, e.From, s.terms(e.Args))
	} else if !isFunction {
		s.missFunction(e.From, name)
	}
	args := s.terms(e.Args)
	if name == "UNIX_TIMESTAMP" && len(args) == 0 {
		args = []*scalar{s.function(e.From, clockFunction)}
	}
	return s.function(e.From, name, args...)
}

// FunctionNames lists those that every binary has.
func FunctionNames() []string {
	return slices.Concat(slices.Sorted(maps.Keys(functions.Library(nil, nil))), slices.Sorted(maps.Keys(synonyms)), each(forms, form.name), each(aggregates, aggregate.name), []string{"ROW_NUMBER", "LAG"})
}

func (b *binder) missFunction(at int, name string) {
	known := slices.Concat(FunctionNames(), slices.Sorted(maps.Keys(b.Plan.Functions)))
	if nearest := spelling.Nearest(name, known); nearest != "" {
		fail(at, "there is no function %s; did you mean %s?", name, nearest)
	}
	fail(at, "there is no function %s; sluice schema --functions lists them, and a binary of your own can add more", name)
}

// unitPlaces says where a function takes the name of a unit.
var unitPlaces = map[string]int{"EXTRACT": 0, "TIMESTAMPADD": 0, "TIMESTAMPDIFF": 0, "FLOOR_TO": 1, "CEIL_TO": 1}

func (b *binder) function(at int, name string, args ...*scalar) *scalar {
	build := func(a []plan.Expr) (plan.Expr, error) {
		e, err := b.Plan.Call(name, a...)
		return functions.Checked(e), err
	}
	if place, takesUnit := unitPlaces[name]; takesUnit && place < len(args) && args[place].value != nil {
		check(at, functions.CheckUnit(name, *args[place].value))
	}
	if !b.Plan.Functions[name].IsVolatile {
		return apply(at, name, build, args...)
	}
	s := operation(at, name, build, args)
	s.isVolatile = true
	return s
}

func (s *scalar) isProcessingTime() bool { return s.op == clockFunction || s.leaf != nil && s.isClock }

// Reference is the page that lists every function.
func Reference(custom []plan.Function) string {
	var page strings.Builder
	page.WriteString("# SQL functions\n\n`sluice schema --functions` writes this page. [The SQL guide](sql.md) has the operators and the types.\n\n" +
		"`ROUND(number, integer?)` may be given one argument or two, and `...` stands for any number. A function gives null for a null argument,\n" +
		"unless that is `anything`. In steps, those from Text onwards can be called by the same names, in capitals.\n")
	section := func(title string, all []plan.Function) {
		page.WriteString("\n## " + title + "\n\n| Function | Gives |\n|---|---|\n")
		for _, f := range all {
			page.WriteString("| `" + f.Usage + "` | " + f.Doc + " |\n")
		}
	}
	section("Aggregates", each(aggregates, func(a aggregate) plan.Function { return plan.Function{Usage: a.usage, Doc: a.doc} }))
	section("Conditions", each(forms, func(f form) plan.Function { return plan.Function{Usage: f.usage, Doc: f.doc} }))
	for _, s := range functions.Sections(nil) {
		section(s.Title, s.Functions)
	}
	if len(custom) > 0 {
		section("This binary's own", custom)
	}
	return page.String()
}
