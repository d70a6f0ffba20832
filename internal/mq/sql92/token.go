package sql92

import (
	"regexp"
	"slices"
	"strings"
)

// The kind of a keyword or an operator is its own text, in upper case.
const (
	endToken     = "the end"
	nameToken    = "a name"
	stringToken  = "a quoted string"
	integerToken = "an integer"
	floatToken   = "a decimal number"
)

type token struct {
	kind  string
	text  string
	start int
}

var (
	keywords = []string{"NOT", "AND", "OR", "BETWEEN", "IN", "TRUE", "FALSE", "NULL", "IS", "CONTAINS", "STARTSWITH", "ENDSWITH"}

	// A line comment counts only when a line break ends it.
	blank = regexp.MustCompile(`^(?s:[ \t\n\r\f]|--[^\n\r]*[\n\r]|/\*.*?\*/)*`)

	patterns = []struct {
		kind    string
		pattern *regexp.Regexp
	}{
		{nameToken, regexp.MustCompile(`^[a-zA-Z_$][a-zA-Z0-9_$]*`)},
		{stringToken, regexp.MustCompile(`^'(?:''|[^'])*'`)},
		{floatToken, regexp.MustCompile(`^(?:(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)`)},
		{integerToken, regexp.MustCompile(`^(?:0|[1-9]\d*[lL]?)`)},
		{"", regexp.MustCompile(`^(?:<>|<=|>=|[=<>(),+-])`)},
	}
)

// scan returns the first token at or after start. If none can be read, it returns only the position.
func scan(text string, start int) (token, bool) {
	start += len(blank.FindString(text[start:]))
	if start == len(text) {
		return token{kind: endToken, start: start}, true
	}
	for _, p := range patterns {
		found := p.pattern.FindString(text[start:])
		if found == "" {
			continue
		}
		kind := p.kind
		if upper := strings.ToUpper(found); kind == "" || slices.Contains(keywords, upper) {
			kind = upper
		}
		return token{kind: kind, text: found, start: start}, true
	}
	return token{start: start}, false
}
