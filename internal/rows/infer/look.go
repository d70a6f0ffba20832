package infer

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
)

// A look is a set of the forms that values have. Null has none.
type look uint32

const (
	boolean look = 1 << iota
	integer
	// decimal is any other exact number, which includes an integer of more than 64 bits.
	decimal
	float
	integerText
	longIntegerText
	fractionText
	dateText
	timeText
	zonelessText
	plainText
	binary
	date
	instant
	list
	object
	unknown
	// cell is added to the look of a number or a boolean that was read from one.
	cell

	numbers     = integer | decimal | float
	numberTexts = integerText | longIntegerText | fractionText
	texts       = numberTexts | dateText | timeText | zonelessText | plainText
)

// numberText takes only the text that a number would give back, so that 007, +86 and 12E3 stay text.
var numberText = regexp.MustCompile(`^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d+([eE][+-]?\d\d?)?)$`)

var kindLooks = map[rows.Kind]look{
	rows.Bool: boolean, rows.Int: integer, rows.Decimal: decimal, rows.Float: float, rows.Bytes: binary, rows.Date: date,
	rows.Time: instant, rows.Duration: unknown, rows.List: list, rows.Object: object,
}

func lookOf(v rows.Value, cells bool) look {
	if v.Kind() != rows.Text {
		return kindLooks[v.Kind()]
	}
	text := v.Text()
	number, isNumber := rows.ParseNumber(text)
	switch {
	case cells && text == "":
		return 0
	case cells && (strings.ToLower(text) == "true" || strings.ToLower(text) == "false"):
		return boolean | cell
	case !isNumber:
		return lookOfWords(text)
	case !numberText.MatchString(text):
		return plainText
	case cells:
		return kindLooks[number.Kind()] | cell
	case number.Kind() == rows.Int:
		return integerText
	case strings.Contains(text, "."):
		return fractionText
	}
	return longIntegerText
}

func lookOfWords(text string) look {
	if _, _, _, isDate := times.ParseDate(text); isDate {
		return dateText
	}
	_, err := times.Parse(text, nil)
	if err == nil {
		return timeText
	}
	if _, inZone := times.Parse(text, time.UTC); errors.Is(err, times.ErrNoZone) && inZone == nil {
		return zonelessText
	}
	return plainText
}

// A plain timestamp counts in ms.
var units = [...]struct {
	name      string
	perSecond float64
}{{"s", 1}, {"", 1e3}, {"us", 1e6}, {"ns", 1e9}}

// These are the starts of the years 2001 and 2101, in seconds.
const recentFrom, recentTo = 978307200, 4133980800

func unlikelyUnits(v rows.Value) (bits uint8) {
	if v.Kind() == rows.Text {
		v, _ = rows.ParseNumber(v.Text())
	}
	n, _ := v.AsFloat()
	for i, unit := range units {
		if seconds := n / unit.perSecond; seconds < recentFrom || seconds >= recentTo {
			bits |= 1 << i
		}
	}
	return bits
}

var (
	wordStart = regexp.MustCompile(`([a-z\d])([A-Z])`)
	timeName  = regexp.MustCompile(`(^|[^a-z])(ts|date|epoch|gmt|created|updated|modified)($|[^a-z])|time(stamp)?($|[^a-z])|[^a-z]at($|_(s|ms|us|ns)$)|时间|日期`)
)

func suggestsTime(name string) bool {
	return timeName.MatchString(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")))
}
