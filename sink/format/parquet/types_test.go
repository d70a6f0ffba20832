package parquet_test

import (
	"bytes"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
	"github.com/sluice/sluice/sink/internal/opaque"
)

func given[V any](value V) (V, bool, error) { return value, true, nil }

// readBack returns the type of a column, and what a file holds for one record.
func readBack[T any](t *testing.T, column format.Column[T], record T) (string, pq.Value) {
	t.Helper()
	f := opaque.Unwrap(parquet.New(column))
	staged, err := f.Encode(nil, record)
	testkit.Must(t, err)
	var out bytes.Buffer
	testkit.Must(t, f.Convert(&out, bytes.NewReader(staged), "", ""))
	reader, rows := pq.NewReader(bytes.NewReader(out.Bytes())), make([]pq.Row, 1)
	if n, err := reader.ReadRows(rows); n != 1 {
		t.Fatal(err)
	}
	return reader.Schema().Fields()[0].Type().String(), rows[0][0]
}

func unscaled(value pq.Value) string {
	switch value.Kind() {
	case pq.Int32, pq.Int64:
		return value.String()
	}
	data := value.ByteArray()
	n := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n.String()
}

func TestDecimalsOfEverySize(t *testing.T) {
	for precision := 1; precision <= 76; precision++ {
		for _, sign := range []string{"", "-"} {
			scale, nines := (precision+1)/2, strings.Repeat("9", precision)
			kind, value := readBack(t, format.Decimal("d", precision, scale, given[string]), sign+nines[scale:]+"."+nines[:scale])
			if kind != fmt.Sprintf("DECIMAL(%d,%d)", precision, scale) || unscaled(value) != sign+nines {
				t.Errorf("%d digits give %s in %s", precision, unscaled(value), kind)
			}
		}
	}
	free := format.Decimal("d", 0, 0, given[string])
	if kind, value := readBack(t, free, "-19.9"); kind != "DECIMAL(38,18)" || unscaled(value) != "-19900000000000000000" {
		t.Errorf("got %s in %s", unscaled(value), kind)
	}
	for _, digits := range []string{"1e20", "1e-19"} {
		_, err := opaque.Unwrap(parquet.New(free)).Encode(nil, digits)
		testkit.WantError(t, err, "decimal(38,18)", "round the value")
	}
	testkit.WantError(t, opaque.Unwrap(parquet.New(format.Decimal("d", 77, 0, given[string]))).Err, "the most for Parquet is 76")
}

func TestDatesAndBytes(t *testing.T) {
	late := time.Date(1969, 12, 31, 23, 0, 0, 0, time.FixedZone("", -5*3600))
	if kind, value := readBack(t, format.Date("d", given[time.Time]), late); kind != "DATE" || value.Int32() != -1 {
		t.Errorf("got %v in %s", value, kind)
	}
	if kind, value := readBack(t, format.Optional("b", given[[]byte]), []byte("\xff\x00")); kind != "BYTE_ARRAY" || string(value.ByteArray()) != "\xff\x00" {
		t.Errorf("got %v in %s", value, kind)
	}
}
