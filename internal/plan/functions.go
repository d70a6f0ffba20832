package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
)

// Args are the arguments of a call. One that is left out is null, and "name..." gets a list of them.
type Args [4]rows.Value

// A function is declared by its usage, such as "trim(text, text?)". The words in it are those of [parameters], and
// give the checks of lint and of each call. A call with a null argument gives null.
type function struct {
	usage  string
	result func(first rows.Type) rows.Type
	call   func(a Args) (rows.Value, error)
}

// A Function is one that the job adds to those of every plan, and that SQL and steps call alike.
type Function struct {
	// Usage is as for [function]. Doc is its line in the reference.
	Usage, Doc string
	Result     func(operands []Expr) rows.Type
	Call       func(a Args) (rows.Value, error)
	// IsVolatile says that equal arguments need not give equal results.
	IsVolatile bool
}

// Name is how the usage begins.
func (f Function) Name() string {
	name, _, _ := strings.Cut(f.Usage, "(")
	return name
}

type parameter struct {
	kinds Kinds
	what  string
	// check, if set, is for text that must have some form.
	check func(text string) error
	// takesNull passes null to the function, and refusesNull makes it an error.
	takesNull, refusesNull bool
}

var parameters = map[string]parameter{
	"value":    {kinds: Anything},
	"anything": {kinds: Anything, takesNull: true},
	"text":     {kinds: KindsOf(rows.Text), what: "text"},
	"data":     {kinds: KindsOf(rows.Text, rows.Bytes), what: "text or bytes"},
	"number":   {kinds: Numbers, what: "a number"},
	"decimal":  {kinds: Numbers | KindsOf(rows.Text), what: "a number, or text that is one"},
	"integer":  {kinds: Numbers, what: "a whole number"},
	"places":   {kinds: Numbers, what: "a number of places", refusesNull: true},
	"numbers":  {kinds: Numbers | KindsOf(rows.List), what: "numbers, or lists of them"},
	"list":     {kinds: KindsOf(rows.List), what: "a list"},
	"object":   {kinds: KindsOf(rows.Object), what: "an object"},
	"sequence": {kinds: KindsOf(rows.Text, rows.Bytes, rows.List), what: "text or a list"},
	"time":     {kinds: Times, what: "a time; read it with time(), or declare it as a timestamp"},
	"moment":   {kinds: Times | KindsOf(rows.Text), what: "a timestamp or a date"},
	"boolean":  {kinds: KindsOf(rows.Bool), what: "true or false"},
	"duration": {kinds: KindsOf(rows.Duration), what: `a duration, such as duration("1h")`},
	"span":     {kinds: Times | KindsOf(rows.Duration), what: "a time or a duration"},
	"regex":    {kinds: KindsOf(rows.Text), what: "a regular expression", check: regexps.check},
	"pattern":  {kinds: KindsOf(rows.Text), what: "a pattern such as yyyy-MM-dd", check: patterns.check},
	"zone":     {kinds: KindsOf(rows.Text), what: "a zone such as Asia/Shanghai or +08:00", check: checkZone, refusesNull: true},
	"setting":  {kinds: KindsOf(rows.Text), what: "a zone such as Asia/Shanghai, or a unit such as s", check: checkSetting, refusesNull: true},
}

// functions has the methods too, whose names begin with a dot.
var functions = sync.OnceValue(func() map[string]function {
	all := map[string]function{}
	for _, f := range slices.Concat(numberFunctions, textFunctions, listFunctions, timeFunctions, methods) {
		name, _, _ := strings.Cut(f.usage, "(")
		all[name] = f
	}
	return all
})

// Functions names all that an expression may call, apart from methods.
func Functions() []string {
	names := slices.Concat(slices.Collect(maps.Keys(functions())), slices.Collect(maps.Keys(loops)))
	return slices.Sorted(slices.Values(slices.DeleteFunc(names, func(name string) bool { return name[0] < 'a' })))
}

func gives(kind rows.Kind) func(rows.Type) rows.Type {
	return func(rows.Type) rows.Type { return rows.TypeOf(kind) }
}

func sameKind(first rows.Type) rows.Type { return rows.TypeOf(first.Kind) }
func sameType(first rows.Type) rows.Type { return first }

var (
	givesJSON = gives(rows.Null)
	givesBool = gives(rows.Bool)
	givesInt  = gives(rows.Int)
	givesText = gives(rows.Text)
	givesTime = gives(rows.Time)
	givesList = gives(rows.List)
)

// Call applies a function.
func (p *Plan) Call(name string, operands ...Expr) (Expr, error) {
	f, known := functions()[name]
	added, isAdded := p.Functions[name]
	if isAdded {
		f = function{usage: added.Usage, call: added.Call}
	} else if !known {
		return Expr{}, p.unknownFunction(name)
	}
	words := strings.FieldsFunc(f.usage[len(name):], func(c rune) bool { return strings.ContainsRune("(), ", c) })
	least := len(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.HasSuffix(word, "?") }))
	variadic := strings.Contains(f.usage, "...")
	if len(operands) < least || len(operands) > len(words) && !variadic {
		return Expr{}, fmt.Errorf("write it as %s", f.usage)
	}
	c, first := call{function: f, name: name, variadic: variadic}, rows.Type{}
	for i, operand := range operands {
		if err := c.add(strings.TrimRight(words[min(i, len(words)-1)], "?."), operand); err != nil {
			return Expr{}, err
		}
		first = operands[0].Type
	}
	if p.Zone != nil && len(words) > 0 && slices.Contains([]string{"zone?", "setting?"}, words[len(words)-1]) {
		c.defaults[len(Args{})-1] = rows.OfText(p.Zone.String())
	}
	if !isAdded {
		added = Function{Result: func([]Expr) rows.Type { return f.result(first) }, IsVolatile: name == "now"}
	}
	e := Expr{Type: added.Result(operands), Eval: c.eval}
	if added.IsVolatile {
		return e, nil
	}
	constant, err := folded(e, operands...)
	if isAdded {
		constant.Type = e.Type
	}
	return constant, err
}

// Callable names the functions that take no body, those of every plan first.
func (p *Plan) Callable() []string {
	return slices.Concat(slices.DeleteFunc(Functions(), IsLoop), slices.Sorted(maps.Keys(p.Functions)))
}

func (p *Plan) unknownFunction(name string) error {
	among := slices.Concat(Functions(), p.Callable())
	if strings.HasPrefix(name, ".") {
		among = slices.Sorted(maps.Keys(functions()))
	}
	if nearest := spelling.Nearest(name, among); nearest != "" {
		return fmt.Errorf("there is no function %s; did you mean %s?", name, nearest)
	}
	return fmt.Errorf("there is no function %s; see the documentation of expressions", name)
}

type call struct {
	function
	name     string
	variadic bool
	operands []operand
	// defaults has the job's zone in its last place, for a function that takes one.
	defaults Args
}

type operand struct {
	parameter
	whole bool
	eval  Getter[rows.Value]
}

func (c *call) add(word string, e Expr) error {
	p := parameters[word]
	c.operands = append(c.operands, operand{p, word == "integer" || word == "places", e.Eval})
	if !p.kinds.Admits(e.Type) {
		return fmt.Errorf("%s() is given %s, but needs %s", c.name, strings.Replace(e.describe(), "of type", "a value of type", 1), p.what)
	} else if p.check != nil && e.constant != nil && !e.isNull() {
		return p.check(e.constant.Text())
	}
	return nil
}

func (c *call) eval(r rows.Row) (rows.Value, error) {
	a := c.defaults
	var all []rows.Value
	for i := range c.operands {
		o := &c.operands[i]
		v, err := o.eval(r)
		fits := o.kinds.Has(v.Kind())
		if o.whole {
			_, fits = v.AsInt()
		}
		switch {
		case err != nil:
			return v, err
		case v.IsNull() && !o.takesNull && !o.refusesNull:
			return rows.Value{}, nil
		case !fits:
			return v, fmt.Errorf("%s() is given %s, but needs %s", c.name, v.Describe(), o.what)
		case c.variadic:
			all = append(all, v)
		default:
			a[i] = v
		}
	}
	if c.variadic {
		a[0] = rows.OfList(all)
	}
	return c.call(a)
}

// integer gives an argument that has been checked, or a fallback for one that was left out.
func (a *Args) integer(i, fallback int) int {
	if n, ok := a[i].AsInt(); ok {
		return int(n)
	}
	return fallback
}

func (a *Args) text(i int, fallback string) string {
	if a[i].IsNull() {
		return fallback
	}
	return a[i].Text()
}

// A cache holds what has been compiled from texts. It stops growing, since messages may bring those.
type cache[T any] struct {
	compile func(string) (T, error)
	held    sync.Map
	size    atomic.Int32
}

var (
	regexps  = &cache[*regexp.Regexp]{compile: regexp.Compile}
	patterns = &cache[*times.Pattern]{compile: times.Compile}
)

// Regexp compiles an expression once, however often it is asked for, as does Pattern.
func Regexp(text string) (*regexp.Regexp, error) { return regexps.get(text) }

// Pattern compiles one such as yyyy-MM-dd.
func Pattern(text string) (*times.Pattern, error) { return patterns.get(text) }

func (c *cache[T]) get(text string) (T, error) {
	if compiled, found := c.held.Load(text); found {
		return compiled.(T), nil
	}
	compiled, err := c.compile(text)
	if err == nil && c.size.Load() < 1000 {
		c.size.Add(1)
		c.held.Store(text, compiled)
	}
	return compiled, err
}

func (c *cache[T]) check(text string) error {
	_, err := c.get(text)
	return err
}
