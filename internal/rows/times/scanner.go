package times

import (
	"strings"
	"time"
)

// A scanner takes pieces off the front of a text. A method that reports false has taken nothing.
type scanner struct{ rest string }

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// digits counts the digits that come next.
func (s *scanner) digits() int {
	n := 0
	for n < len(s.rest) && isDigit(s.rest[n]) {
		n++
	}
	return n
}

// letters counts the ASCII letters that come next.
func (s *scanner) letters() int {
	n := 0
	for n < len(s.rest) && isLetter(s.rest[n]) {
		n++
	}
	return n
}

func (s *scanner) take(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) char(c byte) bool {
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// oneOf takes one of the given bytes and returns it, or returns 0.
func (s *scanner) oneOf(set string) byte {
	for i := range len(set) {
		if s.char(set[i]) {
			return set[i]
		}
	}
	return 0
}

func (s *scanner) text(want string) (ok bool) {
	s.rest, ok = strings.CutPrefix(s.rest, want)
	return ok
}

// fold is text in any letter case.
func (s *scanner) fold(want string) bool {
	if len(s.rest) < len(want) || !strings.EqualFold(s.rest[:len(want)], want) {
		return false
	}
	s.take(len(want))
	return true
}

// spaces takes the no-break spaces too, since Java 20 and browsers write one before AM.
func (s *scanner) spaces() bool {
	before := len(s.rest)
	for s.char(' ') || s.text("\u202f") || s.text("\u00a0") {
		continue
	}
	return len(s.rest) < before
}

func (s *scanner) number(into *int, least, most int) bool {
	n, value := 0, 0
	for ; n < most && n < len(s.rest) && isDigit(s.rest[n]); n++ {
		value = value*10 + int(s.rest[n]-'0')
	}
	if n < least {
		return false
	}
	*into, s.rest = value, s.rest[n:]
	return true
}

// fraction reads the digits after the point of a second. Those finer than a nanosecond are dropped.
func (s *scanner) fraction(nano *int, most int) bool {
	digits := s.take(min(s.digits(), most))
	*nano = 0
	for i := range 9 {
		*nano *= 10
		if i < len(digits) {
			*nano += int(digits[i] - '0')
		}
	}
	return digits != ""
}

// name takes an English name, or its first three letters.
func (s *scanner) name(whole string) bool { return s.fold(whole) || s.fold(whole[:3]) }

func (s *scanner) month(into *int) bool {
	for month := time.January; month <= time.December; month++ {
		if s.name(month.String()) {
			*into = int(month)
			return true
		}
	}
	return false
}

func (s *scanner) weekday(into *time.Weekday) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if s.name(day.String()) {
			*into = day
			return true
		}
	}
	return false
}

func (s *scanner) half(into *half) bool {
	switch {
	case s.rest == "" || !isLetter(s.rest[0]):
		return false
	case s.fold("AM"):
		*into = morning
	case s.fold("PM"):
		*into = afternoon
	default:
		return false
	}
	return true
}

// offset reads Z, UTC, GMT, +08, +0800, +08:00 and GMT+8 as seconds east of UTC.
func (s *scanner) offset(seconds *int) bool {
	ahead := *s
	length := ahead.letters()
	switch ahead.take(length) {
	case "", "Z", "z", "UT", "UTC", "utc", "GMT":
	default:
		return false
	}
	sign := ahead.oneOf("+-")
	if sign == 0 {
		*seconds, *s = 0, ahead
		return length > 0
	}
	var hour, minute, second int
	switch ahead.digits() {
	case 1, 2:
		ahead.number(&hour, 1, 2)
		if ahead.char(':') && (!ahead.number(&minute, 2, 2) || ahead.char(':') && !ahead.number(&second, 2, 2)) {
			return false
		}
	case 4:
		ahead.number(&hour, 2, 2)
		ahead.number(&minute, 2, 2)
	default:
		return false
	}
	if hour > 18 || minute > 59 || second > 59 {
		return false
	}
	*seconds, *s = hour*3600+minute*60+second, ahead
	if sign == '-' {
		*seconds = -*seconds
	}
	return true
}

// zoneName takes what looks like CST or Asia/Shanghai. It returns "" if nothing does.
func (s *scanner) zoneName() string {
	n := s.letters()
	if n == len(s.rest) || s.rest[n] != '/' {
		if word := s.rest[:n]; n < 3 || n > 5 || word != strings.ToUpper(word) {
			return ""
		}
		return s.take(n)
	}
	for n < len(s.rest) && (isLetter(s.rest[n]) || isDigit(s.rest[n]) || strings.IndexByte("/_+-", s.rest[n]) >= 0) {
		n++
	}
	return s.take(n)
}
