package times

import (
	"fmt"
	"strings"
	"time"
)

// A half is the half of the day on a clock of 12 hours.
type half uint8

const (
	noHalf half = iota
	morning
	afternoon
)

// parts holds what a text says, before it is checked and made an instant.
type parts struct {
	year, month, day           int
	hour, minute, second, nano int
	half                       half
	weekday                    time.Weekday
	offset                     int
	zoneName                   string

	hasClock, hasWeekday, hasOffset bool
}

// wall returns the reading of the clock as if it were in UTC.
func (p *parts) wall() (time.Time, error) {
	hour := p.hour
	switch {
	case p.half == morning && hour > 12:
		return time.Time{}, fmt.Errorf("%w, since the hour %d is not AM", ErrNoTime, hour)
	case p.half == morning:
		hour %= 12
	case p.half == afternoon && hour < 12:
		hour += 12
	}
	if hour > 23 || p.minute > 59 || p.second > 59 {
		return time.Time{}, fmt.Errorf("%w, since no clock shows %02d:%02d:%02d", ErrNoTime, hour, p.minute, p.second)
	}
	wall := time.Date(p.year, time.Month(p.month), p.day, hour, p.minute, p.second, p.nano, time.UTC)
	if p.month < 1 || p.month > 12 || p.day < 1 || p.day > 28 && wall.Day() != p.day {
		return time.Time{}, fmt.Errorf("%w, since the calendar has no %04d-%02d-%02d", ErrNoTime, p.year, p.month, p.day)
	}
	if p.hasWeekday && wall.Weekday() != p.weekday {
		return time.Time{}, fmt.Errorf("%w, since %s is a %s", ErrNoTime, wall.Format(time.DateOnly), wall.Weekday())
	}
	return wall, nil
}

func (p *parts) instant(zone *time.Location) (time.Time, error) {
	wall, err := p.wall()
	switch {
	case err != nil:
		return time.Time{}, err
	case p.hasOffset:
		return shift(wall, p.offset, fixed(p.offset)), nil
	case strings.Contains(p.zoneName, "/") || p.zoneName == "UTC":
		zone, err = Zone(p.zoneName)
		if err != nil {
			return time.Time{}, err
		}
	case p.zoneName != "":
		return abbreviated(wall, p.zoneName, zone)
	case zone == nil:
		return time.Time{}, ErrNoZone
	}
	return local(wall, zone, p.hasClock)
}

// shift returns the instant at which a clock with the given offset reads wall.
func shift(wall time.Time, offset int, zone *time.Location) time.Time {
	return time.Unix(wall.Unix()-int64(offset), int64(wall.Nanosecond())).In(zone)
}

func offsetOf(t time.Time) int {
	_, offset := t.Zone()
	return offset
}

// offsetsAround returns a zone's offsets a day before and a day after a reading. They differ near a clock change.
func offsetsAround(wall time.Time, zone *time.Location) (before, after int) {
	const day = 24 * 60 * 60
	return offsetOf(shift(wall, day, zone)), offsetOf(shift(wall, -day, zone))
}

// local returns the one instant at which the clocks of a zone read wall.
func local(wall time.Time, zone *time.Location, hasClock bool) (time.Time, error) {
	if zone == time.UTC {
		return wall, nil
	}
	before, after := offsetsAround(wall, zone)
	first := shift(wall, before, zone)
	if before == after {
		return first, nil
	}
	second := shift(wall, after, zone)
	firstHolds, secondHolds := offsetOf(first) == before, offsetOf(second) == after
	switch {
	case secondHolds && !firstHolds:
		return second, nil
	case firstHolds && !secondHolds:
		return first, nil
	case !hasClock && first.Day() == wall.Day():
		// Where the clocks change at midnight, the day still has one first instant.
		return first, nil
	case firstHolds:
		return time.Time{}, fmt.Errorf("a clock change repeats that time in %s: write it with its offset, %s or %s",
			zone, first.Format("-07:00"), second.Format("-07:00"))
	}
	return time.Time{}, fmt.Errorf("a clock change skips that time in %s: write it with its offset, or check the zone", zone)
}

// unambiguous has the offsets, in hours, of the common abbreviations that mean one thing. CST, IST, BST and PST do not.
var unambiguous = map[string]int{
	"GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "HKT": 8, "SGT": 8, "JST": 9,
	"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "HST": -10,
}

// abbreviated reads a time whose zone is written like CST.
func abbreviated(wall time.Time, name string, zone *time.Location) (time.Time, error) {
	if zone != nil {
		before, after := offsetsAround(wall, zone)
		for _, offset := range [...]int{before, after} {
			at := shift(wall, offset, zone)
			if own, actual := at.Zone(); own == name && actual == offset {
				return at, nil
			}
		}
	}
	if hours, ok := unambiguous[name]; ok {
		return shift(wall, hours*3600, fixed(hours*3600)), nil
	}
	return time.Time{}, fmt.Errorf("%s does not name one zone: write an offset, or give the zone that goes by %[1]s at that time, as Asia/Shanghai goes by CST", name)
}
