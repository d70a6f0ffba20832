package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/codec"
)

func FuzzEachRowOfATableFitsItsHeader(f *testing.F) {
	for _, text := range []string{"id,n\n1,2.5\n", "Sales\n\nID;n;\n1;1.234,5;\n", "sep=|\r\"id\"|n\r1|2", "\xff\xfei\x00d\x00\n\x001\x00", "id, n\n\xb2\xe8, \"1,000\"\n"} {
		f.Add(text, false)
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, chinese bool) {
		config := Config{Columns: []string{"id"}, Numbers: []string{"n"}, MaxLineBytes: 60}
		if chinese {
			config.Charset = "gbk"
		}
		var names []string
		in, decode, err := rows(config, func(columns []string) (func([]string, *[]string) error, error) {
			names = columns
			return func(cells []string, row *[]string) error { *row = cells; return nil }, nil
		}).format(strings.NewReader(text))
		if err == nil && (slices.Contains(names, "") || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names)) {
			t.Fatalf("the columns are %q", names)
		}
		for left := len(text); err == nil; left-- {
			var next entry
			var row []string
			next, err = in.scan()
			if left < 0 || err == nil && next.bad == nil && decode(next, &row) == nil && (len(row) != len(names) || !utf8.ValidString(strings.Join(row, ","))) {
				t.Fatalf("got the row %q under %q, with %d bytes left", row, names, left)
			}
		}
	})
}

func FuzzPrefixedRecordsAreAllOfTheFile(f *testing.F) {
	for _, data := range []string{"\x01a\x00\x02bc", "\x80\x00", "\x03a", "\xff\xff\xff\x7f"} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, rest []byte) {
		in, _, _ := Prefixed(Config{MaxLineBytes: 200}, codec.String()).(*fileSource[string]).format(bytes.NewReader(rest))
		for {
			got, err := in.scan()
			length, size := binary.Uvarint(rest)
			if size <= 0 || length > uint64(min(200, len(rest)-size)) {
				if err == nil || errors.Is(err, io.EOF) != (len(rest) == 0) {
					t.Fatalf("the end %q gives %v", rest, err)
				}
				return
			}
			if want := rest[size:][:length]; err != nil || !bytes.Equal(got.text, want) {
				t.Fatalf("got %q, %v; want %q", got.text, err, want)
			}
			rest = rest[size:][length:]
		}
	})
}
