package times

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var written = map[string]string{
	"yyyy-MM-dd'T'HH:mm:ss.SSSXXX":  "2026-03-04T15:06:07.089+08:00",
	"yyyy-MM-ddTHH:mm:ssZ":          "2026-03-04T15:06:07+0800",
	"yyyyMMddHHmmssSSS":             "20260304150607089",
	"EEE, d MMM yyyy hh:mm a X":     "Wed, 4 Mar 2026 03:06 PM +08",
	"EEEE MMMM d yy h 'o''clock' a": "Wednesday March 4 26 3 o'clock PM",
	"EEE MMM dd HH:mm:ss zzz yyyy":  "Wed Mar 04 15:06:07 CST 2026",
	"yyyy年M月d日 H时m分":                "2026年3月4日 15时6分",
	"dt=yyyy-MM-dd/hour=HH":         "dt=2026-03-04/hour=15",
	"y=yyyy/m=MM/d=dd/hh=HH":        "y=2026/m=03/d=04/hh=15",
	"logs/day_yyyyMMdd":             "logs/day_20260304",
	"yyyy-MM-01 00:00":              "2026-03-01 00:00",
	"uuuu-DDD":                      "2026-063",
	"M/d":                           "3/4",
	"mm:ss":                         "06:07",
	"date=2006-01-02/hour=15":       "date=2026-03-04/hour=15",
	"yyyy=2006/MM=01/dd=02":         "yyyy=2026/MM=03/dd=04",
	"hh=15":                         "hh=15",
	"15h04m":                        "15h06m",
	"Monday":                        "Wednesday",
	time.RFC3339Nano:                "2026-03-04T15:06:07.089+08:00",
	time.UnixDate:                   "Wed Mar  4 15:06:07 CST 2026",
}

func TestPatternWritesAndReads(t *testing.T) {
	zone := mustZone(t, "Asia/Shanghai")
	at := time.Date(2026, 3, 4, 15, 6, 7, 89e6, zone)
	for pattern, want := range written {
		p, err := Compile(pattern)
		if err != nil {
			t.Error(err)
			continue
		}
		if got := string(p.Append(nil, at)); got != want {
			t.Errorf("%s wrote %q, want %q", pattern, got, want)
		}
		back, err := p.Parse(want, zone)
		if !p.hasYear && errors.Is(err, ErrNoTime) {
			continue
		}
		if err != nil || string(p.Append(nil, back.In(zone))) != want {
			t.Errorf("%s read %q as %v, %v", pattern, want, back, err)
		}
	}
}

func TestCompileCorrectsMistakes(t *testing.T) {
	for pattern, want := range map[string]string{
		"YYYY-MM-DD":          "write yyyy-MM-dd",
		"yyyy-mm-dd":          "write yyyy-MM-dd",
		"dd/mm/yyyy HH:MM:SS": "write dd/MM/yyyy HH:mm:ss",
		"yyyy-MM-dd hh:mm":    "write yyyy-MM-dd HH:mm",
		"HH:mm:ss.sss":        "write HH:mm:ss.SSS",
		"dt=%Y-%m-%d":         "like dt=yyyy-MM-dd",
		"HH24:MI":             "to_char",
		"yyyy-ww":             "has ww",
		"logyyyyMMdd":         "single quotes",
		"yyyy'T":              "not closed",
		"day":                 "no part of a time",
		"":                    "no part of a time",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", pattern, err, want)
		}
	}
}

func TestPatternDoesNotGuess(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{"dd/MM/yyyy", "30/02/2026", "the calendar has no 2026-02-30"},
		{"dd/MM/yyyy", "2026-02-03", "reads times like 24/03/2026"},
		{"dd/MM/yyyy HH:mm", "01/11/2026 01:30", "repeats"},
		{"02/01/2006 15:04", "08/03/2026 02:30", "skips"},
		{time.UnixDate, "Wed Mar  4 15:06:07 CST 2026", "does not name one zone"},
		{"HH:mm", "10:00", "has no year"},
	} {
		p, err := Compile(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := p.Parse(c.text, mustZone(t, "America/New_York")); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s read %q with %v, want %q", c.pattern, c.text, err, c.want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	for pattern, text := range written {
		f.Add(pattern, text)
	}
	at := time.Date(2026, 3, 4, 15, 6, 7, 89e6, time.UTC)
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := Compile(pattern)
		if strings.Contains(pattern, "2006") && (err != nil || string(p.Append(nil, at)) != at.Format(pattern)) {
			t.Fatalf("the Go layout %q is not written as the time package writes it: %v", pattern, err)
		}
		if err == nil {
			_, _ = p.Parse(text, nil)
		}
	})
}

func TestFormatRemembersNoTextThatHasChanged(t *testing.T) {
	random, at := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 3, 7, 0, 0, 0, 0, time.UTC)
	zones := []*time.Location{time.UTC, mustZone(t, "America/New_York"), mustZone(t, "Asia/Kolkata")}
	for _, text := range []string{"yyyy-MM-dd", "HH:mm", "hh a", "a", "ss", "ss.SSS", "yyyy XXX", "2006-01-02 MST", "15:04:05.999"} {
		p, err := Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 5000 {
			at := at.Add(time.Duration(random.Int64N(1 << (20 + i%29)))).In(zones[i/50%3])
			if got, want := p.Format(at), string(p.Append(nil, at)); got != want {
				t.Fatalf("%s of %v is %q, and not %q", text, at, want, got)
			}
		}
	}
}
