// Package times is the one reader of times, and of the patterns that read and write them. It never guesses: text
// that could mean two instants is an error. The errors of reading are clauses that can follow "the value is X: ".
package times

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	// ErrNoTime is wrapped by the error for text that is not a time.
	ErrNoTime = errors.New("it cannot be read as a time")
	// ErrNoZone is the error for a time with no offset, when no zone was given to read it in.
	ErrNoZone = errors.New("it has no offset: write one, such as +08:00, or give a zone, such as Asia/Shanghai")

	errForm  = fmt.Errorf("%w: write it like 2026-03-04T10:00:01+08:00, or give a pattern", ErrNoTime)
	errOrder = fmt.Errorf("%w, since the order of its day and month is ambiguous: give a pattern, such as dd/MM/yyyy or MM/dd/yyyy", ErrNoTime)
)

// Parse reads a time in any of the unambiguous forms that programs and databases write. The result keeps the offset
// of the text. Text that has none is read in zone, and gives [ErrNoZone] if that is nil. A date alone is the first
// instant of its day.
func Parse(text string, zone *time.Location) (time.Time, error) {
	p, ok := usual(text)
	if !ok {
		p = parts{}
		if err := p.read(text); err != nil {
			return time.Time{}, err
		}
	}
	return p.instant(zone)
}

// ParseDate reads text that is a date and nothing more.
func ParseDate(text string) (year int, month time.Month, day int, ok bool) {
	var p parts
	if p.read(text) != nil || p.hasClock || p.hasOffset || p.zoneName != "" {
		return 0, 0, 0, false
	}
	if _, err := p.wall(); err != nil {
		return 0, 0, 0, false
	}
	return p.year, time.Month(p.month), p.day, true
}

func (p *parts) read(text string) error {
	s := scanner{strings.TrimSpace(text)}
	var ok bool
	switch s.digits() {
	case 4:
		ok = p.yearFirst(&s) && p.afterDate(&s)
	case 8, 14, 17:
		ok = p.compact(&s)
	default:
		if yearLast(s) {
			return errOrder
		}
		ok = p.namedMonth(&s)
	}
	if !ok || s.rest != "" {
		return errForm
	}
	return nil
}

// yearFirst reads 2026-03-04, 2026/3/4, 2026.03.04 and 2026年3月4日.
func (p *parts) yearFirst(s *scanner) bool {
	s.number(&p.year, 4, 4)
	if mark := s.oneOf("-/."); mark != 0 {
		return s.number(&p.month, 1, 2) && s.char(mark) && s.number(&p.day, 1, 2) && s.digits() == 0
	}
	return s.text("年") && s.number(&p.month, 1, 2) && s.text("月") && s.number(&p.day, 1, 2) && s.text("日")
}

// yearLast reports whether the text begins like 01/02/2024.
func yearLast(s scanner) bool {
	var n int
	return s.number(&n, 1, 2) && s.oneOf("-/.") != 0 && s.number(&n, 1, 2) && s.oneOf("-/.") != 0 && s.number(&n, 2, 4)
}

// compact reads 20260304, with a clock such as 100001, 100001123, T100001Z or " 10:00:01".
func (p *parts) compact(s *scanner) bool {
	s.number(&p.year, 4, 4)
	s.number(&p.month, 2, 2)
	s.number(&p.day, 2, 2)
	clock := *s
	clock.oneOf("Tt ")
	length := clock.digits()
	if length != 4 && length != 6 && length != 9 {
		return p.afterDate(s)
	}
	*s = clock
	p.hasClock = true
	s.number(&p.hour, 2, 2)
	s.number(&p.minute, 2, 2)
	s.number(&p.second, 2, 2)
	if length == 9 || length == 6 && s.oneOf(".,") != 0 {
		return s.fraction(&p.nano, len(s.rest)) && p.zone(s)
	}
	return p.zone(s)
}

// namedMonth reads the forms with the name of a month, which may come before or after the day.
func (p *parts) namedMonth(s *scanner) bool {
	if s.weekday(&p.weekday) {
		p.hasWeekday = true
		s.char(',')
		s.spaces()
	}
	if s.number(&p.day, 1, 2) {
		mark := s.oneOf(" -/")
		if mark == 0 || !s.month(&p.month) || !s.char(mark) || s.digits() != 4 {
			return false
		}
		s.number(&p.year, 4, 4)
		if s.char(':') { // An access log.
			return p.clock(s) && p.zone(s)
		}
		return p.afterDate(s)
	}
	if !s.month(&p.month) || !s.spaces() || !s.number(&p.day, 1, 2) {
		return false
	}
	s.char(',')
	if !s.spaces() {
		return false
	}
	if s.digits() == 4 {
		s.number(&p.year, 4, 4)
		return p.afterDate(s)
	}
	// Java's Date.toString and C's ctime end with the year.
	if !p.clock(s) || !p.zone(s) {
		return false
	}
	s.spaces()
	return s.number(&p.year, 4, 4)
}

// afterDate reads the clock and the zone that may follow a date.
func (p *parts) afterDate(s *scanner) bool {
	switch {
	case s.rest == "":
		return true
	case s.oneOf("Tt") != 0:
		return p.clock(s) && p.zone(s)
	}
	comma := s.char(',')
	s.spaces()
	if s.digits() > 0 {
		return p.clock(s) && p.zone(s)
	}
	// 2026-03-04-10 and 2026-03-04-10:00 more likely end in an hour than in an offset.
	return !comma && !strings.HasPrefix(s.rest, "-") && p.zone(s)
}

// clock reads 10:00, 10:00:01.123, 10:00:01 AM and 10时00分01秒.
func (p *parts) clock(s *scanner) bool {
	p.hasClock = true
	if !s.number(&p.hour, 1, 2) {
		return false
	}
	if !s.char(':') {
		return s.text("时") && s.number(&p.minute, 1, 2) && s.text("分") && (!s.number(&p.second, 1, 2) || s.text("秒"))
	}
	if !s.number(&p.minute, 1, 2) {
		return false
	}
	if s.char(':') {
		if !s.number(&p.second, 1, 2) || s.oneOf(".,") != 0 && !s.fraction(&p.nano, len(s.rest)) {
			return false
		}
	}
	if s.digits() > 0 {
		return false
	}
	ahead := *s
	ahead.spaces()
	if ahead.half(&p.half) && ahead.letters() == 0 {
		*s = ahead
	} else {
		p.half = noHalf
	}
	return true
}

// zone reads the offset and the name of a zone, where the text has them.
func (p *parts) zone(s *scanner) bool {
	s.spaces()
	if s.rest == "" {
		return true
	}
	p.hasOffset = s.offset(&p.offset)
	s.spaces()
	var closed bool
	switch {
	case s.char('['):
		p.zoneName, s.rest, closed = strings.Cut(s.rest, "]")
		return closed && p.zoneName != ""
	case p.hasOffset && s.char('('): // JavaScript names the zone in the user's language.
		s.rest, closed = "", strings.HasSuffix(s.rest, ")")
		return closed
	}
	p.zoneName = s.zoneName()
	return true
}
