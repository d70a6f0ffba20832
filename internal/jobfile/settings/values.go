package settings

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a job must cut its days alike on every machine, with or without zone files
)

// A Formed value says what it is called in the reference. As for any [encoding.TextUnmarshaler], its error is advice.
type Formed interface{ Form() string }

// A Shown value quotes itself in messages. It is told how it was typed, so that it quotes no variable's value.
type Shown interface{ ShowAs(typed string) }

// formOf names a type that takes a single value, and is "" for any other.
func formOf(t reflect.Type) string {
	switch pointer, zero := reflect.New(t).Interface(), reflect.Zero(t); {
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case implements[Formed](pointer):
		return pointer.(Formed).Form()
	case implements[encoding.TextUnmarshaler](pointer), t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt():
		return "integer"
	case zero.CanFloat():
		return "number"
	}
	return ""
}

func implements[I any](value any) bool {
	_, ok := value.(I)
	return ok
}

// set reads a single value, and returns advice if it cannot.
func (k key) set(into reflect.Value, text string) error {
	if len(k.oneOf) > 0 && !slices.Contains(k.oneOf, text) {
		return fmt.Errorf("use %s", strings.Join(k.oneOf, " or "))
	}
	if own, ok := into.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return own.UnmarshalText([]byte(text))
	}
	switch formOf(into.Type()) {
	case "boolean":
		text = strings.ToLower(text)
		if text != "true" && text != "false" {
			return errors.New("use true or false")
		}
		into.SetBool(text == "true")
	case "duration":
		d, err := parseDuration(text)
		if err != nil {
			return errors.New("give a duration with its unit, such as 500ms, 10s, 5m, 24h or 7d")
		}
		into.SetInt(int64(d))
		return k.checkSign(float64(d))
	case "integer":
		n, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if err != nil {
			return errors.New("give a whole number, in digits alone")
		}
		if most, err := strconv.ParseInt(k.max, 10, 64); err == nil && n > most {
			return fmt.Errorf("it may be at most %d", most)
		}
		into.SetInt(n)
		return k.checkSign(float64(n))
	case "number":
		n, err := strconv.ParseFloat(text, into.Type().Bits())
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return errors.New("give a number, such as 500 or 0.5")
		}
		into.SetFloat(n)
		return k.checkSign(n)
	default:
		into.SetString(text)
	}
	return nil
}

func (k key) checkSign(n float64) error {
	switch {
	case n > 0, k.is("signed"), n == 0 && k.is("zero"):
		return nil
	case k.is("zero"):
		return errors.New("it cannot be negative")
	}
	return errors.New("it must be above zero")
}

var days = regexp.MustCompile(`^\d{1,5}d`)

func parseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(days.ReplaceAllStringFunc(strings.ReplaceAll(text, " ", ""), func(match string) string {
		n, _ := strconv.Atoi(strings.TrimSuffix(match, "d"))
		return strconv.Itoa(24*n) + "h"
	}))
}

// A Size is a number of bytes.
type Size int64

var (
	sizeForm  = regexp.MustCompile(`^([1-9]\d{0,8}) ?([A-Za-z]+)$`)
	sizeUnits = map[string]int64{"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
)

// Form implements [Formed].
func (*Size) Form() string { return "size" }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	parts := sizeForm.FindStringSubmatch(string(text))
	if parts == nil || sizeUnits[strings.ToLower(parts[2])] == 0 {
		return errors.New("give a whole number with its unit, such as 64MiB or 1GB")
	}
	n, err := strconv.ParseInt(parts[1], 10, 64)
	*s = Size(n * sizeUnits[strings.ToLower(parts[2])])
	return err
}

// A Rate is a number of records a second.
type Rate float64

// Form implements [Formed].
func (*Rate) Form() string { return "rate" }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Rate) UnmarshalText(text []byte) error {
	n, err := strconv.ParseFloat(strings.TrimSuffix(string(text), "/s"), 64)
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return errors.New("give messages a second, such as 500 or 0.5")
	}
	*r = Rate(n)
	return nil
}

// A Path names a file or folder.
type Path string

// Form implements [Formed].
func (*Path) Form() string { return "path" }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	if *p == "~" || strings.HasPrefix(string(text), "~/") {
		return errors.New("only a shell knows ~, so write ${HOME} in its place")
	}
	return nil
}

// A Zone is a time zone. Its Location is nil if it is left out.
type Zone struct{ Location *time.Location }

// Form implements [Formed].
func (*Zone) Form() string { return "time zone" }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (z *Zone) UnmarshalText(text []byte) (err error) {
	if at, err := time.Parse("-07:00", string(text)); err == nil {
		_, offset := at.Zone()
		z.Location = time.FixedZone(string(text), offset)
		return nil
	}
	// The local zone may differ between workers.
	if z.Location, err = time.LoadLocation(string(text)); err != nil || z.Location == time.Local {
		return errors.New("give a zone of tzdata, such as UTC or Asia/Shanghai, or an offset such as +08:00")
	}
	return nil
}
