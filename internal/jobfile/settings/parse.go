package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 128 << 10
	maxNesting  = 32
	maxKeyBytes = 1024
)

// parse returns the one YAML document in a file, or nil after a fault.
func parse(f *Faults, ifTwice func(key string) string) ast.Node {
	text, err := readText(f.path)
	if err != nil {
		f.add(top, "%v", err)
		return nil
	}
	f.text = text
	tokens := lexer.Tokenize(text)
	if deep := firstTooDeep(tokens); deep != nil {
		f.add(positionOf(deep), "the file nests more than %d levels deep", maxNesting)
		return nil
	}
	if long := firstTooLong(tokens); long != nil {
		f.add(positionOf(long), "this key and those that it is under have more than %d bytes", maxKeyBytes)
		return nil
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		if at := syntax.GetToken(); strings.Contains(syntax.GetMessage(), "already defined") && ifTwice(at.Value) != "" {
			f.add(positionOf(at), "%s is there twice; %s", at.Value, ifTwice(at.Value))
			return nil
		}
		f.add(positionOf(syntax.GetToken()), "not valid YAML: %s%s", syntax.GetMessage(), lookalikeHint(text))
		return nil
	} else if err != nil {
		f.add(top, "not valid YAML: %v", err)
		return nil
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil || d.Body.Type() == ast.DirectiveType })
	switch len(documents) {
	case 0:
		f.add(top, "the file is empty; a job needs a name, a source and a sink")
	case 1:
		return documents[0].Body
	default:
		f.add(positionOf(documents[1].Start), "a second document begins here; keep one job in each file")
	}
	return nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the job file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the job file: %w", err)
	case len(data) > maxFileSize:
		return "", fmt.Errorf("a job file may have at most %d KiB", maxFileSize>>10)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("the file is not UTF-8 text; save it as UTF-8")
	}
	// The lexer miscounts lines after a comment that ends in CRLF.
	return strings.ReplaceAll(string(data), "\r\n", "\n"), nil
}

// firstTooDeep guards the parser, whose memory grows with the square of the depth. Nesting by
// indentation is already bounded by the file's size.
func firstTooDeep(tokens token.Tokens) *token.Token {
	brackets, onLine, line := 0, 0, 0
	for _, t := range tokens {
		if t.Position.Line != line {
			line, onLine = t.Position.Line, 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			onLine++
		}
		if brackets+onLine > maxNesting {
			return t
		}
	}
	return nil
}

// firstTooLong guards the parser, which gives each value a copy of the keys that it is under.
func firstTooLong(tokens token.Tokens) *token.Token {
	type openKey struct{ brackets, column, bytes int }
	open, brackets := []openKey{{column: -1}}, 0
	for _, t := range tokens {
		switch {
		case t.Type == token.SequenceStartType, t.Type == token.MappingStartType:
			brackets++
		case t.Type == token.SequenceEndType, t.Type == token.MappingEndType:
			brackets = max(brackets-1, 0)
		case t.NextType() == token.MappingValueType:
			next := openKey{brackets: brackets}
			if brackets == 0 {
				next.column = t.Position.Column
			}
			open = slices.DeleteFunc(open, func(k openKey) bool {
				return k.brackets > brackets || k.brackets == brackets && k.column >= next.column
			})
			next.bytes = open[len(open)-1].bytes + len(t.Value)
			if next.bytes > maxKeyBytes {
				return t
			}
			open = append(open, next)
		}
	}
	return nil
}

// lookalike finds what an editor or a web page has put in place of YAML's spaces and colons.
var lookalike = regexp.MustCompile(`(?m)^ *[\t\x{a0}\x{3000}]|^[ -]*\w+(:[\x{a0}\x{3000}]|：)`)

func lookalikeHint(text string) string {
	at := lookalike.FindStringIndex(text)
	if at == nil {
		return ""
	}
	found, _ := utf8.DecodeLastRuneInString(text[:at[1]])
	return fmt.Sprintf("; line %d has %+q where YAML takes only plain spaces and colons, not tabs or wide or no-break ones", 1+strings.Count(text[:at[0]], "\n"), found)
}
