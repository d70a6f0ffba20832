package times

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func mustZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// spellings has the texts that mean each time, when they are read in Asia/Shanghai.
var spellings = map[string][]string{
	"2026-03-04T10:00:01+08:00": {
		"2026-03-04T10:00:01+08:00", "2026-03-04 10:00:01", "2026-03-04t10:00:01+08", "2026-03-04T10:00:01.000+0800",
		"2026-03-04 10:00:01 +08:00", "2026-03-04 10:00:01 GMT+8", "2026-03-04 10:00:01 UTC+08:00", " 2026/3/4 10:0:1 ",
		"2026-03-04T10:00:01+08:00[Asia/Shanghai]", "2026-03-04T10:00:01[Asia/Singapore]", "2026-03-04 10:00:01 Asia/Shanghai",
		"2026-03-04 10:00:01 +0800 CST", "2026.03.04 10:00:01", "20260304100001", "20260304 10:00:01", "20260304T100001+0800",
		"Wed, 04 Mar 2026 10:00:01 +0800", "Wed Mar 04 2026 10:00:01 GMT+0800 (中国标准时间)", "Mar 4, 2026, 10:00:01 AM",
		"Mar 4, 2026 10:00:01\u202fAM", "04/Mar/2026:10:00:01 +0800", "Wed Mar 04 10:00:01 CST 2026", "Wed Mar  4 10:00:01 2026",
		"Wed Mar 04 10:00:01 GMT+08:00 2026", "2026年3月4日 10:00:01", "2026年03月04日10时00分01秒",
	},
	"2026-03-04T10:00:01Z":                {"2026-03-04T10:00:01Z", "2026-03-04 10:00:01 UTC", "20260304T100001Z", "Wed, 4 Mar 2026 10:00:01 GMT", "Wed Mar 04 10:00:01 UTC 2026"},
	"2026-03-04T10:00:01.12+08:00":        {"2026-03-04 10:00:01.12", "2026-03-04 10:00:01,120", "20260304100001120"},
	"2026-03-04T10:00:01.123456789+05:30": {"2026-03-04T10:00:01.1234567891+05:30"},
	"2026-03-04T10:00:00-05:00":           {"2026-03-04T10:00-05", "2026-03-04 10:00 EST"},
	"2026-03-04T00:00:00+08:00":           {"2026-03-04", "20260304", "4 March 2026", "Mar 4, 2026, 12:00:00 AM", "2026-03-04+08:00"},
	"2026-03-04T12:30:00+08:00":           {"Mar 4, 2026, 12:30 PM", "2026-03-04T12:30"},
	"2026-03-04T13:30:00+08:00":           {"2026/3/4 1:30 pm"},
}

func TestParse(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			got, err := Parse(text, mustZone(t, "Asia/Shanghai"))
			if err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("%q gave %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestParseRefusesWhatIsNoTime(t *testing.T) {
	for _, text := range []string{
		"", "soon", "2026", "1798600000", "1798600000000", "10:00:01", "2026-02-30", "2026-13-01", "0000-00-00 00:00:00",
		"2026-03-04 24:00:00", "2026-03-04 10:60", "2026-03-04T", "2026-03-04 10", "2026-03-04-10", "2026-03-0410:00", "2026-03/04",
		"2026-03-04 10:00:01.", "2026-03-04 10:00:01+25:00", "2026-03-04 10:00:01 or so", "2026-03-04 13:00 AM", "2026-03-04 10:00:011",
		"Thu, 04 Mar 2026 10:00:01 GMT", "01/02/2024",
	} {
		if got, err := Parse(text, time.UTC); !errors.Is(err, ErrNoTime) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestParseDoesNotGuess(t *testing.T) {
	for _, c := range []struct{ text, zone, want string }{
		{"01/02/2024 10:00", "UTC", "ambiguous: give a pattern"},
		{"2026-11-01 01:30:00", "America/New_York", "repeats that time in America/New_York: write it with its offset, -04:00 or -05:00"},
		{"2026-03-08 02:30:00", "America/New_York", "skips that time"},
		{"2026-03-08 03:00:00", "America/New_York", "2026-03-08T03:00:00-04:00"},
		{"2026-03-08 01:59:59", "America/New_York", "2026-03-08T01:59:59-05:00"},
		{"2026-11-01 02:00:00", "America/New_York", "2026-11-01T02:00:00-05:00"},
		{"Sun Nov 01 01:30:00 CST 2026", "America/Chicago", "2026-11-01T01:30:00-06:00"},
		{"Sun Nov 01 01:30:00 CDT 2026", "America/Chicago", "2026-11-01T01:30:00-05:00"},
		{"Wed Jul 01 10:00:00 CST 2026", "America/Chicago", "CST does not name one zone"},
		{"Wed Mar 04 10:00:01 CST 2026", "UTC", "CST does not name one zone"},
		{"2018-11-04", "America/Sao_Paulo", "2018-11-04T01:00:00-02:00"},
		{"2011-12-30", "Pacific/Apia", "skips that time"},
		{"2026-03-04T10:00[Mars/Olympus]", "UTC", "is not a zone"},
	} {
		at, err := Parse(c.text, mustZone(t, c.zone))
		got := at.Format(time.RFC3339)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q in %s gave %q, want %q", c.text, c.zone, got, c.want)
		}
	}
	if _, err := Parse("2026-03-04 10:00:01", nil); !errors.Is(err, ErrNoZone) {
		t.Errorf("a time with no zone gave %v", err)
	}
}

func TestParseDate(t *testing.T) {
	for _, text := range []string{"2026-03-04", "2026/3/4", "2026.03.04", "20260304", "2026年3月4日", "4 Mar 2026", "Mar 4, 2026"} {
		if year, month, day, ok := ParseDate(text); !ok || year != 2026 || month != time.March || day != 4 {
			t.Errorf("%q gave %d %v %d %v", text, year, month, day, ok)
		}
	}
	for _, text := range []string{"2026-03-04 00:00", "2026-03-04Z", "2026-02-29", "03/04/2026", "2026-03"} {
		if _, _, _, ok := ParseDate(text); ok {
			t.Errorf("%q was read as a date", text)
		}
	}
}

func TestZone(t *testing.T) {
	for name, want := range map[string]int{"UTC": 0, "+08:00": 8 * 3600, "-03:30": -12600, "GMT+8": 8 * 3600, "Asia/Shanghai": 8 * 3600} {
		zone := mustZone(t, name)
		if got := offsetOf(time.Date(2026, 3, 4, 0, 0, 0, 0, zone)); got != want || zone != mustZone(t, name) {
			t.Errorf("%s has the offset %d, or was loaded twice", name, got)
		}
	}
	for _, name := range []string{"", "Local", "localtime", "CST", "Asia//Shanghai", "+8:0"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("%q was taken as a zone", name)
		}
	}
}

func TestParseDoesNotAllocate(t *testing.T) {
	zone := mustZone(t, "America/New_York")
	for _, text := range []string{"2026-03-04T10:00:01.123Z", "2026-03-04T10:00:01+05:30", "2026-01-02 15:04:05"} {
		if n := testing.AllocsPerRun(10, func() { _, _ = Parse(text, zone) }); n != 0 {
			t.Errorf("%q took %v allocations", text, n)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	zone := mustZone(b, "Asia/Shanghai")
	for _, text := range []string{"2026-03-04T10:00:01.123+08:00", "2026-01-02 15:04:05"} {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				_, _ = Parse(text, zone)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, texts := range spellings {
		for _, text := range texts {
			f.Add(text)
		}
	}
	zone := mustZone(f, "America/New_York")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text, zone)
		if err != nil {
			return
		}
		if want, err := time.Parse(time.RFC3339, text); err == nil && !want.Equal(got) {
			t.Fatalf("%q gave %v, and the time package reads %v", text, got, want)
		}
		again, err := Parse(got.Format("2006-01-02T15:04:05.999999999-07:00:00"), nil)
		// The time package writes an offset of less than a minute with the wrong sign.
		if offset := offsetOf(got); (offset >= 0 || offset <= -60) && (err != nil || !again.Equal(got)) {
			t.Fatalf("%q gave %v, which is read back as %v, %v", text, got, again, err)
		}
	})
}
