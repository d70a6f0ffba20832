package file

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// A notation says how a file writes its numbers.
type notation struct {
	// decimal is 0 if it was not set.
	decimal rune
	// semicolons separate the cells, as they do where the decimal mark is a comma.
	semicolons bool
}

// spacedGroup is three digits behind a no-break space, with which some locales separate thousands.
var spacedGroup = regexp.MustCompile(`[\x{A0}\x{202F}](\d{3})\b`)

// accountingMinus is a negative number as ledgers write it: (12.50), or 12.50-.
var accountingMinus = regexp.MustCompile(`^\s*(?:\(([\d.,]+)\)|([\d.,]+)-)\s*$`)

// plain rewrites a number with a decimal point and no separator of thousands. It leaves what is no number for the caller to refuse.
func (n notation) plain(cell string) (string, error) {
	if strings.ContainsFunc(cell, func(c rune) bool { return c >= utf8.RuneSelf }) {
		cell = spacedGroup.ReplaceAllString(strings.Replace(width.Fold.String(cell), "\u2212", "-", 1), "$1")
	}
	if strings.ContainsAny(cell, "(-") {
		cell = accountingMinus.ReplaceAllString(cell, "-$1$2")
	}
	commas := n.decimal == ',' || n.decimal == 0 && n.semicolons
	if !strings.Contains(cell, ",") && (!commas || !strings.Contains(cell, ".")) {
		return cell, nil
	}
	byPoint, hasPoint := readWith(cell, ".", ",")
	byComma, hasComma := readWith(cell, ",", ".")
	switch {
	case hasPoint && hasComma && n.decimal == 0:
		return "", fmt.Errorf(`it could be %.40s or %.40s; set the decimal mark to a point or a comma, with decimal_mark in a job file`, byPoint, byComma)
	case hasPoint && n.decimal != ',':
		return byPoint, nil
	case hasComma && commas:
		return byComma, nil
	case hasComma:
		return "", errors.New(`it must be a number such as 1234.5; if the file has decimal commas, set the decimal mark to a comma, with decimal_mark in a job file`)
	case n.decimal == ',':
		return "", errors.New(`it must be a number such as 1234,5, since the decimal mark is a comma`)
	}
	return cell, nil
}

// readWith says whether the marks in a number stand where they may.
func readWith(cell, decimal, thousands string) (string, bool) {
	whole, fraction, hasFraction := strings.Cut(strings.TrimSpace(cell), decimal)
	lead, groups, grouped := strings.Cut(whole, thousands)
	digits := strings.TrimLeft(lead, "+-")
	if !allDigits(digits) || strings.ContainsAny(fraction, ".,") || grouped && (digits == "" || len(digits) > 3 || digits[0] == '0') {
		return "", false
	}
	if grouped {
		for group := range strings.SplitSeq(groups, thousands) {
			if len(group) != 3 || !allDigits(group) {
				return "", false
			}
			lead += group
		}
	}
	if hasFraction {
		return lead + "." + fraction, true
	}
	return lead, true
}

func allDigits(text string) bool { return strings.TrimLeft(text, "0123456789") == "" }
