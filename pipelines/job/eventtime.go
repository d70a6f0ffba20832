package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

type epochUnit struct {
	name      string
	perSecond int64
}

var epochUnits = []epochUnit{{"s", 1}, {"ms", 1e3}, {"us", 1e6}, {"ns", 1e9}}

// A number that lies between 2001 and 2286 in another unit than the job's is taken to be a mistake.
const plausibleFrom, plausibleTo = 1e9, 1e10

func (b *builder) epochUnit(s setting) epochUnit {
	name := cmp.Or(b.choice(s, "s", "ms", "us", "ns"), "ms")
	return epochUnits[slices.IndexFunc(epochUnits, func(unit epochUnit) bool { return unit.name == name })]
}

func (b *builder) eventTime(spec *eventTimeSpec) func(record) (time.Time, error) {
	field := b.expression(spec.Field, spec.Field.value)
	unit := b.epochUnit(spec.Unit)
	return func(r record) (time.Time, error) {
		value, err := field.evaluate(r)
		if err != nil {
			return time.Time{}, err
		}
		at, err := timeOf(value, unit)
		if err != nil {
			err = fmt.Errorf("the time field %s is %s%w", field.text, describe(value), err)
		}
		return at, err
	}
}

// timeOf returns an error that continues a sentence about the value.
func timeOf(value any, unit epochUnit) (time.Time, error) {
	switch value := value.(type) {
	case int:
		n := int64(value)
		return time.Unix(n/unit.perSecond, n%unit.perSecond*(1e9/unit.perSecond)), unit.check(float64(n))
	case float64:
		return time.UnixMilli(int64(math.Round(value*1e6/float64(unit.perSecond)) / 1e3)), unit.check(value)
	case string:
		if at, err := parseTime(value); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("; it must be a number of %s since 1970, or a time such as 2026-01-02T15:04:05+08:00", unit.name)
}

func (unit epochUnit) check(n float64) error {
	for _, other := range epochUnits {
		if seconds := n / float64(other.perSecond); other != unit && seconds >= plausibleFrom && seconds < plausibleTo {
			return fmt.Errorf(", which looks like a time in %s, not %s; set unit: %s under event_time", other.name, unit.name, other.name)
		}
	}
	if math.Abs(n/float64(unit.perSecond)) > 1e12 {
		return fmt.Errorf(", which is no time in %s", unit.name)
	}
	return nil
}
