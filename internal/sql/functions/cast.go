package functions

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

// A Target is what CAST converts to.
type Target struct {
	rows.Type
	// Length, if above zero, cuts text, which Pads fills up to it too. Step is what a timestamp is cut to.
	Length int
	Pads   bool
	Step   time.Duration
	// Limit, if above zero, is the highest value of an integer of under 64 bits.
	Limit int64
}

// castable says from which kinds each can be made, besides its own.
var castable = map[rows.Kind]plan.Kinds{
	rows.Null: plan.Anything, rows.Text: plan.Anything, rows.Bytes: plan.KindsOf(rows.Text),
	rows.Bool: plan.KindsOf(rows.Text, rows.Int), rows.Int: toNumbers, rows.Decimal: toNumbers, rows.Float: toNumbers,
	rows.Date: plan.Times | plan.KindsOf(rows.Text), rows.Time: plan.Times | plan.KindsOf(rows.Text),
}

var toNumbers = plan.Numbers | plan.KindsOf(rows.Text, rows.Bool)

// Cast converts. If it only tries, a value that does not convert gives null.
func Cast(a plan.Expr, to Target, onlyTries bool, zone *time.Location) (plan.Expr, error) {
	if !(castable[to.Kind] | plan.KindsOf(to.Kind)).Admits(a.Type) {
		advice := ""
		if isTime(to.Type) && isNumber(a.Type) {
			advice = "; use TO_TIMESTAMP_LTZ(n, 3) for milliseconds, or declare the column as a timestamp"
		} else if isTime(a.Type) && isNumber(to.Type) {
			advice = "; use UNIX_TIMESTAMP"
		}
		return a, fmt.Errorf("cannot convert %s to %s%s", a.Type, to.Type, advice)
	}
	convert := to.converter(cmp.Or(zone, time.UTC))
	return Unary(to.Type, a, func(v rows.Value) (rows.Value, error) {
		if v.IsNull() {
			return null, nil
		}
		converted, err := convert(v)
		if err != nil && onlyTries {
			return null, nil
		}
		return converted, err
	}), nil
}

func (to Target) converter(zone *time.Location) rows.Converter {
	declared := to.Converter(zone)
	switch to.Kind {
	case rows.Text:
		return func(v rows.Value) (rows.Value, error) {
			if v.Kind() == rows.Bytes {
				return declared(v)
			}
			return rows.OfText(to.sized(Show(v, zone))), nil
		}
	case rows.Bytes:
		return func(v rows.Value) (rows.Value, error) { return rows.OfBytes(v.Text()), nil }
	case rows.Bool:
		return toBoolean
	case rows.Int, rows.Decimal, rows.Float:
		return to.number
	case rows.Time:
		return func(v rows.Value) (rows.Value, error) {
			v, err := declared(v)
			return rows.OfTime(v.Time().Truncate(to.Step)), err
		}
	}
	return declared
}

func (to Target) sized(text string) string {
	if to.Length == 0 {
		return text
	}
	letters := []rune(text)
	if to.Pads {
		return string(letters[:min(len(letters), to.Length)]) + strings.Repeat(" ", max(to.Length-len(letters), 0))
	}
	return string(letters[:min(len(letters), to.Length)])
}

var truths = map[string]bool{"true": true, "t": true, "yes": true, "y": true, "1": true, "false": false, "f": false, "no": false, "n": false, "0": false}

func toBoolean(v rows.Value) (rows.Value, error) {
	if v.IsNumber() {
		return rows.OfBool(v.Sign() != 0), nil
	}
	truth, isKnown := truths[strings.ToLower(strings.TrimSpace(v.String()))]
	if !isKnown {
		return v, fmt.Errorf("%s is neither true nor false; TRY_CAST gives null for it", v.Describe())
	}
	return rows.OfBool(truth), nil
}

func (to Target) number(v rows.Value) (rows.Value, error) {
	n := v
	if v.Kind() == rows.Bool {
		n = rows.OfInt(0)
		if v.Bool() {
			n = rows.OfInt(1)
		}
	} else if parsed, ok := rows.ParseNumber(v.Text()); ok {
		n = parsed
	}
	switch {
	case !n.IsNumber():
		return v, fmt.Errorf("%s is not a number; TRY_CAST gives null for it", v.Describe())
	case to.Kind == rows.Decimal:
		return fitted(n.AsDecimal(), &to.Type)
	case to.Kind == rows.Float:
		f, ok := n.AsFloat()
		if !ok {
			f = math.Inf(1)
		}
		return rows.Finite(f)
	}
	cut, _ := n.Round(0, rows.TowardZero)
	whole, fits := cut.AsInt()
	if limit := cmp.Or(to.Limit, math.MaxInt64); !fits || whole > limit || whole < -limit-1 {
		return v, fmt.Errorf("%s is outside the range from %d to %d", v.Describe(), -limit-1, limit)
	}
	return rows.OfInt(whole), nil
}

// Show writes a value as CAST does. An array, a map or a row is JSON.
func Show(v rows.Value, zone *time.Location) string {
	switch v.Kind() {
	case rows.Bool:
		return strings.ToUpper(v.String())
	case rows.Float:
		f, _ := v.AsFloat()
		return showDouble(f)
	case rows.Time:
		text := v.Time().In(zone).Format("2006-01-02 15:04:05.000000000")
		return strings.TrimSuffix(strings.TrimSuffix(text, "000"), "000")
	}
	return v.String()
}

// showDouble writes what Java would.
func showDouble(f float64) string {
	digits, exponent := strconv.FormatFloat(f, 'f', -1, 64), ""
	if size := math.Abs(f); f != 0 && (size < 1e-3 || size >= 1e7) {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
		power, _ := strconv.Atoi(exponent)
		exponent = "E" + strconv.Itoa(power)
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}
