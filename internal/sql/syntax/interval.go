package syntax

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The units of an interval, from the largest down, each in months or in nanoseconds.
var (
	monthUnits = []string{"YEAR", "MONTH"}
	timeUnits  = []string{"DAY", "HOUR", "MINUTE", "SECOND"}
	unitSizes  = map[string]int64{
		"YEAR": 12, "QUARTER": 3, "MONTH": 1, "WEEK": int64(7 * 24 * time.Hour), "DAY": int64(24 * time.Hour),
		"HOUR": int64(time.Hour), "MINUTE": int64(time.Minute), "SECOND": int64(time.Second), "MILLISECOND": int64(time.Millisecond),
	}
	intervalForm = regexp.MustCompile(`^[+-]?\d{1,18}([-: ]\d{1,2}){0,3}(\.\d{1,9})?$`)
)

const maxMonths = 12 * 10_000

// interval reads the rest of INTERVAL '10' SECOND, or of INTERVAL '1 02:30' DAY TO MINUTE.
func (p *parser) interval(from int) *Expr {
	misspelt := func() { fail(from, "write an interval as INTERVAL '10' SECOND, or as INTERVAL '1:30' HOUR TO MINUTE") }
	isNegative, amount := p.take("-"), strings.TrimSpace(p.advance().text)
	units := []string{p.unit()}
	if p.take("TO") {
		units = unitsBetween(units[0], p.unit())
	}
	parts := strings.FieldsFunc(amount, func(c rune) bool { return strings.ContainsRune("+-: ", c) })
	if !intervalForm.MatchString(amount) || len(parts) != len(units) || unitSizes[units[0]] == 0 {
		misspelt()
	}
	total := new(big.Rat)
	for i, part := range parts {
		whole, fraction, _ := strings.Cut(part, ".")
		n, _ := new(big.Rat).SetString(whole + "." + fraction + "0")
		total.Add(total, n.Mul(n, big.NewRat(unitSizes[units[i]], 1)))
	}
	if !total.IsInt() {
		misspelt()
	}
	size, isMonths := total.Num().Int64(), unitSizes[units[0]] <= unitSizes["YEAR"]
	if !total.Num().IsInt64() || isMonths && size > maxMonths {
		fail(from, "the interval is too long")
	}
	if isNegative != strings.HasPrefix(amount, "-") {
		size = -size
	}
	if isMonths {
		return p.made(from, Expr{Kind: Interval, Months: int(size)})
	}
	return p.made(from, Expr{Kind: Interval, Duration: time.Duration(size)})
}

// unit passes over a precision, which only bounds the digits.
func (p *parser) unit() string {
	unit := strings.TrimSuffix(p.advance().key, "S")
	if p.sees("(") {
		inBrackets(p, p.count)
	}
	return unit
}

func unitsBetween(first, last string) []string {
	for _, units := range [][]string{monthUnits, timeUnits} {
		if from, to := slices.Index(units, first), slices.Index(units, last); 0 <= from && from < to {
			return units[from : to+1]
		}
	}
	return nil
}
