package times

import (
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // A container may have no zone files.
)

var (
	// zones holds a *time.Location for each name that was found. Wrong names may come from data, and are not kept.
	zones sync.Map
	// tzdataName leaves out the other files of a zone folder, such as localtime, and other spellings of a path.
	tzdataName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)
)

// Zone returns the zone with a name such as Asia/Shanghai, UTC or +08:00. It is safe for concurrent use.
func Zone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	zone, err := loadZone(name)
	if err != nil {
		return nil, err
	}
	known, _ := zones.LoadOrStore(name, zone)
	return known.(*time.Location), nil
}

func loadZone(name string) (*time.Location, error) {
	const advice = "give a name such as Asia/Shanghai or UTC, or an offset such as +08:00"
	if name == "Local" {
		return nil, fmt.Errorf("the zone Local differs from one machine to the next: %s", advice)
	}
	s := scanner{name}
	var offset int
	if s.offset(&offset) && s.rest == "" {
		if offset == 0 {
			return time.UTC, nil
		}
		return time.FixedZone(time.Time{}.In(fixed(offset)).Format("-07:00"), offset), nil
	}
	if tzdataName.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%q is not a zone: %s", name, advice)
}

const quarterHour = 15 * 60

// quarters keeps the zone of each offset that is a whole quarter of an hour, so that reading one allocates nothing.
var quarters [2*mostQuarters + 1]atomic.Pointer[time.Location]

const mostQuarters = 19 * 4

func fixed(offset int) *time.Location {
	if offset == 0 {
		return time.UTC
	}
	i := offset/quarterHour + mostQuarters
	if offset%quarterHour != 0 || i < 0 || i >= len(quarters) {
		return time.FixedZone("", offset)
	}
	zone := quarters[i].Load()
	if zone == nil {
		zone = time.FixedZone("", offset)
		quarters[i].Store(zone)
	}
	return zone
}
