package times

import (
	"fmt"
	"slices"
	"strings"
)

// checkMistakes refuses the letters that Java would take, but that mean something other than their writer thinks.
func checkMistakes(fields []field) error {
	right := slices.Clone(fields)
	var named []*field
	for i := range right {
		if right[i].letter != 0 {
			named = append(named, &right[i])
		}
	}
	has := func(letter byte) bool {
		return slices.ContainsFunc(named, func(f *field) bool { return f.letter == letter })
	}
	isAt := func(i int, letters string) bool {
		return 0 <= i && i < len(named) && strings.IndexByte(letters, named[i].letter) >= 0
	}
	var reasons []string
	for i, f := range named {
		correct := func(letter byte, meaning string) {
			reasons = append(reasons, f.source+" is "+meaning)
			f.letter, f.source = letter, strings.Repeat(string(letter), f.width)
		}
		switch {
		case f.letter == 'Y':
			correct('y', "the year of the week")
		case f.letter == 'D' && (f.width == 2 || has('M')):
			correct('d', "the day of the year")
		case f.letter == 'm' && !isAt(i-1, "Hh") && !isAt(i+1, "s") && (isAt(i-1, "yd") || isAt(i+1, "yYdD")):
			correct('M', "the minute")
		case f.letter == 'M' && f.width <= 2 && isAt(i-1, "Hh") && !isAt(i+1, "dD"):
			correct('m', "the month")
		case f.letter == 'S' && f.width == 2 && isAt(i-1, "m"):
			correct('s', "a fraction of a second")
		case f.letter == 's' && f.width > 2:
			correct('S', "the second")
		case f.letter == 'h' && !has('a'):
			correct('H', "the hour from 1 to 12, and no a gives AM or PM")
		}
	}
	if reasons == nil {
		return nil
	}
	var pattern strings.Builder
	for _, f := range right {
		pattern.WriteString(f.source)
	}
	return fmt.Errorf("looks like a mistake, since %s: write %s", strings.Join(reasons, " and "), pattern.String())
}
