package syntax

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	end tokenKind = iota
	word
	quotedName
	number
	text
	sign
)

type token struct {
	Span
	kind tokenKind
	// text is without quotes. Key is what the grammar compares: a sign, or a word in capitals.
	text, key string
}

var (
	wordForm   = regexp.MustCompile(`^[\pL_$][\pL\pM\pN_$]*`)
	numberForm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)
	signForm   = regexp.MustCompile(`^(<>|!=|<=|>=|=>|==|::|&&|\|\||->>?|[-+*/%=<>(),.;\[\]])`)
)

// fail ends the parsing. [Parse] turns the panic into its error.
func fail(at int, format string, args ...any) { panic(&Error{at, fmt.Sprintf(format, args...)}) }

func tokenize(source string) (tokens []token) {
	for at := skipSpace(source, 0); at < len(source); at = skipSpace(source, tokens[len(tokens)-1].To) {
		tokens = append(tokens, tokenAt(source, at))
	}
	last := len(strings.TrimRightFunc(source, unicode.IsSpace))
	return append(tokens, token{Span: Span{last, last}})
}

func skipSpace(source string, at int) int {
	for {
		rest := strings.TrimLeftFunc(source[at:], func(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' })
		at = len(source) - len(rest)
		isClosed := true
		switch {
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			_, rest, isClosed = strings.Cut(rest[2:], "*/")
		default:
			return at
		}
		if !isClosed {
			fail(at, "this comment has no end; close it with */")
		}
		at = len(source) - len(rest)
	}
}

func tokenAt(source string, at int) token {
	rest := source[at:]
	found := func(kind tokenKind, text, key string) token { return token{Span{at, at + len(text)}, kind, text, key} }
	if rest[0] == '\'' {
		return quoted(source, at, text)
	} else if rest[0] == '`' {
		return quoted(source, at, quotedName)
	} else if match := wordForm.FindString(rest); match != "" {
		return found(word, match, strings.ToUpper(match))
	} else if match := numberForm.FindString(rest); match != "" {
		if more := wordForm.FindString(rest[len(match):]); more != "" {
			fail(at, "%.40s is no number; put a name that begins with a digit in backticks, and write a length of time as INTERVAL '10' SECOND", match+more)
		}
		return found(number, match, "")
	} else if match := signForm.FindString(rest); match != "" {
		if advice := foreignSigns[match]; advice != "" {
			fail(at, "there is no %s here; %s", match, advice)
		}
		return found(sign, match, match)
	}
	c, _ := utf8.DecodeRuneInString(rest)
	switch {
	case c == '"':
		fail(at, "double quotes mean nothing here; put text in 'single quotes', and a name in `backticks`")
	case strings.ContainsRune("“”‘’（），；＝＊＜＞", c):
		fail(at, "%q comes from a word processor or an input method; type plain quotes, brackets and signs", c)
	}
	panic(&Error{at, fmt.Sprintf("%q has no meaning here", c)})
}

var foreignSigns = map[string]string{
	"==": "write =", "&&": "write AND", "::": "write CAST(x AS type)",
	"->": "write a.b for a nested field, or JSON_VALUE(a, '$.b') for text", "->>": "write a.b for a nested field, or JSON_VALUE(a, '$.b') for text",
}

// quoted takes a doubled quote for one.
func quoted(source string, at int, kind tokenKind) token {
	quote := source[at : at+1]
	for to := at + 1; ; to++ {
		n := strings.Index(source[to:], quote)
		if n < 0 {
			fail(at, "this %s is never closed; inside quotes, write it twice", quote)
		}
		to += n + 1
		if strings.HasPrefix(source[to:], quote) {
			continue
		}
		if kind == quotedName && to == at+2 {
			fail(at, "a name cannot be empty")
		}
		return token{Span{at, to}, kind, strings.ReplaceAll(source[at+1:to-1], quote+quote, quote), ""}
	}
}
