package times

import (
	"strconv"
	"strings"
	"time"
)

// A field is a run of one letter in a Java pattern, or literal text if letter is 0.
type field struct {
	letter byte
	width  int
	text   string
	// source is the field as the pattern spells it.
	source string
	// packed says that digits follow at once, so that only the width tells where this field ends.
	packed bool
}

func literal(text string) field { return field{text: text, source: text} }

func (f field) isNumber() bool {
	return strings.IndexByte("ydDHhmsS", f.letter) >= 0 || f.letter == 'M' && f.width <= 2
}

func (f field) append(dst []byte, t time.Time) []byte {
	switch f.letter {
	case 'y':
		if f.width == 2 {
			return t.AppendFormat(dst, "06")
		}
		return appendPadded(dst, t.Year(), f.width)
	case 'M':
		if f.width > 2 {
			return f.appendName(dst, t.Month().String())
		}
		return appendPadded(dst, int(t.Month()), f.width)
	case 'd':
		return appendPadded(dst, t.Day(), f.width)
	case 'D':
		return appendPadded(dst, t.YearDay(), f.width)
	case 'E':
		return f.appendName(dst, t.Weekday().String())
	case 'a':
		return t.AppendFormat(dst, "PM")
	case 'H':
		return appendPadded(dst, t.Hour(), f.width)
	case 'h':
		return appendPadded(dst, (t.Hour()+11)%12+1, f.width)
	case 'm':
		return appendPadded(dst, t.Minute(), f.width)
	case 's':
		return appendPadded(dst, t.Second(), f.width)
	case 'S':
		return appendPadded(dst, t.Nanosecond(), 9)[:len(dst)+min(f.width, 9)]
	case 'X', 'x', 'Z':
		return t.AppendFormat(dst, f.offsetLayout(t))
	case 'z':
		return t.AppendFormat(dst, "MST")
	}
	return append(dst, f.text...)
}

func (f field) offsetLayout(t time.Time) string {
	layouts := [...]string{"-07", "-0700", "-07:00"}
	if f.letter == 'X' || f.width == 5 && f.letter == 'Z' {
		layouts = [...]string{"Z07", "Z0700", "Z07:00"}
	}
	switch {
	case f.width == 5 || f.width == 3 && f.letter != 'Z':
		return layouts[2]
	case f.width == 1 && f.letter != 'Z' && offsetOf(t)%3600 == 0:
		return layouts[0]
	}
	return layouts[1]
}

func (f field) appendName(dst []byte, name string) []byte {
	if f.width < 4 {
		name = name[:3]
	}
	return append(dst, name...)
}

func appendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	var room [20]byte
	digits := strconv.AppendInt(room[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func (f field) read(p *parts, s *scanner) bool {
	switch f.letter {
	case 'y':
		if f.width != 2 {
			return s.number(&p.year, 4, 4)
		}
		ok := s.number(&p.year, 2, 2)
		p.year += 2000 // As java.time does.
		return ok
	case 'M':
		if f.width > 2 {
			return s.month(&p.month)
		}
		return f.readNumber(&p.month, s, 2)
	case 'd':
		return f.readNumber(&p.day, s, 2)
	case 'D':
		var day int
		ok := f.readNumber(&day, s, 3)
		date := time.Date(p.year, 1, day, 0, 0, 0, 0, time.UTC)
		p.month, p.day = int(date.Month()), date.Day()
		// The year must have come first, since the date depends on whether it is a leap year.
		return ok && p.year != 0 && date.Year() == p.year
	case 'E':
		p.hasWeekday = true
		return s.weekday(&p.weekday)
	case 'a':
		return s.half(&p.half)
	case 'H', 'h':
		return f.readNumber(&p.hour, s, 2)
	case 'm':
		return f.readNumber(&p.minute, s, 2)
	case 's':
		return f.readNumber(&p.second, s, 2)
	case 'S':
		// For SSS, SimpleDateFormat reads .5 as 5 ms where others read 500, so only the full width is taken.
		return s.digits() >= f.width && s.fraction(&p.nano, f.width)
	case 'X', 'x', 'Z', 'z':
		p.hasOffset = p.hasOffset || s.offset(&p.offset)
		if f.letter != 'z' {
			return p.hasOffset
		}
		p.zoneName = s.zoneName()
		return p.hasOffset || p.zoneName != ""
	}
	return s.text(f.text)
}

func (f field) readNumber(into *int, s *scanner, most int) bool {
	if f.packed {
		return s.number(into, f.width, f.width)
	}
	return s.number(into, 1, max(most, f.width))
}
