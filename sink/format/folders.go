package format

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/rows/times"
	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// A Folder takes a part of a file's path from each record. An error from its function marks the record as bad.
type Folder[T any] opaque.Box[rolling.Folder[T]]

var (
	// Readers pass over names that begin with a dot or an underscore.
	fieldName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)
	timeLevel = regexp.MustCompile(`^[\pL\pN][\pL\pN_.=+-]*$`)
)

// ByTime names folders by a record's time in a zone, which is UTC if nil. The layout is that of
// [time.Time.Format] or a Java pattern, with a slash between levels, such as "date=2006-01-02/hour=15" or
// "date=yyyy-MM-dd/hour=HH".
func ByTime[T any](layout string, zone *time.Location, get func(T) (time.Time, error)) Folder[T] {
	zone = cmp.Or(zone, time.UTC)
	pattern, names, err := compileLayout(layout, zone)
	folder := rolling.Folder[T]{Names: names, Err: err, Append: func(dst []byte, record T) ([]byte, error) {
		at, err := get(record)
		if err != nil {
			return dst, err
		}
		at = at.In(zone)
		if at.Year() < 0 || at.Year() > 9999 {
			return dst, fmt.Errorf("the year %d cannot name a folder: give a time in the years 0 to 9999", at.Year())
		}
		return pattern.Append(dst, at), nil
	}}
	if get == nil {
		folder.Err = errors.New("a folder by time needs a function that gives the time")
	}
	return opaque.Wrap[Folder[T]](folder)
}

// compileLayout tries a time in which all that can be is padded or left out, and one in which nothing is. It
// also returns the names of the levels that have the form name=value.
func compileLayout(layout string, zone *time.Location) (_ *times.Pattern, names []string, _ error) {
	pattern, err := times.Compile(layout)
	if err != nil {
		return nil, nil, fmt.Errorf("the folder layout is wrong: %w", err)
	}
	short := string(pattern.Append(nil, time.Date(2001, 1, 1, 0, 0, 0, 0, zone)))
	long := string(pattern.Append(nil, time.Date(2022, 12, 22, 22, 22, 22, 222222222, zone)))
	if short == long {
		return nil, nil, fmt.Errorf("the folder layout %q holds no part of a time: write it like date=yyyy-MM-dd/hour=HH, or date=2006-01-02/hour=15", layout)
	}
	for level := range strings.SplitSeq(short+"/"+long, "/") {
		if !timeLevel.MatchString(level) || len(level) > maxName {
			return nil, nil, fmt.Errorf("the folder layout %q gives the name %q: begin each level with a letter or digit, and go on with those or _ . = + -", layout, level)
		}
		if name, _, ok := strings.Cut(level, "="); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return pattern, names, nil
}

// maxName is the longest name that common file systems take.
const maxName = 255

// ByField names a folder "name=value". All in the value but letters, digits, "-", "_" and dots before
// its end is percent-encoded, so a value never adds a level, leaves one or hides a file.
func ByField[T any](name string, get func(T) (string, error)) Folder[T] {
	folder := rolling.Folder[T]{Names: []string{name}, Append: func(dst []byte, record T) ([]byte, error) {
		value, err := get(record)
		if err != nil {
			return dst, err
		}
		path := appendEscaped(append(append(dst, name...), '='), cmp.Or(value, rolling.NoValue))
		if length := len(path) - len(dst); length > maxName {
			return dst, fmt.Errorf("the folder for %s would have a name of %d bytes, and the most is %d: shorten the value", name, length, maxName)
		}
		return path, nil
	}}
	if !fieldName.MatchString(name) {
		folder.Err = fmt.Errorf("%q cannot name a folder: begin with a letter or digit, and go on with those or _ . -", name)
	} else if get == nil {
		folder.Err = fmt.Errorf("the folder %s needs a function that gives its value", name)
	}
	return opaque.Wrap[Folder[T]](folder)
}

func appendEscaped(dst []byte, value string) []byte {
	const hex = "0123456789ABCDEF"
	for value != "" {
		r, size := utf8.DecodeRuneInString(value)
		// Windows drops a dot at the end of a name.
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' || r == '.' && len(value) > 1 {
			dst = append(dst, value[:size]...)
		} else {
			for _, b := range []byte(value[:size]) {
				dst = append(dst, '%', hex[b>>4], hex[b&15])
			}
		}
		value = value[size:]
	}
	return dst
}
