package avro

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
	"github.com/sluice/sluice/internal/rows/times"
)

const (
	secondsADay = 24 * 60 * 60
	// The years 0 to 9999 are those that RFC 3339 can write.
	firstSecond, lastSecond = -62167219200, 253402300799

	clockForm = "15:04:05.999999999"
	localForm = "2006-01-02T" + clockForm
)

func unitOf(logicalType string) time.Duration {
	switch {
	case strings.HasSuffix(logicalType, "millis"):
		return time.Millisecond
	case strings.HasSuffix(logicalType, "micros"):
		return time.Microsecond
	}
	return time.Nanosecond
}

// counted makes the node of a time that is written as a number of units since 1970.
func counted(kind rows.Kind, unit time.Duration, show func(time.Time) rows.Value, convert func(rows.Value) (time.Time, error)) node {
	read := func(in *input) (rows.Value, error) {
		n := in.long()
		at, ok := timeAt(n, unit)
		if !ok {
			return rows.Value{}, fmt.Errorf("%d units of %v are no time in the years 0 to 9999", n, unit)
		}
		return show(at), nil
	}
	count := func(v rows.Value) (int64, error) {
		at, err := convert(v)
		if err != nil {
			return 0, err
		}
		return countOf(v, at, unit)
	}
	return leaf(rows.TypeOf(kind), read, count, appendLong)
}

// timeAt takes a day, or a unit of less than a second.
func timeAt(n int64, unit time.Duration) (at time.Time, ok bool) {
	if perSecond := int64(time.Second / unit); perSecond > 0 {
		at = time.Unix(n/perSecond, n%perSecond*int64(unit))
	} else {
		at = time.Unix(n*secondsADay, 0)
	}
	return at.UTC(), at.Unix() >= firstSecond && at.Unix() <= lastSecond
}

func countOf(v rows.Value, at time.Time, unit time.Duration) (int64, error) {
	if time.Duration(at.Nanosecond())%unit != 0 {
		return 0, scalar.Misfit(v, fmt.Sprintf("a whole number of %v; cut off the rest, or give the schema a finer unit", unit))
	}
	n := at.Unix() / secondsADay
	if unit < time.Second {
		n = at.Unix()*int64(time.Second/unit) + int64(at.Nanosecond())/int64(unit)
	}
	if back, ok := timeAt(n, unit); !ok || !back.Equal(at) {
		return 0, scalar.Misfit(v, "in the years 0 to 9999, or 1678 to 2261 if it is written in nanoseconds")
	}
	return n, nil
}

func date() node { return counted(rows.Date, secondsADay*time.Second, rows.OfDate, scalar.Date) }

func timestamp(unit time.Duration) node { return counted(rows.Time, unit, rows.OfTime, scalar.Time) }

func localTimestamp(unit time.Duration) node {
	return counted(rows.Text, unit, func(at time.Time) rows.Value { return rows.OfText(at.Format(localForm)) }, wallClock)
}

// wallClock gives what a clock shows as a time in UTC. A timestamp is read in the zone that it is shown in.
func wallClock(v rows.Value) (time.Time, error) {
	text := v.Text()
	if v.Kind() == rows.Time || v.Kind() == rows.Date {
		text = v.Time().Format(localForm)
	}
	_, alone := times.Parse(text, nil)
	at, err := times.Parse(text, time.UTC)
	if err != nil || !errors.Is(alone, times.ErrNoZone) {
		return at, scalar.Misfit(v, "a timestamp, or text with no zone such as 2026-01-02T15:04:05")
	}
	return at, nil
}

func timeOfDay(unit time.Duration) node {
	read := func(in *input) (rows.Value, error) {
		n := in.long()
		if n < 0 || n >= int64(secondsADay*time.Second/unit) {
			return rows.Value{}, fmt.Errorf("%d units of %v are no time of day", n, unit)
		}
		at, _ := timeAt(n, unit)
		return rows.OfText(at.Format(clockForm)), nil
	}
	convert := func(v rows.Value) (int64, error) {
		at, err := time.Parse(localForm, "1970-01-01T"+v.Text())
		if err != nil {
			return 0, scalar.Misfit(v, "a time of day such as 15:04:05 or 15:04:05.123")
		}
		return countOf(v, at, unit)
	}
	return leaf(rows.TypeOf(rows.Text), read, convert, appendLong)
}
