package file

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/rows/times"
	"github.com/sluice/sluice/source"
)

// CSV returns a source of the rows below each file's header. T is map[string]string or a struct.
//
// A field takes the column that its csv tag names, or else its json tag or its own name, in any case;
// "-" leaves it out. It is a string, a bool, a number, a time.Time, an [encoding.TextUnmarshaler], or a
// pointer to one of these. Only a pointer may lack its column, and only a pointer or a string may have
// an empty cell. Other columns are ignored. The fields add to [Config.Columns] and [Config.Numbers].
func CSV[T any](config Config) source.Source[T] {
	config.Concurrent = true
	if s, ok := any(rows(config, bindMap)).(source.Source[T]); ok {
		return s
	}
	fields, err := fieldsOf(reflect.TypeFor[T](), config.Zone)
	config.Columns, config.Numbers = slices.Clone(config.Columns), slices.Clone(config.Numbers)
	for _, f := range fields {
		config.Columns = append(config.Columns, f.name)
		if f.number {
			config.Numbers = append(config.Numbers, f.name)
		}
	}
	s := rows(config, func(columns []string) (func([]string, *T) error, error) { return bindStruct[T](fields, columns) })
	s.err = errors.Join(s.err, err)
	return s
}

func bindMap(columns []string) (func([]string, *map[string]string) error, error) {
	return func(cells []string, row *map[string]string) error {
		*row = make(map[string]string, len(columns))
		for i, name := range columns {
			(*row)[name] = cells[i]
		}
		return nil
	}, nil
}

type field struct {
	name     string
	index    []int
	optional bool
	number   bool
	set      setter
	column   int
}

type setter func(into reflect.Value, cell string) error

func fieldsOf(t reflect.Type, zone *time.Location) (fields []field, _ error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("CSV rows cannot become %v; use a struct or map[string]string", t)
	}
	for f := range t.Fields() {
		name, _, _ := strings.Cut(cmp.Or(f.Tag.Get("csv"), f.Tag.Get("json")), ",")
		switch set := setterFor(f.Type, zone); {
		case name == "-":
		case f.Anonymous && set == nil && f.Type.Kind() == reflect.Struct:
			inner, err := fieldsOf(f.Type, zone)
			if err != nil {
				return nil, err
			}
			for _, promoted := range inner {
				promoted.index = slices.Concat(f.Index, promoted.index)
				fields = append(fields, promoted)
			}
		case !f.IsExported():
		case set == nil:
			return nil, fmt.Errorf(`a CSV cell cannot become the field %s of type %v; give the type an UnmarshalText method, or tag the field csv:"-"`, f.Name, f.Type)
		default:
			fields = append(fields, field{name: cmp.Or(name, f.Name), index: f.Index, optional: f.Type.Kind() == reflect.Pointer, number: isNumber(f.Type), set: set})
		}
	}
	return fields, nil
}

func bindStruct[T any](all []field, columns []string) (func([]string, *T) error, error) {
	var fields []field
	for _, f := range all {
		f.column = columnOf(f.name, columns)
		if f.column >= 0 {
			fields = append(fields, f)
		} else if !f.optional {
			return nil, fmt.Errorf("it has no column %q, only %.200s; add the column, or make its field a pointer", f.name, fmt.Sprintf("%q", columns))
		}
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("no exported field of %v matches any of its columns, %.200s", reflect.TypeFor[T](), fmt.Sprintf("%q", columns))
	}
	return func(cells []string, value *T) error {
		row := reflect.ValueOf(value).Elem()
		for _, f := range fields {
			if err := f.set(row.FieldByIndex(f.index), cells[f.column]); err != nil {
				return cellFault(columns[f.column], cells[f.column], err)
			}
		}
		return nil
	}, nil
}

// isNumber knows the types of decimal libraries by the method that they all have.
func isNumber(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		return isNumber(t.Elem())
	}
	_, decimal := reflect.PointerTo(t).MethodByName("Float64")
	zero := reflect.Zero(t)
	return decimal || !readsText(t) && (zero.CanInt() || zero.CanUint() || zero.CanFloat())
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// setterFor returns nil for a type that no cell can become.
func setterFor(t reflect.Type, zone *time.Location) setter {
	zero := reflect.Zero(t)
	switch {
	case t.Kind() == reflect.Pointer:
		return pointerTo(t.Elem(), setterFor(t.Elem(), zone))
	case t == reflect.TypeFor[time.Time]():
		return timeIn(zone)
	case readsText(t):
		return func(into reflect.Value, cell string) error {
			return into.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(strings.TrimSpace(cell)))
		}
	case t.Kind() == reflect.String:
		return func(into reflect.Value, cell string) error {
			into.SetString(cell)
			return nil
		}
	case t.Kind() == reflect.Bool:
		return parsed("true or false", strconv.ParseBool, reflect.Value.SetBool)
	case zero.CanInt():
		return parsed("plain digits that fit "+t.Kind().String(), func(s string) (int64, error) { return strconv.ParseInt(whole(s), 10, t.Bits()) }, reflect.Value.SetInt)
	case zero.CanUint():
		return parsed("plain digits that fit "+t.Kind().String(), func(s string) (uint64, error) { return strconv.ParseUint(whole(s), 10, t.Bits()) }, reflect.Value.SetUint)
	case zero.CanFloat():
		return parsed("a number such as 1234.5", func(s string) (float64, error) {
			n, err := strconv.ParseFloat(s, t.Bits())
			if math.IsNaN(n) || math.IsInf(n, 0) {
				err = strconv.ErrRange
			}
			return n, err
		}, reflect.Value.SetFloat)
	}
	return nil
}

// whole drops the zeros of 3.0 or 3.00. With three of them, a thousand might be meant.
func whole(number string) string {
	if digits, zeros, _ := strings.Cut(number, "."); zeros == "0" || zeros == "00" {
		return digits
	}
	return number
}

var errEmptyCell = errors.New("fill the cell, or make its field a pointer")

func timeIn(zone *time.Location) setter {
	return func(into reflect.Value, cell string) (err error) {
		if !filled(cell) {
			return errEmptyCell
		}
		*into.Addr().Interface().(*time.Time), err = times.Parse(cell, zone)
		switch {
		case errors.Is(err, times.ErrNoZone):
			return fmt.Errorf("%w, as Config.Zone", err)
		case errors.Is(err, times.ErrNoTime):
			return errors.New("it must be a time such as 2026-03-04 10:00:01+08:00, with the year first; for another form, give the field a type with an UnmarshalText method")
		}
		return err
	}
}

func pointerTo(t reflect.Type, set setter) setter {
	if set == nil {
		return nil
	}
	return func(into reflect.Value, cell string) error {
		if !filled(cell) {
			return nil
		}
		into.Set(reflect.New(t))
		return set(into.Elem(), cell)
	}
}

func parsed[V any](form string, parse func(string) (V, error), set func(reflect.Value, V)) setter {
	return func(into reflect.Value, cell string) error {
		value, err := parse(strings.TrimSpace(cell))
		switch {
		case !filled(cell):
			return errEmptyCell
		case err != nil:
			return errors.New("it must be " + form)
		}
		set(into, value)
		return nil
	}
}
