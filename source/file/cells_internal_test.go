package file

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func FuzzRowsAreThoseOfTheStandardLibrary(f *testing.F) {
	for _, text := range []string{"a,b\n\"c\n\"\"d\",\n", "a\"b,\"c\nd\"\n", "\"a\"b\nc", " \"a\n\n\", b\n,\n\"\"\n\"", "\"a\nb\",\"c\nd\"x\ne"} {
		f.Add(text, false)
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, spaced bool) {
		text = strings.ReplaceAll(text, "\r", "")
		theirs := csv.NewReader(strings.NewReader(text))
		theirs.FieldsPerRecord, theirs.TrimLeadingSpace = -1, spaced
		ours := rowReader{lineReader: newLineReader(strings.NewReader(text), len(text), 16), dialect: dialect{',', spaced}}
		for {
			want, wantErr := theirs.Read()
			if wantErr == nil && !slices.ContainsFunc(want, filled) {
				continue
			}
			row, err := ours.scan()
			if errors.Is(err, io.EOF) && errors.Is(wantErr, io.EOF) {
				return
			}
			got, bad := ours.cellsOf(row, func([]byte) error { return nil })
			if err != nil || (bad == nil) != (wantErr == nil) || bad == nil && !slices.Equal(got, want) {
				t.Fatalf("got %q, %v, %v; want %q, %v", got, bad, err, want, wantErr)
			}
		}
	})
}
