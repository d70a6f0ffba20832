package times

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// A Pattern writes and reads times in one form. It is safe for concurrent use.
type Pattern struct {
	text string
	// fields is nil for a Go layout.
	fields []field
	// What the pattern shows decides how its text is read.
	hasYear, hasClock, hasOffset, hasZoneName bool
	// step is the seconds for which the text stays the same, or 0 if it shows less than one.
	step int64
	last atomic.Pointer[formatted]
}

// A formatted is the text of all the times of one step.
type formatted struct {
	step   int64
	zone   string
	offset int
	text   string
}

// Compile takes a Go layout such as 2006-01-02, or a Java pattern such as yyyy-MM-dd. In a Java pattern, ordinary
// words and the word before an equals sign need no quotes, as in dt=yyyy-MM-dd/hour=HH. A pattern that is almost
// surely a mistake is refused with the right form.
func Compile(pattern string) (*Pattern, error) {
	p := &Pattern{text: pattern}
	if !isGoLayout(pattern) {
		fields, err := compileJava(pattern)
		if err != nil {
			return nil, fmt.Errorf("the pattern %q %w", pattern, err)
		}
		p.fields = fields
	}
	// 2009 and 2015 have the same calendar, so only a year tells them apart.
	sample := func(year, hour int, name string, offset int) string {
		return string(p.Append(nil, time.Date(year, 3, 4, hour, 0, 0, 0, time.FixedZone(name, offset))))
	}
	base := sample(2009, 1, "AAA", 3600)
	p.hasYear = base != sample(2015, 1, "AAA", 3600)
	p.hasClock = base != sample(2009, 2, "AAA", 3600)
	p.hasOffset = base != sample(2009, 1, "AAA", 7200)
	p.hasZoneName = base != sample(2009, 1, "BBB", 3600)
	midnight := time.Date(2009, 3, 4, 0, 0, 0, 0, time.UTC)
	for _, step := range []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour} {
		if string(p.Append(nil, midnight)) != string(p.Append(nil, midnight.Add(step-1))) {
			break
		}
		p.step = int64(step / time.Second)
	}
	return p, nil
}

// Format remembers its last text, since neighbouring records mostly fall on one day or minute.
func (p *Pattern) Format(t time.Time) string {
	zone, offset := t.Zone()
	local := t.Unix() + int64(offset)
	if p.step == 0 || local < 0 {
		return string(p.Append(make([]byte, 0, 32), t))
	}
	last := p.last.Load()
	if last == nil || last.step != local/p.step || last.offset != offset || last.zone != zone {
		last = &formatted{local / p.step, zone, offset, string(p.Append(make([]byte, 0, 32), t))}
		p.last.Store(last)
	}
	return last.text
}

// isGoLayout tells the two kinds apart. Each may hold what looks like the other: yyyy=2006 is Go's, and yyyy-MM-01 is Java's.
func isGoLayout(pattern string) bool {
	if strings.Contains(pattern, "2006") || strings.Contains(pattern, "15") && strings.Contains(pattern, "04") {
		return true
	}
	if hasJavaField(pattern) || strftimePart.MatchString(pattern) {
		return false
	}
	one := time.Date(2001, 1, 1, 1, 1, 1, 0, time.UTC)
	other := time.Date(2022, 12, 22, 22, 22, 22, 222222222, fixed(3600))
	return one.Format(pattern) != other.Format(pattern)
}

// Append writes t, in its own zone, to dst.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	if p.fields == nil {
		return t.AppendFormat(dst, p.text)
	}
	for _, f := range p.fields {
		dst = f.append(dst, t)
	}
	return dst
}

// Parse reads a time in the pattern's form. Zones and clock changes are treated as by the function [Parse].
func (p *Pattern) Parse(text string, zone *time.Location) (time.Time, error) {
	if !p.hasYear {
		return time.Time{}, fmt.Errorf("%w, since the pattern %q has no year: add one to the text and the pattern", ErrNoTime, p.text)
	}
	read := parts{month: 1, day: 1, hasClock: p.hasClock}
	var ok bool
	if p.fields == nil {
		ok = p.readGo(&read, text)
	} else {
		ok = p.readJava(&read, text)
	}
	if !ok {
		example := p.Append(nil, time.Date(2026, 3, 24, 10, 0, 1, 0, time.UTC))
		return time.Time{}, fmt.Errorf("%w with the pattern %q, which reads times like %s", ErrNoTime, p.text, example)
	}
	return read.instant(zone)
}

func (p *Pattern) readGo(into *parts, text string) bool {
	t, err := time.ParseInLocation(p.text, text, time.UTC)
	if err != nil {
		return false
	}
	name, offset := t.Zone()
	switch {
	case p.hasOffset:
		into.offset, into.hasOffset = offset, true
	case p.hasZoneName:
		// The time package takes a name that it does not know for UTC.
		t = t.UTC()
		s := scanner{name}
		into.hasOffset, into.zoneName = s.offset(&into.offset), name
	}
	into.year, into.month, into.day, into.nano = t.Year(), int(t.Month()), t.Day(), t.Nanosecond()
	into.hour, into.minute, into.second = t.Clock()
	return true
}

func (p *Pattern) readJava(into *parts, text string) bool {
	s := scanner{text}
	for _, f := range p.fields {
		if !f.read(into, &s) {
			return false
		}
	}
	return s.rest == ""
}
