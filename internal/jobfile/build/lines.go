package build

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/record"
)

// Lines is the codec for the lines of a file.
func Lines(usage *record.Usage) codec.Codec[record.Record] {
	if usage.Opaque {
		return usage.Codec()
	}
	return jsonLines{usage.Codec()}
}

// jsonLines refuses text in another encoding, which the JSON parser would pass on as it is, and
// explains the faults that come from the form of the whole file.
type jsonLines struct{ codec.Codec[record.Record] }

func (c jsonLines) Decode(line []byte, r *record.Record) error {
	if !utf8.Valid(line) {
		return errors.New("it is not UTF-8 text; save the file as UTF-8")
	}
	err := c.Codec.Decode(line, r)
	switch trimmed := bytes.TrimSpace(line); {
	case err == nil:
		return nil
	case bytes.ContainsRune(trimmed, '\r'):
		return fmt.Errorf("%w; lines end in a carriage return alone, so save the file with LF or CRLF line endings", err)
	case !bytes.HasPrefix(trimmed, []byte("{")) || !bytes.HasSuffix(trimmed, []byte("}")):
		return fmt.Errorf("%w; each line must be one whole object, with no array around them, or else set format to csv or bytes", err)
	}
	return err
}
