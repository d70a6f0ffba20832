// Package scalar has what the converters between rows and other forms share: the rules for single values, and
// errors that say where a value stands. The functions that take a value do not take null.
package scalar

import (
	"errors"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
)

var (
	toBool    = rows.TypeOf(rows.Bool).Converter(nil)
	toDecimal = rows.TypeOf(rows.Decimal).Converter(nil)
	toFloat   = rows.TypeOf(rows.Float).Converter(nil)
	toText    = rows.TypeOf(rows.Text).Converter(nil)
	toBytes   = rows.TypeOf(rows.Bytes).Converter(nil)
	toDate    = rows.TypeOf(rows.Date).Converter(nil)
	toTime    = rows.TypeOf(rows.Time).Converter(nil)
)

// OfUint gives a decimal for a number that is too large for an Int.
func OfUint(n uint64) rows.Value {
	if n <= math.MaxInt64 {
		return rows.OfInt(int64(n))
	}
	v, _ := rows.ParseNumber(strconv.FormatUint(n, 10))
	return v
}

// OfFloat gives the text NaN, Infinity or -Infinity for a number that is not finite. One of 32 bits keeps its shortest digits.
func OfFloat(f float64, bits int) rows.Value {
	switch {
	case math.IsNaN(f):
		return rows.OfText("NaN")
	case math.IsInf(f, 1):
		return rows.OfText("Infinity")
	case math.IsInf(f, -1):
		return rows.OfText("-Infinity")
	case bits == 32:
		f = shortest(float32(f))
	}
	return rows.OfFloat(f)
}

func shortest(f float32) float64 {
	var room [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], float64(f), 'e', -1, 32)), 64)
	return wide
}

// Float undoes [OfFloat]. With 32 bits it refuses a number that would lose digits.
func Float(v rows.Value, bits int) (float64, error) {
	if text := v.Text(); v.Kind() == rows.Text && (text == "NaN" || text == "Infinity" || text == "-Infinity") {
		return strconv.ParseFloat(text, 64)
	}
	converted, err := toFloat(v)
	f, _ := converted.AsFloat()
	if err != nil || bits == 64 || float64(float32(f)) == f {
		return f, err
	}
	// Rounding the digits once can differ from rounding them to 64 bits first.
	narrow, err := strconv.ParseFloat(strconv.FormatFloat(f, 'e', -1, 64), 32)
	if err != nil || shortest(float32(narrow)) != f {
		return 0, Misfit(v, "a number that a float of 32 bits can hold; round it to 6 digits, or make the field a double")
	}
	return narrow, nil
}

// Int takes a whole number within bounds.
func Int(v rows.Value, least, most int64) (int64, error) {
	number, err := toDecimal(v)
	n, ok := number.AsInt()
	if v.Kind() == rows.Float {
		n, ok = v.AsInt() // A large float may stand for any of several integers.
	}
	if err != nil || !ok || n < least || n > most {
		return 0, Misfit(v, "a whole number from "+strconv.FormatInt(least, 10)+" to "+strconv.FormatInt(most, 10))
	}
	return n, nil
}

// Uint undoes [OfUint].
func Uint(v rows.Value) (uint64, error) {
	if n, err := Int(v, 0, math.MaxInt64); err == nil {
		return uint64(n), nil
	}
	number, err := toDecimal(v)
	if err == nil {
		number, err = number.Round(0, rows.Exactly)
	}
	n, rangeErr := strconv.ParseUint(number.String(), 10, 64)
	if err != nil || rangeErr != nil || v.Kind() == rows.Float {
		return 0, Misfit(v, "a whole number from 0 to 18446744073709551615")
	}
	return n, nil
}

// Decimal takes any number, or its text.
func Decimal(v rows.Value) (rows.Value, error) { return toDecimal(v) }

// Bool converts as a boolean column does.
func Bool(v rows.Value) (bool, error) {
	converted, err := toBool(v)
	return converted.Bool(), err
}

// Bytes takes bytes, or Base64 text.
func Bytes(v rows.Value) (string, error) {
	converted, err := toBytes(v)
	return converted.Text(), err
}

var errNotText = errors.New("its text is not UTF-8; make the field bytes in the schema")

// OfText takes UTF-8.
func OfText(text string) (rows.Value, error) {
	if !utf8.ValidString(text) {
		return rows.Value{}, errNotText
	}
	return rows.OfText(text), nil
}

// Text converts as a string column does, and gives UTF-8.
func Text(v rows.Value) (string, error) {
	converted, err := toText(v)
	if err == nil {
		_, err = OfText(converted.Text())
	}
	return converted.Text(), err
}

// Time converts as a timestamp column does in a job with no zone.
func Time(v rows.Value) (time.Time, error) {
	converted, err := toTime(v)
	return converted.Time(), err
}

// Date gives the start of the day in UTC. It refuses a time of day, which would be lost.
func Date(v rows.Value) (time.Time, error) {
	if v.Kind() == rows.Time && v.Time().Equal(rows.OfDate(v.Time()).Time()) {
		v = rows.OfDate(v.Time())
	}
	_, _, _, isDate := times.ParseDate(v.String())
	if !isDate && v.Kind() != rows.Int {
		return time.Time{}, Misfit(v, "a date such as 2026-01-02, with no time of day")
	}
	converted, err := toDate(v)
	return converted.Time(), err
}
