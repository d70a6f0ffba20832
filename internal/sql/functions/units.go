package functions

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

var timeParts = map[string]func(time.Time) int{
	"YEAR": time.Time.Year, "HOUR": time.Time.Hour, "MINUTE": time.Time.Minute, "SECOND": time.Time.Second,
	"DAY": time.Time.Day, "DAYOFMONTH": time.Time.Day, "DOY": time.Time.YearDay, "DAYOFYEAR": time.Time.YearDay, "DOW": dayOfWeek, "DAYOFWEEK": dayOfWeek,
	"QUARTER":     func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"MONTH":       func(t time.Time) int { return int(t.Month()) },
	"WEEK":        func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"ISODOW":      func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	"MILLISECOND": func(t time.Time) int { return t.Nanosecond() / 1e6 },
	"EPOCH":       func(t time.Time) int { return int(t.Unix()) },
}

func dayOfWeek(t time.Time) int { return int(t.Weekday()) + 1 }

func (c calendar) extract(name string, v rows.Value) (rows.Value, error) {
	part := timeParts[name]
	if part == nil {
		return null, fmt.Errorf("a time has no part %.20q", name)
	}
	at, err := c.read(v)
	return rows.OfInt(part(at)), err
}

// A unit is so many months, or else days, or else a fixed length.
type unit struct {
	months, days int
	length       time.Duration
}

var units = map[string]unit{
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1}, "WEEK": {days: 7}, "DAY": {days: 1},
	"HOUR": {length: time.Hour}, "MINUTE": {length: time.Minute}, "SECOND": {length: time.Second}, "MILLISECOND": {length: time.Millisecond},
}

func unitOf(v rows.Value) (unit, error) {
	u, isKnown := units[v.Text()]
	if !isKnown {
		return units["DAY"], fmt.Errorf("there is no unit %.20q; use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND or MILLISECOND", v.Text())
	}
	return u, nil
}

// CheckUnit lets a misspelt unit or part be found before any row comes.
func CheckUnit(function string, name rows.Value) (err error) {
	if function == "EXTRACT" {
		_, err = calendar{time.UTC}.extract(name.Text(), rows.OfTime(time.Time{}))
	} else {
		_, err = unitOf(name)
	}
	return err
}

// after keeps the time of day over days and months.
func (u unit) after(at time.Time, n int) time.Time {
	if u.length != 0 {
		return time.UnixMilli(at.UnixMilli() + int64(n)*u.length.Milliseconds()).Add(time.Duration(at.Nanosecond() % 1e6)).In(at.Location())
	}
	lastDay := time.Date(at.Year(), at.Month()+time.Month(n*u.months)+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return at.AddDate(0, n*u.months, n*u.days-max(at.Day()-lastDay, 0))
}

func (u unit) start(at time.Time) time.Time {
	year, month, day := at.Date()
	switch {
	case u.length != 0:
		_, offset := at.Zone()
		shift := time.Duration(offset) * time.Second
		return at.Add(shift).Truncate(u.length).Add(-shift)
	case u.months != 0:
		month, day = month-(month-1)%time.Month(u.months), 1
	case u.days > 1:
		day -= int(at.Weekday())
	}
	return rows.OfDate(time.Date(year, month, day, 12, 0, 0, 0, at.Location())).Time()
}

var errYears = errors.New("the time is outside the years 0 to 9999")

func inYears(v rows.Value) (rows.Value, error) {
	if year := v.Time().Year(); year < 0 || year > 9999 {
		return null, errYears
	}
	return v, nil
}

func (c calendar) rounding(isUp bool) body {
	return func(a plan.Args) (rows.Value, error) {
		u, err := unitOf(a[1])
		at, _ := c.read(a[0]) // Only text can fail.
		rounded := u.start(at)
		if isUp && rounded.Before(at) {
			rounded = u.after(rounded, 1)
		}
		if a[0].Kind() == rows.Date {
			return rows.OfDate(rounded), err
		}
		return rows.OfTime(rounded), err
	}
}

func addedType(operands []plan.Expr) rows.Type {
	name, isConstant := operands[0].Value()
	if t := operands[2].Type; t.Kind == rows.Time || isConstant && units[name.Text()].length == 0 {
		return t
	} else if isConstant {
		return Timestamp
	}
	return rows.Type{}
}

func (c calendar) add(a plan.Args) (rows.Value, error) {
	u, err := unitOf(a[0])
	n, _ := a[1].AsInt()
	if err != nil || n > 1<<40 || n < -1<<40 {
		return null, cmp.Or(err, errYears)
	}
	at, _ := c.read(a[2]) // Only text can fail.
	if a[2].Kind() == rows.Date && u.length == 0 {
		return inYears(rows.OfDate(u.after(at, int(n))))
	}
	return inYears(rows.OfTime(u.after(at, int(n))))
}

func (c calendar) difference(a plan.Args) (rows.Value, error) {
	u, err := unitOf(a[0])
	from, fromErr := c.read(a[1])
	to, toErr := c.read(a[2])
	sign := 1
	if to.Before(from) {
		from, to, sign = to, from, -1
	}
	n := int((to.UnixMilli() - from.UnixMilli()) / cmp.Or(u.length, 24*time.Hour*time.Duration(max(u.days, 1))).Milliseconds())
	if u.months != 0 {
		n = (12*(to.Year()-from.Year()) + int(to.Month()-from.Month())) / u.months
	}
	// That is at most one off.
	n++
	for n > 0 && u.after(from, n).After(to) {
		n--
	}
	v, fitErr := fitted(rows.OfInt(sign*n), &Int)
	if fitErr != nil {
		fitErr = errors.New("the difference does not fit in an INT; use a larger unit")
	}
	return v, cmp.Or(err, fromErr, toErr, fitErr)
}
