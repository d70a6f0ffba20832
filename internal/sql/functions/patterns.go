package functions

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

var patternFunctions = []plan.Function{
	declare("REGEXP(text, regex)", gives(Boolean), "Whether any part of it matches", withRegexp(func(text string, re *regexp.Regexp, _ plan.Args) rows.Value {
		return rows.OfBool(re.MatchString(text))
	})),
	declare("REGEXP_EXTRACT(text, regex, integer?)", gives(Text), "The first match, or one of its groups, or null", withRegexp(func(text string, re *regexp.Regexp, a plan.Args) rows.Value {
		match, group := re.FindStringSubmatchIndex(text), integer(a[2], 0)
		if group < 0 || 2*group >= len(match) || match[2*group] < 0 {
			return null
		}
		return rows.OfText(text[match[2*group]:match[2*group+1]])
	})),
	declare("REGEXP_COUNT(text, regex)", gives(Int), "Counts the matches", withRegexp(func(text string, re *regexp.Regexp, _ plan.Args) rows.Value {
		return rows.OfInt(len(re.FindAllStringIndex(text, -1)))
	})),
	declare("REGEXP_REPLACE(text, regex, text)", gives(Text), "With each match replaced by the third, as it stands", func(a plan.Args) (rows.Value, error) {
		re, err := plan.Regexp(a[1].Text())
		if err != nil {
			return null, err
		} else if len(a[0].Text())*len(a[2].Text()) > maxText && len(re.FindAllStringIndex(a[0].Text(), -1))*len(a[2].Text()) > maxText {
			return null, errTooLong
		}
		return rows.OfText(re.ReplaceAllLiteralString(a[0].Text(), a[2].Text())), nil
	}),
}

func withRegexp(apply func(text string, re *regexp.Regexp, a plan.Args) rows.Value) body {
	return func(a plan.Args) (rows.Value, error) {
		re, err := plan.Regexp(a[1].Text())
		if err != nil {
			return null, err
		}
		return apply(a[0].Text(), re, a), nil
	}
}

// Like takes an escape of one character, or of none.
func Like(text, pattern plan.Expr, escape string) (plan.Expr, error) {
	compile := func(pattern rows.Value) (*regexp.Regexp, error) { return likeRegexp(pattern.Text(), escape) }
	if constant, isConstant := pattern.Value(); isConstant {
		re, err := compile(constant)
		if err != nil {
			return text, err
		}
		compile = func(rows.Value) (*regexp.Regexp, error) { return re, nil }
	}
	return strict(Boolean, text, pattern, func(text, pattern rows.Value) (rows.Value, error) {
		re, err := compile(pattern)
		return rows.OfBool(err == nil && re.MatchString(text.Text())), err
	}), nil
}

func likeRegexp(pattern, escape string) (*regexp.Regexp, error) {
	var re strings.Builder
	isEscaped := false
	for _, c := range pattern {
		switch letter := string(c); {
		case isEscaped && !strings.Contains("%_"+escape, letter):
			return nil, fmt.Errorf("in the pattern, %s may come only before %%, _ and itself", escape)
		case !isEscaped && letter == escape:
			isEscaped = true
			continue
		case !isEscaped && c == '%':
			re.WriteString(".*")
		case !isEscaped && c == '_':
			re.WriteString(".")
		default:
			re.WriteString(regexp.QuoteMeta(letter))
		}
		isEscaped = false
	}
	if isEscaped {
		return nil, errors.New("the pattern ends in its escape character")
	}
	return plan.Regexp("(?s)^" + re.String() + "$")
}
