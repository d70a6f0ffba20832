package avrofile

import (
	"bufio"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/rows/avrocheck"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func FuzzRecordsEndWhereTheirSchemaSays(f *testing.F) {
	for compression := range unpackers {
		data, err := os.ReadFile("testdata/" + compression + ".avro")
		testkit.Must(f, err)
		f.Add(data)
	}
	f.Add([]byte("Obj\x01\x02\x16avro.schema\x0c\"long\"\x000123456789abcdef\x04\x04\x01\x020123456789abcdef"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := &reader{in: bufio.NewReader(bytes.NewReader(data)), limit: 1 << 12}
		_, err := r.readHeader()
		for err == nil {
			var record []byte
			record, err = r.next()
			if err != nil {
				return
			}
			// A value that is out of range is the codec's to report.
			if _, err := avrocheck.Body(r.schema, record); err != nil && strings.Contains(err.Error(), "bytes before the body does") {
				t.Fatalf("the record %q: %v", record, err)
			}
		}
	})
}
