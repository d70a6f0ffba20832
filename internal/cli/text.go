package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// harmless spells out whatever would move a terminal's cursor, change its state or reorder its text.
func harmless(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\x%02x`, text[0])
		case r == '\n':
			out = append(out, `\n`...)
		case r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			out = fmt.Appendf(out, `\u%04x`, r) // JSON's form, so that a line of JSON keeps its meaning
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// harmlessLines is harmless, but keeps the line feeds.
func harmlessLines(text []byte) []byte {
	lines := bytes.Split(text, []byte("\n"))
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	return bytes.Join(lines, []byte("\n"))
}

// grouped writes a count with commas between the thousands.
func grouped(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func inUnits(bytes int) string { return humanize.IBytes(uint64(bytes)) }

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

// printJSON writes a value as one line.
func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
