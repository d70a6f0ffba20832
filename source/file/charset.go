package file

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const binaryCharset = "binary"

var errNotUTF8 = errors.New("it is not UTF-8 text; save the file as UTF-8, or set charset to its encoding, such as gbk or windows-1252")

// A charset has no encoding if its bytes are passed on unchecked.
type charset struct {
	name     string
	encoding encoding.Encoding
}

func charsetOf(name string) (charset, error) {
	if strings.EqualFold(name, binaryCharset) {
		return charset{}, nil
	}
	found, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	// The index answers some old names with an encoding that reads nothing.
	if err != nil || found == encoding.Replacement {
		return charset{}, fmt.Errorf("the charset %q is not known; use a name such as utf-8, gbk, gb18030, big5, shift_jis or windows-1252", name)
	}
	return charset{name, found}, nil
}

// text returns a file as UTF-8, and the check for each of its lines. A byte-order mark overrules the charset.
func (c charset) text(file io.Reader) (io.Reader, func(line []byte) error) {
	var first [3]byte
	start := &preview{in: file, limit: len(first)}
	_, _ = io.ReadFull(start.look(), first[:]) // The preview keeps an error for the next reader.
	check := checkUTF8
	if c.encoding == nil {
		check = func([]byte) error { return nil }
	}
	switch head := string(first[:]); {
	case head == "\uFEFF":
		return start.from(len(head)), check
	case head[:2] == "\xff\xfe", head[:2] == "\xfe\xff":
		return transform.NewReader(start.from(0), unicode.BOMOverride(transform.Nop)), check
	case c.encoding == nil, c.encoding == unicode.UTF8:
		return start.from(0), check
	}
	return c.encoding.NewDecoder().Reader(start.from(0)), c.checkDecoded
}

func checkUTF8(line []byte) error {
	if !utf8.Valid(line) {
		return errNotUTF8
	}
	return nil
}

// checkDecoded looks for the character that a decoder puts in the place of bytes that it cannot read.
func (c charset) checkDecoded(line []byte) error {
	if bytes.Contains(line, []byte("\uFFFD")) {
		return fmt.Errorf("it is not %s text; set charset to the file's encoding, or mend the line", c.name)
	}
	return nil
}
