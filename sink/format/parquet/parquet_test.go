package parquet_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

type row struct {
	Text  string    `parquet:"text"`
	Int   int64     `parquet:"int"`
	Float float64   `parquet:"float"`
	Bool  bool      `parquet:"bool"`
	Time  time.Time `parquet:"time,timestamp(microsecond)"`
	Maybe *int64    `parquet:"maybe"`
}

var table = opaque.Unwrap(parquet.New(
	format.Field("text", func(r row) string { return r.Text }),
	format.Field("int", func(r row) int64 { return r.Int }),
	format.Field("float", func(r row) float64 { return r.Float }),
	format.Field("bool", func(r row) bool { return r.Bool }),
	format.Field("time", func(r row) time.Time { return r.Time }),
	format.Optional("maybe", func(r row) (int64, bool, error) {
		if r.Maybe == nil {
			return 0, false, nil
		}
		return *r.Maybe, true, nil
	}),
))

func stage(t *testing.T, rows ...row) (staged []byte) {
	for _, r := range rows {
		var err error
		staged, err = table.Encode(staged, r)
		testkit.Must(t, err)
	}
	return staged
}

func convert(t *testing.T, compression string, staged []byte) *pq.File {
	var out bytes.Buffer
	testkit.Must(t, table.Convert(&out, bytes.NewReader(staged), compression, ""))
	file, err := pq.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	testkit.Must(t, err)
	return file
}

func TestRowsReadBackWithEachCompression(t *testing.T) {
	var want []row
	for i := range 3000 { // which is several batches
		r := row{Text: strings.Repeat("店", i%40), Int: math.MinInt64 + int64(i), Float: -0.1 * float64(i), Bool: i%3 == 0, Time: time.UnixMicro(int64(i - 5)).UTC()}
		if i%2 == 0 {
			r.Maybe = new(int64(i))
		}
		want = append(want, r)
	}
	for compression, codec := range map[string]string{"": "SNAPPY", "gzip": "GZIP", "zstd": "ZSTD"} {
		file := convert(t, compression, stage(t, want...))
		if got, err := pq.Read[row](file, file.Size()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %d rows read back, not all the same: %v", codec, len(got), err)
		}
		if first := file.Metadata().RowGroups[0].Columns[0].MetaData; first.Codec.String() != codec || first.PathInSchema[0] != "text" {
			t.Errorf("the first column is %v in %v, want text in %s", first.PathInSchema, first.Codec, codec)
		}
	}
}

func TestALargeFileHasSeveralRowGroups(t *testing.T) {
	file := convert(t, "", bytes.Repeat(stage(t, row{Text: strings.Repeat("x", 1<<20)}), 40))
	if len(file.RowGroups()) != 2 || file.NumRows() != 40 {
		t.Errorf("got %d rows in %d groups", file.NumRows(), len(file.RowGroups()))
	}
}

func TestBadRows(t *testing.T) {
	for text, words := range map[string]string{"\xff": "not UTF-8", strings.Repeat("x", 16<<20): "shorten"} {
		_, err := table.Encode(nil, row{Text: text})
		testkit.WantError(t, err, words)
	}
}

func TestARowCutShortIsDamage(t *testing.T) {
	staged := stage(t, row{Text: "abc"})
	for length := 1; length < len(staged); length++ {
		if err := table.Convert(new(bytes.Buffer), bytes.NewReader(staged[:length]), "", ""); !errors.Is(err, rolling.ErrDamaged) {
			t.Errorf("%d bytes give %v", length, err)
		}
	}
}
