package expression

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
)

// functionPrefix keeps our functions apart from expr's of the same name.
const functionPrefix = "fn "

// A function's first argument is never null.
type function struct {
	usage       string
	least, most int
	call        func(arguments ...any) (any, error)
}

var functions = map[string]function{
	"string":   {"string(value)", 1, 1, toText},
	"int":      {"int(value)", 1, 1, toInt},
	"float":    {"float(value)", 1, 1, toFloat},
	"abs":      {"abs(number)", 1, 1, absolute},
	"round":    {"round(number)", 1, 1, rounding(math.Round)},
	"floor":    {"floor(number)", 1, 1, rounding(math.Floor)},
	"ceil":     {"ceil(number)", 1, 1, rounding(math.Ceil)},
	"sum":      {"sum(list)", 1, 1, sum},
	"fromJSON": {"fromJSON(text)", 1, 1, fromJSON},
	"div":      {"div(integer, integer)", 2, 2, divide},
	"scaled":   {"scaled(decimal, places)", 2, 2, scaled},
	"time":     {"time(value) or time(value, zone)", 1, 2, toTime},
}

// Functions names ours and expr's.
func Functions() []string { return append(slices.Sorted(maps.Keys(functions)), builtin.Names...) }

func functionOptions() []expr.Option {
	options := []expr.Option{
		expr.Function(functionPrefix+"truth", toTruth, new(func(any) bool)),
		expr.Function(functionPrefix+"[:]", slice),
		// The checker would otherwise refuse a test for null on what it knows to be a literal.
		expr.Function(functionPrefix+"untyped", func(arguments ...any) (any, error) { return narrow(arguments[0]), nil }),
	}
	for name, f := range functions {
		options = append(options, expr.Function(functionPrefix+name, f.call))
	}
	for sign, apply := range operators {
		options = append(options, expr.Function(functionPrefix+sign, func(arguments ...any) (any, error) { return apply(arguments[0], arguments[1]) }))
	}
	return options
}

func toTruth(arguments ...any) (any, error) {
	if holds, ok := arguments[0].(bool); ok || arguments[0] == nil {
		return holds, nil
	}
	return nil, fmt.Errorf("a condition is %s, but must be true or false", record.Describe(arguments[0]))
}

func toText(arguments ...any) (any, error) {
	value, err := normalize(arguments[0])
	text, _ := record.AsTextOrJSON(value)
	return text, err
}

var decimal = regexp.MustCompile(`^[+-]?(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3})?$`)

// exactly reads a number, or text that is one. A float counts as the shortest decimal that gives it.
func exactly(value any) (*big.Rat, error) {
	if text, _ := record.AsText(value); decimal.MatchString(strings.TrimSpace(text)) {
		n, _ := new(big.Rat).SetString(strings.TrimSpace(text))
		return n, nil
	}
	return nil, fmt.Errorf("%s is not a number", record.Describe(value))
}

func fitted(n *big.Int) (any, error) {
	if !n.IsInt64() {
		return nil, errOverflow
	}
	return int(n.Int64()), nil
}

// toInt cuts off a number's fraction, but refuses text that has one, which is most likely money.
func toInt(arguments ...any) (any, error) {
	value := arguments[0]
	if text, _ := record.AsText(value); text != "" {
		if n, err := strconv.Atoi(text); err == nil {
			return n, nil
		}
	}
	n, err := exactly(value)
	if err != nil {
		return nil, err
	}
	if isText(value) && !n.IsInt() {
		return nil, fmt.Errorf("%s is not a whole number; use float(), or scaled() to keep it exact", record.Describe(value))
	}
	return fitted(new(big.Int).Quo(n.Num(), n.Denom()))
}

func toFloat(arguments ...any) (any, error) {
	if n, ok := record.AsFloat(arguments[0]); ok {
		return n, nil
	}
	n, err := exactly(arguments[0])
	if err != nil {
		return nil, err
	}
	nearest, _ := n.Float64()
	return finite(nearest)
}

const (
	maxPlaces    = 18
	exactInFloat = 1e15
)

func scaled(arguments ...any) (any, error) {
	places, ok := arguments[1].(int)
	if !ok || places < 0 || places > maxPlaces {
		return nil, fmt.Errorf("the places of scaled() must be 0 to %d", maxPlaces)
	}
	n, err := exactly(arguments[0])
	if err != nil {
		return nil, err
	}
	n.Mul(n, big.NewRat(int64(math.Pow10(places)), 1))
	if !n.IsInt() {
		return nil, fmt.Errorf("%s has more than %d decimal places", record.Describe(arguments[0]), places)
	}
	if _, isFloat := arguments[0].(float64); isFloat && n.Num().CmpAbs(big.NewInt(exactInFloat)) >= 0 {
		return nil, fmt.Errorf("%s has more than 15 digits at %d places, which a number with a fraction does not keep; send it as text", record.Describe(arguments[0]), places)
	}
	return fitted(n.Num())
}

func absolute(arguments ...any) (any, error) {
	if order, ok := record.Compare(arguments[0], 0); !ok {
		return nil, fmt.Errorf("%s is not a number", record.Describe(arguments[0]))
	} else if order < 0 {
		return operators["-"](0, arguments[0])
	}
	return arguments[0], nil
}

func rounding(round func(float64) float64) func(...any) (any, error) {
	return func(arguments ...any) (any, error) {
		switch n := arguments[0].(type) {
		case int:
			return n, nil
		case float64:
			return round(n), nil
		}
		return nil, fmt.Errorf("%s cannot be rounded", record.Describe(arguments[0]))
	}
}

// slice counts the characters of text, as len does.
func slice(arguments ...any) (any, error) {
	if text, ok := arguments[0].(string); ok {
		return string(runtime.Slice([]rune(text), arguments[1], arguments[2]).([]rune)), nil
	}
	return runtime.Slice(arguments[0], arguments[1], arguments[2]), nil
}

func divide(arguments ...any) (any, error) {
	a, aOK := record.AsInt(arguments[0])
	b, bOK := record.AsInt(narrow(arguments[1]))
	switch {
	case arguments[1] == nil:
		return nil, nil
	case !aOK || !bOK:
		return nil, mismatch("div() needs integers, not", arguments[0], arguments[1])
	case b == 0:
		return nil, errByZero
	case b == -1:
		return subtract(0, a)
	}
	return a / b, nil
}

func sum(arguments ...any) (total any, _ error) {
	value, err := normalize(arguments[0])
	list, ok := value.([]any)
	if err == nil && !ok {
		err = fmt.Errorf("sum() needs a list here, not %s; to add up records, use an aggregate step", record.Describe(value))
	}
	total = 0
	for i := 0; i < len(list) && err == nil; i++ {
		if list[i] != nil {
			total, err = operators["+"](total, list[i])
		}
	}
	return total, err
}

func fromJSON(arguments ...any) (any, error) {
	text, ok := arguments[0].(string)
	if !ok {
		return nil, fmt.Errorf("fromJSON() needs text, not %s", record.Describe(arguments[0]))
	}
	return record.Parse(text)
}

// zones holds those that have been loaded, by name.
var zones sync.Map

func toTime(arguments ...any) (any, error) {
	var zone settings.Zone
	if len(arguments) > 1 {
		name, _ := arguments[1].(string)
		if known, found := zones.Load(name); found {
			zone = known.(settings.Zone)
		} else if err := zone.UnmarshalText([]byte(name)); err != nil || name == "" {
			return nil, errors.New("the zone of time() must be one such as Asia/Shanghai or +08:00")
		} else {
			zones.Store(name, zone)
		}
	}
	at, err := record.Clock{Zone: zone.Location}.Time(arguments[0])
	switch {
	case err != nil:
		return nil, fmt.Errorf("the value is %s%w", record.Describe(arguments[0]), err)
	case zone.Location != nil:
		return at.In(zone.Location), nil
	}
	return at.In(time.UTC), nil
}
