package plan

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/rows"
)

// maxText bounds the texts that an expression makes.
const maxText = 64 << 20

func givesTexts(rows.Type) rows.Type { return rows.ArrayOf(rows.TypeOf(rows.Text)) }

var textFunctions = []function{
	{"string(value)", givesText, stringOf},
	{"type(anything)", givesText, func(a Args) (rows.Value, error) { return rows.OfText(typeNames[a[0].Kind()]), nil }},
	{"upper(text)", givesText, onText(func(text string, _ Args) string { return strings.ToUpper(text) })},
	{"lower(text)", givesText, onText(func(text string, _ Args) string { return strings.ToLower(text) })},
	{"trim(text, text?)", givesText, onText(trim)},
	{"trimPrefix(text, text?)", givesText, onText(func(text string, a Args) string { return strings.TrimPrefix(text, a.text(1, " ")) })},
	{"trimSuffix(text, text?)", givesText, onText(func(text string, a Args) string { return strings.TrimSuffix(text, a.text(1, " ")) })},
	{"hasPrefix(text, text)", givesBool, onTexts(strings.HasPrefix, rows.OfBool)},
	{"hasSuffix(text, text)", givesBool, onTexts(strings.HasSuffix, rows.OfBool)},
	{"indexOf(text, text)", givesInt, onTexts(strings.Index, rows.OfInt)},
	{"lastIndexOf(text, text)", givesInt, onTexts(strings.LastIndex, rows.OfInt)},
	{"split(text, text, integer?)", givesTexts, splitting(strings.SplitN)},
	{"splitAfter(text, text, integer?)", givesTexts, splitting(strings.SplitAfterN)},
	{"replace(text, text, text, integer?)", givesText, replace},
	{"repeat(text, integer)", givesText, repeat},
	{"join(list, text?)", givesText, join},
	{"toBase64(data)", givesText, onText(func(data string, _ Args) string { return base64.StdEncoding.EncodeToString([]byte(data)) })},
	{"fromBase64(text)", givesJSON, fromBase64},
	{"toJSON(anything)", givesText, toJSON},
	{"fromJSON(text)", givesJSON, func(a Args) (rows.Value, error) { return rows.Parse(a[0].Text()) }},
	{"regexExtract(text, regex, integer?)", givesText, withRegex(extract)},
	{"regexExtractAll(text, regex, integer?)", givesTexts, withRegex(extractAll)},
	{"regexGroups(text, regex)", gives(rows.Object), withRegex(groups)},
	{"regexSplit(text, regex)", givesTexts, withRegex(func(text string, re *regexp.Regexp, _ Args) (rows.Value, error) {
		return rows.OfTexts(re.Split(text, -1)), nil
	})},
	{"regexReplace(text, regex, text)", givesText, withRegex(func(text string, re *regexp.Regexp, a Args) (rows.Value, error) {
		return rows.OfText(re.ReplaceAllString(text, numberedGroup.ReplaceAllStringFunc(a[2].Text(), inBraces))), nil
	})},
}

// In Go, $1_x would name a group called 1_x, and so give nothing.
var numberedGroup = regexp.MustCompile(`\$(\$|\d+)`)

func inBraces(group string) string {
	if group == "$$" {
		return group
	}
	return "${" + group[1:] + "}"
}

// typeNames are those of expr, which calls every number with a fraction a float.
var typeNames = [...]string{
	rows.Null: "nil", rows.Bool: "bool", rows.Int: "int", rows.Decimal: "float", rows.Float: "float", rows.Text: "string", rows.Bytes: "bytes",
	rows.Date: "date", rows.Time: "time.Time", rows.Duration: "time.Duration", rows.List: "array", rows.Object: "map",
}

var toText = rows.TypeOf(rows.Text).Converter(nil)

func stringOf(a Args) (rows.Value, error) { return toText(a[0]) }

func onText(apply func(text string, a Args) string) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) { return rows.OfText(apply(a[0].Text(), a)), nil }
}

func onTexts[T any](apply func(a, b string) T, valueOf func(T) rows.Value) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) { return valueOf(apply(a[0].Text(), a[1].Text())), nil }
}

func trim(text string, a Args) string {
	if a[1].IsNull() {
		return strings.TrimSpace(text)
	}
	return strings.Trim(text, a[1].Text())
}

func splitting(split func(text, separator string, n int) []string) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) {
		return rows.OfTexts(split(a[0].Text(), a[1].Text(), a.integer(2, -1))), nil
	}
}

func replace(a Args) (rows.Value, error) {
	text, old, with := a[0].Text(), a[1].Text(), a[2].Text()
	if len(with) > len(old) && strings.Count(text, old)*(len(with)-len(old)) > maxText {
		return a[0], errTooLarge
	}
	return rows.OfText(strings.Replace(text, old, with, a.integer(3, -1))), nil
}

func repeat(a Args) (rows.Value, error) {
	n := a.integer(1, 0)
	if n < 0 || n > maxText/max(len(a[0].Text()), 1) {
		return a[0], fmt.Errorf("repeat() cannot make %d of it; the count is negative, or the text would pass %d MiB", n, maxText>>20)
	}
	return rows.OfText(strings.Repeat(a[0].Text(), n)), nil
}

func join(a Args) (rows.Value, error) {
	texts, size := make([]string, len(a[0].Items())), 0
	for i, item := range a[0].Items() {
		if item.Kind() != rows.Text {
			return item, fmt.Errorf("join() needs a list of texts, but an item is %s", item.Describe())
		}
		texts[i], size = item.Text(), size+len(item.Text())+len(a[1].Text())
	}
	if size > maxText {
		return a[0], errTooLarge
	}
	return rows.OfText(strings.Join(texts, a[1].Text())), nil
}

// fromBase64 gives bytes only for what is not text.
func fromBase64(a Args) (rows.Value, error) {
	data, err := base64.StdEncoding.DecodeString(a[0].Text())
	if !utf8.Valid(data) {
		return rows.OfBytes(string(data)), err
	}
	return rows.OfText(string(data)), err
}

// toJSON indents and escapes as expr does. For compact JSON there is string().
func toJSON(a Args) (rows.Value, error) {
	var safe, indented bytes.Buffer
	json.HTMLEscape(&safe, a[0].AppendJSON(nil))
	err := json.Indent(&indented, safe.Bytes(), "", "  ")
	return rows.OfText(indented.String()), err
}

func withRegex(apply func(text string, re *regexp.Regexp, a Args) (rows.Value, error)) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) {
		re, err := regexps.get(a[1].Text())
		if err != nil {
			return a[0], err
		}
		return apply(a[0].Text(), re, a)
	}
}

// groupIn is the first group by default, or the whole match if there is none.
func groupIn(re *regexp.Regexp, a Args) (int, error) {
	group := a.integer(2, min(re.NumSubexp(), 1))
	if group < 0 || group > re.NumSubexp() {
		return 0, errors.New("the regular expression has no group " + strconv.Itoa(group))
	}
	return group, nil
}

// matched is null for a group that took no part.
func matched(text string, match []int, group int) rows.Value {
	if match == nil || match[2*group] < 0 {
		return rows.Nil()
	}
	return rows.OfText(strings.Clone(text[match[2*group]:match[2*group+1]]))
}

func extract(text string, re *regexp.Regexp, a Args) (rows.Value, error) {
	group, err := groupIn(re, a)
	return matched(text, re.FindStringSubmatchIndex(text), group), err
}

func extractAll(text string, re *regexp.Regexp, a Args) (rows.Value, error) {
	group, err := groupIn(re, a)
	var items []rows.Value
	for _, match := range re.FindAllStringSubmatchIndex(text, -1) {
		items = append(items, matched(text, match, group))
	}
	return rows.OfList(items), err
}

// groups has a field for each group, under its name or else its number.
func groups(text string, re *regexp.Regexp, _ Args) (rows.Value, error) {
	match := re.FindStringSubmatchIndex(text)
	if match == nil {
		return rows.Nil(), nil
	}
	fields := make([]rows.Field, re.NumSubexp())
	for i, name := range re.SubexpNames()[1:] {
		if name == "" {
			name = strconv.Itoa(i + 1)
		}
		fields[i] = rows.Field{Name: name, Value: matched(text, match, i+1)}
	}
	return rows.OfObject(fields), nil
}
