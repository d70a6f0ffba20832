package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
)

// A zone is the text of its name.
var timeFunctions = []function{
	{"time(value, setting?, setting?)", givesTime, toTime},
	{"date(text, pattern?, zone?)", givesTime, parseTime},
	{"timezone(zone)", givesText, func(a Args) (rows.Value, error) { return a[0], checkZone(a[0].Text()) }},
	{"now(zone?)", givesTime, func(a Args) (rows.Value, error) {
		zone, err := a.zone(0)
		return rows.OfTime(time.Now().In(cmp.Or(zone, time.Local))), err
	}},
	{"duration(text)", gives(rows.Duration), func(a Args) (rows.Value, error) {
		d, err := time.ParseDuration(a[0].Text())
		return rows.OfDuration(d), err
	}},
}

// methods are those that Go gives times and durations.
var methods = []function{
	{".Format(time, pattern)", givesText, format},
	{".String(span)", givesText, func(a Args) (rows.Value, error) {
		if a[0].Kind() == rows.Duration {
			return rows.OfText(a[0].String()), nil
		}
		return rows.OfText(a[0].Time().String()), nil
	}},
	{".Year(time)", givesInt, ofTime(time.Time.Year, rows.OfInt)},
	{".Month(time)", givesInt, ofTime(func(t time.Time) int { return int(t.Month()) }, rows.OfInt)},
	{".Day(time)", givesInt, ofTime(time.Time.Day, rows.OfInt)},
	{".YearDay(time)", givesInt, ofTime(time.Time.YearDay, rows.OfInt)},
	{".Weekday(time)", givesInt, ofTime(func(t time.Time) int { return int(t.Weekday()) }, rows.OfInt)},
	{".Hour(time)", givesInt, ofTime(time.Time.Hour, rows.OfInt)},
	{".Minute(time)", givesInt, ofTime(time.Time.Minute, rows.OfInt)},
	{".Second(time)", givesInt, ofTime(time.Time.Second, rows.OfInt)},
	{".Nanosecond(time)", givesInt, ofTime(time.Time.Nanosecond, rows.OfInt)},
	{".Unix(time)", givesInt, ofTime(time.Time.Unix, rows.OfInt)},
	{".UnixMilli(time)", givesInt, ofTime(time.Time.UnixMilli, rows.OfInt)},
	{".UnixMicro(time)", givesInt, ofTime(time.Time.UnixMicro, rows.OfInt)},
	{".UnixNano(time)", givesInt, ofTime(time.Time.UnixNano, rows.OfInt)},
	{".IsZero(time)", givesBool, ofTime(time.Time.IsZero, rows.OfBool)},
	{".IsDST(time)", givesBool, ofTime(time.Time.IsDST, rows.OfBool)},
	{".UTC(time)", givesTime, ofTime(time.Time.UTC, rows.OfTime)},
	{".Local(time)", givesTime, ofTime(time.Time.Local, rows.OfTime)},
	{".Location(time)", givesText, ofTime(func(t time.Time) string { return cmp.Or(t.Location().String(), t.Format("-07:00")) }, rows.OfText)},
	{".After(time, time)", givesBool, ofTimes(time.Time.After, rows.OfBool)},
	{".Before(time, time)", givesBool, ofTimes(time.Time.Before, rows.OfBool)},
	{".Equal(time, time)", givesBool, ofTimes(time.Time.Equal, rows.OfBool)},
	{".Compare(time, time)", givesInt, ofTimes(time.Time.Compare, rows.OfInt)},
	{".Sub(time, time)", gives(rows.Duration), ofTimes(time.Time.Sub, rows.OfDuration)},
	{".Add(time, duration)", givesTime, func(a Args) (rows.Value, error) { return addOthers(a[0], a[1]) }},
	{".AddDate(time, integer, integer, integer)", givesTime, func(a Args) (rows.Value, error) {
		return rows.OfTime(a[0].Time().AddDate(a.integer(1, 0), a.integer(2, 0), a.integer(3, 0))), nil
	}},
	{".In(time, zone)", givesTime, func(a Args) (rows.Value, error) {
		zone, err := a.zone(1)
		return rows.OfTime(a[0].Time().In(cmp.Or(zone, time.UTC))), err
	}},
	{".Round(span, duration)", givesJSON, toMultiple(time.Time.Round, time.Duration.Round)},
	{".Truncate(span, duration)", givesJSON, toMultiple(time.Time.Truncate, time.Duration.Truncate)},
	{".Abs(duration)", gives(rows.Duration), ofDuration(time.Duration.Abs, rows.OfDuration)},
	{".Hours(duration)", gives(rows.Float), ofDuration(time.Duration.Hours, rows.OfFloat)},
	{".Minutes(duration)", gives(rows.Float), ofDuration(time.Duration.Minutes, rows.OfFloat)},
	{".Seconds(duration)", gives(rows.Float), ofDuration(time.Duration.Seconds, rows.OfFloat)},
	{".Milliseconds(duration)", givesInt, ofDuration(time.Duration.Milliseconds, rows.OfInt)},
	{".Microseconds(duration)", givesInt, ofDuration(time.Duration.Microseconds, rows.OfInt)},
	{".Nanoseconds(duration)", givesInt, ofDuration(time.Duration.Nanoseconds, rows.OfInt)},
}

func ofTime[T any](get func(time.Time) T, valueOf func(T) rows.Value) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) { return valueOf(get(a[0].Time())), nil }
}

func ofTimes[T any](get func(a, b time.Time) T, valueOf func(T) rows.Value) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) { return valueOf(get(a[0].Time(), a[1].Time())), nil }
}

func ofDuration[T any](get func(time.Duration) T, valueOf func(T) rows.Value) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) { return valueOf(get(a[0].Duration())), nil }
}

func toMultiple(ofTime func(time.Time, time.Duration) time.Time, ofDuration func(d, of time.Duration) time.Duration) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) {
		if a[0].Kind() == rows.Duration {
			return rows.OfDuration(ofDuration(a[0].Duration(), a[1].Duration())), nil
		}
		return rows.OfTime(ofTime(a[0].Time(), a[1].Duration())), nil
	}
}

func checkZone(name string) error {
	_, err := times.Zone(name)
	return err
}

func checkSetting(text string) error {
	if !rows.IsUnit(text) && checkZone(text) != nil {
		return fmt.Errorf("%.40q is no zone such as Asia/Shanghai or +08:00, and no unit (s, ms, us, ns or days); for a pattern, write date(text, pattern)", text)
	}
	return nil
}

// zone gives the one that an argument names, or else the job's, or else nil.
func (a *Args) zone(i int) (*time.Location, error) {
	if name := a.text(i, a[len(a)-1].Text()); name != "" || !a[i].IsNull() {
		return times.Zone(name)
	}
	return nil, nil
}

func toTime(a Args) (_ rows.Value, err error) {
	clock := rows.Clock{SetUnit: `time(value, "%s")`}
	if rows.IsUnit(a[1].Text()) {
		a[1], a[2] = a[2], a[1]
	}
	if clock.Unit = a[2].Text(); !a[2].IsNull() && !rows.IsUnit(clock.Unit) {
		return a[2], fmt.Errorf("time() takes a zone and a unit, but is given %s", a[2].Describe())
	}
	if clock.Zone, err = a.zone(1); err != nil {
		return a[1], err
	}
	at, err := clock.Time(a[0])
	if err != nil {
		return a[0], fmt.Errorf("the value is %s%w", a[0].Describe(), err)
	}
	return rows.OfTime(at.In(cmp.Or(clock.Zone, time.UTC))), nil
}

// parseTime takes text with no zone to be in UTC, as expr does.
func parseTime(a Args) (rows.Value, error) {
	zone, err := a.zone(2)
	if err != nil {
		return a[2], err
	}
	parse := parseAnyTime
	if !a[1].IsNull() {
		pattern, err := patterns.get(a[1].Text())
		if err != nil {
			return a[1], err
		}
		parse = pattern.Parse
	}
	at, err := parse(a[0].Text(), cmp.Or(zone, time.UTC))
	if err != nil {
		return a[0], fmt.Errorf("the value is %s: %w", a[0].Describe(), err)
	}
	return rows.OfTime(at), nil
}

// parseAnyTime also takes the forms with no date or no century that expr documents for date().
func parseAnyTime(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{time.TimeOnly, time.RFC822, time.RFC850} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	return times.Parse(text, zone)
}

func format(a Args) (rows.Value, error) {
	pattern, err := patterns.get(a[1].Text())
	if err != nil {
		return a[1], err
	}
	return rows.OfText(string(pattern.Append(nil, a[0].Time()))), nil
}
