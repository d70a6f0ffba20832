package functions

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

var textFunctions = []plan.Function{
	declare("CHAR_LENGTH(text)", gives(Int), "Counts its characters. CHARACTER_LENGTH and LENGTH are the same", func(a plan.Args) (rows.Value, error) {
		return rows.OfInt(utf8.RuneCountInString(a[0].Text())), nil
	}),
	declare("UPPER(text)", gives(Text), "In capitals", onText(func(text string, _ plan.Args) string { return strings.ToUpper(text) })),
	declare("LOWER(text)", gives(Text), "In small letters", onText(func(text string, _ plan.Args) string { return strings.ToLower(text) })),
	declare("INITCAP(text)", gives(Text), "With a capital at the start of each word, and nowhere else", onText(capitalize)),
	declare("TRIM(text, text?)", gives(Text), "Without spaces at either end, or without these characters. Also TRIM(LEADING '0' FROM text)", trimming(strings.Trim)),
	declare("LTRIM(text, text?)", gives(Text), "The same at its start", trimming(strings.TrimLeft)),
	declare("RTRIM(text, text?)", gives(Text), "The same at its end", trimming(strings.TrimRight)),
	declare("CONCAT(text...)", gives(Text), "One after another, as with `\\|\\|`", func(a plan.Args) (rows.Value, error) { return joined(a[0].Items(), "") }),
	declare("CONCAT_WS(text, anything...)", gives(Text), "The others that are not null, with the first between them", func(a plan.Args) (rows.Value, error) {
		return joined(a[0].Items()[1:], a[0].Items()[0].Text())
	}),
	declare("SUBSTRING(text, integer, integer?)", gives(Text), "From a place, and for a length. The first place is 1, and the last -1. SUBSTR is the same", substring),
	declare("LEFT(text, integer)", gives(Text), "Its first characters", onLetters(func(letters []rune, n int) []rune { return letters[:n] })),
	declare("RIGHT(text, integer)", gives(Text), "Its last characters", onLetters(func(letters []rune, n int) []rune { return letters[len(letters)-n:] })),
	declare("REVERSE(text)", gives(Text), "Backwards", onLetters(func(letters []rune, _ int) []rune { slices.Reverse(letters); return letters })),
	declare("OVERLAY(text, text, integer, integer?)", gives(Text), "Written OVERLAY(text PLACING other FROM place FOR length)", onText(overlay)),
	declare("LPAD(text, integer, text)", gives(Text), "Cut to a length, or filled up to it at its start", padding(func(text, pad string) string { return pad + text })),
	declare("RPAD(text, integer, text)", gives(Text), "The same at its end", padding(func(text, pad string) string { return text + pad })),
	declare("REPEAT(text, integer)", gives(Text), "So many times", func(a plan.Args) (rows.Value, error) { return repeated(a[0].Text(), integer(a[1], 0)) }),
	declare("REPLACE(text, text, text)", gives(Text), "With the third wherever it has the second", replace),
	declare("LOCATE(text, text, integer?)", gives(Int), "The place of the first in the second, from a place on, or 0. Also POSITION(part IN text)", locate),
	declare("INSTR(text, text)", gives(Int), "The place of the second in the first, or 0", func(a plan.Args) (rows.Value, error) { return locate(plan.Args{a[1], a[0]}) }),
	declare("STARTSWITH(text, text)", gives(Boolean), "Whether the first begins with the second", onTexts(strings.HasPrefix)),
	declare("ENDSWITH(text, text)", gives(Boolean), "Whether it ends with it", onTexts(strings.HasSuffix)),
	declare("SPLIT(text, text)", gives(rows.ArrayOf(Text)), "Its parts between a separator", func(a plan.Args) (rows.Value, error) {
		return rows.OfTexts(strings.Split(a[0].Text(), a[1].Text())), nil
	}),
	declare("SPLIT_INDEX(text, text, integer)", gives(Text), "One of those parts, from 0, or null", splitIndex),
	declare("ASCII(text)", gives(Int), "The number of its first character, or 0", func(a plan.Args) (rows.Value, error) {
		first, _ := utf8.DecodeRuneInString(a[0].Text() + "\x00")
		return rows.OfInt(int(first)), nil
	}),
	declare("CHR(integer)", gives(Text), "The character with this number, up to 255", func(a plan.Args) (rows.Value, error) {
		if n, _ := a[0].AsInt(); n >= 0 {
			return rows.OfText(string(rune(n % 256))), nil
		}
		return rows.OfText(""), nil
	}),
	declare("PARSE_URL(text, text, text?)", gives(Text), "Its PROTOCOL, HOST, PATH, QUERY or REF, or with QUERY one parameter. Null if it has none", parseURL),
	declare("URL_ENCODE(text)", gives(Text), "As a value in a query", onText(func(text string, _ plan.Args) string { return url.QueryEscape(text) })),
	declare("URL_DECODE(text)", gives(Text), "The reverse, or null", func(a plan.Args) (rows.Value, error) {
		text, err := url.QueryUnescape(a[0].Text())
		return textIf(err == nil && utf8.ValidString(text), text), nil
	}),
}

const maxText = 64 << 20

var errTooLong = errors.New("the text would be longer than 64 MiB")

func textIf(exists bool, text string) rows.Value {
	if !exists {
		return null
	}
	return rows.OfText(text)
}

func onText(apply func(text string, a plan.Args) string) body {
	return func(a plan.Args) (rows.Value, error) { return rows.OfText(apply(a[0].Text(), a)), nil }
}

func onTexts(holds func(a, b string) bool) body {
	return func(a plan.Args) (rows.Value, error) { return rows.OfBool(holds(a[0].Text(), a[1].Text())), nil }
}

// onLetters gives a count that is within their number.
func onLetters(apply func(letters []rune, n int) []rune) body {
	return onText(func(text string, a plan.Args) string {
		letters := []rune(text)
		return string(apply(letters, min(max(integer(a[1], 0), 0), len(letters))))
	})
}

func trimming(trim func(text, letters string) string) body {
	return onText(func(text string, a plan.Args) string { return trim(text, textOr(a[1], " ")) })
}

func capitalize(text string, _ plan.Args) string {
	isInWord := false
	return strings.Map(func(c rune) rune {
		follows := isInWord
		isInWord = unicode.IsLetter(c) || unicode.IsDigit(c)
		if follows {
			return unicode.ToLower(c)
		}
		return unicode.ToUpper(c)
	}, text)
}

// joined leaves nulls out.
func joined(items []rows.Value, separator string) (rows.Value, error) {
	texts, size := make([]string, 0, len(items)), 0
	for _, item := range items {
		if !item.IsNull() {
			texts, size = append(texts, item.String()), size+len(item.Text())+len(separator)
		}
	}
	if size > maxText {
		return null, errTooLong
	}
	return rows.OfText(strings.Join(texts, separator)), nil
}

func substring(a plan.Args) (rows.Value, error) {
	letters := []rune(a[0].Text())
	from, length := integer(a[1], 0), integer(a[2], len(letters))
	if from < 0 {
		from += len(letters)
	} else {
		from = max(from-1, 0)
	}
	if length < 0 || from < 0 || from > len(letters) {
		return textIf(length >= 0, ""), nil
	}
	return rows.OfText(string(letters[from:min(from+length, len(letters))])), nil
}

func overlay(text string, a plan.Args) string {
	letters, from := []rune(text), integer(a[2], 0)-1
	if from < 0 || from >= len(letters) {
		return text
	}
	length := max(integer(a[3], utf8.RuneCountInString(a[1].Text())), 0)
	return string(letters[:from]) + a[1].Text() + string(letters[min(from+length, len(letters)):])
}

func repeated(text string, n int) (rows.Value, error) {
	if n > maxText/max(len(text), 1) {
		return null, errTooLong
	}
	return rows.OfText(strings.Repeat(text, max(n, 0))), nil
}

func padding(join func(text, pad string) string) body {
	return func(a plan.Args) (rows.Value, error) {
		letters, length, pad := []rune(a[0].Text()), integer(a[1], 0), []rune(a[2].Text())
		if length < 0 || len(pad) == 0 {
			return null, nil
		} else if length <= len(letters) {
			return rows.OfText(string(letters[:length])), nil
		}
		lacking := length - len(letters)
		whole, err := repeated(a[2].Text(), lacking/len(pad))
		return rows.OfText(join(a[0].Text(), whole.Text()+string(pad[:lacking%len(pad)]))), err
	}
}

func replace(a plan.Args) (rows.Value, error) {
	text, old, with := a[0].Text(), a[1].Text(), a[2].Text()
	if strings.Count(text, old)*(len(with)-len(old)) > maxText {
		return null, errTooLong
	}
	return rows.OfText(strings.ReplaceAll(text, old, with)), nil
}

func locate(a plan.Args) (rows.Value, error) {
	letters := []rune(a[1].Text())
	from := min(max(integer(a[2], 1)-1, 0), len(letters))
	before, _, found := strings.Cut(string(letters[from:]), a[0].Text())
	if !found {
		return rows.OfInt(0), nil
	}
	return rows.OfInt(from + utf8.RuneCountInString(before) + 1), nil
}

func splitIndex(a plan.Args) (rows.Value, error) {
	left := integer(a[2], 0)
	for part := range strings.SplitSeq(a[0].Text(), a[1].Text()) {
		if left == 0 {
			return textIf(a[0].Text() != "", part), nil
		}
		left--
	}
	return null, nil
}

func parseURL(a plan.Args) (rows.Value, error) {
	u, err := url.Parse(a[0].Text())
	if err != nil || u.Scheme == "" {
		return null, nil // Flink gives null for what is no URL.
	}
	if !a[2].IsNull() {
		for pair := range strings.SplitSeq(u.RawQuery, "&") {
			if value, found := strings.CutPrefix(pair, a[2].Text()+"="); found {
				return textIf(a[1].Text() == "QUERY", value), nil
			}
		}
		return null, nil
	}
	part, isKnown := map[string]string{"PROTOCOL": u.Scheme, "HOST": u.Hostname(), "PATH": u.EscapedPath(), "QUERY": u.RawQuery, "REF": u.EscapedFragment()}[a[1].Text()]
	if !isKnown {
		return null, errors.New("the part of a URL is 'PROTOCOL', 'HOST', 'PATH', 'QUERY' or 'REF'")
	}
	return textIf(part != "" || a[1].Text() == "PATH", part), nil
}
