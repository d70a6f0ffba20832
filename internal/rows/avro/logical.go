package avro

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	hamba "github.com/hamba/avro/v2"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/scalar"
)

// logical is false for a logical type that is unknown or not valid, which Avro says to ignore.
func logical(schema hamba.Schema) (node, bool) {
	var name string
	if s, ok := schema.(hamba.PropertySchema); ok {
		name, _ = s.Prop("logicalType").(string) // The library leaves here those that it does not know.
	}
	size := -1
	if s, ok := schema.(*hamba.FixedSchema); ok {
		size = s.Size()
	}
	if s, ok := schema.(hamba.LogicalTypeSchema); ok && s.Logical() != nil {
		name = string(s.Logical().Type())
		if d, ok := s.Logical().(*hamba.DecimalLogicalSchema); ok && d.Precision() <= rows.MaxDigits {
			return decimal(d.Precision(), d.Scale(), size), true
		}
	}
	switch name + " " + string(schema.Type()) {
	case "date int":
		return date(), true
	case "time-millis int":
		return timeOfDay(time.Millisecond), true
	case "time-micros long":
		return timeOfDay(time.Microsecond), true
	case "timestamp-millis long", "timestamp-micros long", "timestamp-nanos long":
		return timestamp(unitOf(name)), true
	case "local-timestamp-millis long", "local-timestamp-micros long", "local-timestamp-nanos long":
		return localTimestamp(unitOf(name)), true
	case "uuid string":
		return leaf(rows.TypeOf(rows.Text), primitive(schema).read, toUUID, appendBytes), true
	case "uuid fixed":
		return leaf(rows.TypeOf(rows.Text), readUUID, toUUID, appendUUID), size == 16
	}
	return node{}, false
}

var uuidForm = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

func toUUID(v rows.Value) (string, error) {
	if !uuidForm.MatchString(v.Text()) {
		return "", scalar.Misfit(v, "a UUID such as 123e4567-e89b-12d3-a456-426614174000")
	}
	return v.Text(), nil
}

func readUUID(in *input) (rows.Value, error) {
	id := in.take(16)
	return rows.OfText(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])), nil
}

func appendUUID(dst []byte, id string) []byte {
	dst, _ = hex.AppendDecode(dst, []byte(strings.ReplaceAll(id, "-", ""))) // its form has been checked
	return dst
}

// decimal takes the size of a fixed, or -1 for bytes.
func decimal(precision, scale, size int) node {
	column := rows.Type{Kind: rows.Decimal, Precision: precision, Scale: scale}
	fit := column.Converter(nil)
	limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil)
	read := func(in *input) (rows.Value, error) {
		length := size
		if size < 0 {
			length = int(in.long())
		}
		units := fromTwosComplement(in.take(length))
		switch {
		case units.CmpAbs(limit) >= 0:
			return rows.Value{}, fmt.Errorf("it has more digits than %s allows", column)
		case units.IsInt64() && scale <= 18:
			return rows.OfDecimal(units.Int64(), scale), nil
		}
		number, _ := rows.ParseNumber(units.String() + "e-" + strconv.Itoa(scale))
		return fit(number)
	}
	convert := func(v rows.Value) ([]byte, error) {
		number, err := fit(v)
		if err != nil {
			return nil, scalar.Misfit(v, fmt.Sprintf("a number with up to %d digits before the point and %d after it; round it, or widen the schema", precision-scale, scale))
		}
		units, _ := new(big.Int).SetString(strings.Replace(number.String(), ".", "", 1), 10)
		data := twosComplement(units, size)
		if size >= 0 && len(data) > size {
			return nil, scalar.Misfit(v, fmt.Sprintf("a number that fits in %d bytes", size))
		}
		return data, nil
	}
	if size < 0 {
		return leaf(column, read, convert, appendBytes)
	}
	return leaf(column, read, convert, func(dst, data []byte) []byte { return append(dst, data...) })
}

func fromTwosComplement(data []byte) *big.Int {
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n
}

// twosComplement gives the fewest bytes that hold the number, but no fewer than least.
func twosComplement(n *big.Int, least int) []byte {
	negative := n.Sign() < 0
	if negative {
		n = new(big.Int).Not(n)
	}
	data := n.FillBytes(make([]byte, max(n.BitLen()/8+1, least)))
	for i := 0; negative && i < len(data); i++ {
		data[i] = ^data[i]
	}
	return data
}
