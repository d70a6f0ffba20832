package functions

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

var jsonFunctions = []plan.Function{
	declare("JSON_VALUE(value, text)", gives(Text), "The text, number or truth value at a path such as '$.items[0].sku', as text, or null. RETURNING INT converts it", atPath(func(v rows.Value) rows.Value {
		return textIf(!v.IsNull() && plan.Scalars.Has(v.Kind()), v.String())
	})),
	declare("JSON_QUERY(value, text)", gives(Text), "The object or array at a path, as JSON, or null", atPath(func(v rows.Value) rows.Value {
		return textIf(!plan.Scalars.Has(v.Kind()), v.String())
	})),
	declare("JSON_EXISTS(value, text)", gives(Boolean), "Whether there is a value at a path", atPath(func(v rows.Value) rows.Value { return rows.OfBool(!v.IsNull()) })),
	declare("IS_JSON(anything)", gives(Boolean), "Written text IS JSON", func(a plan.Args) (rows.Value, error) {
		_, err := rows.Parse(a[0].Text())
		return rows.OfBool(err == nil), nil
	}),
	declare("JSON_STRING(value)", gives(Text), "As JSON", func(a plan.Args) (rows.Value, error) { return asJSON(a[0]), nil }),
	declare("JSON_OBJECT(anything...?)", gives(Text), "Written JSON_OBJECT('id' VALUE id, 'shop' VALUE shop)", func(a plan.Args) (rows.Value, error) {
		object, err := Pairs(a[0])
		return asJSON(object), err
	}),
	declare("JSON_ARRAY(anything...?)", gives(Text), "An array of those that are not null, as JSON", func(a plan.Args) (rows.Value, error) {
		return asJSON(without(a[0], null)), nil
	}),
}

func asJSON(v rows.Value) rows.Value { return rows.OfText(string(v.AppendJSON(nil))) }

var pathStep = regexp.MustCompile(`^(?:\.([^.\[\]*?()]+)|\[(\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\])`)

// atPath takes text that holds JSON, or a value that has already been read. Text that is no JSON has nothing at any path.
func atPath(result func(rows.Value) rows.Value) body {
	return func(a plan.Args) (rows.Value, error) {
		v := a[0]
		if v.Kind() == rows.Text {
			var err error
			if v, err = rows.Parse(v.Text()); err != nil {
				v = null
			}
		}
		rest, isPath := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(a[1].Text(), "lax "), "strict "), "$")
		for isPath && rest != "" {
			step := pathStep.FindStringSubmatch(rest)
			if isPath = step != nil; !isPath {
				break
			}
			rest = rest[len(step[0]):]
			if i, err := strconv.Atoi(step[2]); err == nil {
				v = itemAt(v, i)
			} else {
				v = v.Get(step[1] + step[3] + step[4])
			}
		}
		if !isPath {
			return null, fmt.Errorf("%s is no path of names and places, such as '$.items[0].sku'; wildcards and filters are not supported", a[1].Describe())
		}
		return result(v), nil
	}
}
