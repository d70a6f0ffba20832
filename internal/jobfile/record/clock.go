package record

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Clock says how to read a value as a time.
type Clock struct {
	// Unit is that of a number since 1970: s, us, ns, or by default ms.
	Unit string
	// Zone is that of text which has none. Without it such text is refused.
	Zone *time.Location
	// UnitKey and ZoneKey tell the user where to set them, if that can be done.
	UnitKey, ZoneKey string
}

var units = []struct {
	name      string
	perSecond int
}{{"ms", 1e3}, {"s", 1}, {"us", 1e6}, {"ns", 1e9}}

// A number that lies between 2001 and 2286 in another unit than the job's is taken to be a mistake.
const plausibleFrom, plausibleTo = 1e9, 1e10

// lastSecond is in the year 9999, the last that RFC 3339 can write.
const lastSecond = 253402300799

// Time returns an error that continues a sentence about the value.
func (c Clock) Time(value any) (time.Time, error) {
	switch value := value.(type) {
	case time.Time:
		return value, nil
	case int:
		perSecond, err := c.check(float64(value))
		return time.Unix(int64(value/perSecond), int64(value%perSecond*(1e9/perSecond))).UTC(), err
	case float64:
		perSecond, err := c.check(value)
		return time.UnixMicro(int64(math.Round(value * 1e6 / float64(perSecond)))).UTC(), err
	case string:
		// Digits of other lengths may be a date, as in 20260102150405.
		if n, err := strconv.Atoi(value); err == nil && len(value) >= 10 && len(value) != 14 {
			return c.Time(n)
		}
		if at, err := c.parse(value); !errors.Is(err, errNoTime) {
			return at, err
		}
	}
	return time.Time{}, fmt.Errorf("; it must be a number of %s since 1970, or a time such as 2026-01-02T15:04:05+08:00", cmp.Or(c.Unit, "ms"))
}

var errNoTime = errors.New("no time")

func (c Clock) parse(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	at, err := time.ParseInLocation("2006-01-02T15:04:05", text, cmp.Or(c.Zone, time.UTC))
	switch {
	case err != nil:
		return at, errNoTime
	case c.Zone == nil && c.ZoneKey != "":
		return at, fmt.Errorf(", which has no time zone; give one, such as Asia/Shanghai or UTC, as %s", c.ZoneKey)
	case c.Zone == nil:
		return at, errors.New(`, which has no time zone; read it with time(value, "Asia/Shanghai") or another zone`)
	}
	return at, nil
}

// check returns how many of the unit make a second.
func (c Clock) check(n float64) (perSecond int, err error) {
	own := cmp.Or(c.Unit, "ms")
	for _, unit := range units {
		switch seconds := n / float64(unit.perSecond); {
		case unit.name == own && seconds >= plausibleFrom && seconds < plausibleTo:
			return unit.perSecond, nil
		case unit.name == own:
			perSecond = unit.perSecond
			if err == nil && !(math.Abs(seconds) <= lastSecond) {
				err = fmt.Errorf(", which is no time in %s", own)
			}
		case seconds >= plausibleFrom && seconds < plausibleTo && c.UnitKey != "":
			err = fmt.Errorf(", which looks like a time in %s, not %s; set %s to %[1]s", unit.name, own, c.UnitKey)
		case seconds >= plausibleFrom && seconds < plausibleTo:
			err = fmt.Errorf(", which looks like a time in %s; convert it to %s", unit.name, own)
		}
	}
	return perSecond, err
}
