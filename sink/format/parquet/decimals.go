package parquet

import (
	"fmt"
	"math/big"
	"strconv"

	pq "github.com/parquet-go/parquet-go"

	"github.com/sluice/sluice/sink/internal/decimal"
	"github.com/sluice/sluice/sink/internal/rolling"
)

const (
	// A file needs a size for a decimal that has none. This precision is the most that Spark and Hive read.
	defaultPrecision, defaultScale = 38, 18
	// maxPrecision is the most that Arrow reads.
	maxPrecision = 76
	// These many digits fit in 32 and 64 bits.
	int32Digits, int64Digits = 9, 18
)

func sizeDecimals[T any](columns []rolling.Column[T]) error {
	for i := range columns {
		switch c := &columns[i]; {
		case c.Kind == rolling.Decimal && c.Precision == 0:
			c.Precision, c.Scale = defaultPrecision, defaultScale
		case c.Precision > maxPrecision:
			return fmt.Errorf("column %s has %d digits, and the most for Parquet is %d: give it fewer, or make it text", c.Name, c.Precision, maxPrecision)
		}
	}
	return nil
}

// decimalBytes is the length that holds any number of so many digits, and its sign.
func decimalBytes(precision int) int {
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil)
	return limit.BitLen()/8 + 1
}

func decimalNode(f field) pq.Node {
	switch {
	case f.precision <= int32Digits:
		return pq.Decimal(f.scale, f.precision, pq.Int32Type)
	case f.precision <= int64Digits:
		return pq.Decimal(f.scale, f.precision, pq.Int64Type)
	}
	return pq.Decimal(f.scale, f.precision, pq.FixedLenByteArrayType(f.bytes))
}

// appendUnscaled writes a number without its point, which is how Parquet keeps it.
func appendUnscaled(dst []byte, n decimal.Number, scale int) []byte {
	dst = n.Append(dst, scale)
	if scale == 0 {
		return dst
	}
	point := len(dst) - scale - 1
	return append(dst[:point], dst[point+1:]...)
}

func (f *field) decimalValue(unscaled []byte) (_ pq.Value, ok bool) {
	if f.precision <= int64Digits {
		n, err := strconv.ParseInt(string(unscaled), 10, 64)
		if f.precision <= int32Digits {
			return pq.Int32Value(int32(n)), err == nil
		}
		return pq.Int64Value(n), err == nil
	}
	var n big.Int
	_, ok = n.SetString(string(unscaled), 10)
	if !ok || n.BitLen() >= 8*f.bytes {
		return pq.Value{}, false
	}
	// In two's complement, the bits of a negative number are the inverse of those of -n-1.
	negative := n.Sign() < 0
	if negative {
		n.Not(&n)
	}
	data := n.FillBytes(make([]byte, f.bytes))
	if negative {
		for i := range data {
			data[i] = ^data[i]
		}
	}
	return pq.FixedLenByteArrayValue(data), true
}
