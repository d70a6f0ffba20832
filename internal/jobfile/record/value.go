package record

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
)

// Describe names a value in an error.
func Describe(value any) string {
	switch value := value.(type) {
	case nil:
		return "missing or null"
	case string:
		return fmt.Sprintf("the text %.40q", value)
	case Big:
		return fmt.Sprintf("%.40s, which does not fit in 64 bits", value)
	case time.Time:
		return "the time " + value.Format(time.RFC3339Nano)
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return fmt.Sprint(value)
}

// AsText writes out anything but a list or an object. Null is "".
func AsText(value any) (string, bool) {
	switch value := value.(type) {
	case nil:
		return "", true
	case string:
		return value, true
	case Big:
		return string(value), true
	case int:
		return strconv.Itoa(value), true
	case bool:
		return strconv.FormatBool(value), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	case time.Time:
		return value.Format(time.RFC3339Nano), true
	}
	return "", false
}

// AsTextOrJSON is [AsText] that writes a list or an object as JSON.
func AsTextOrJSON(value any) (string, bool) {
	if text, ok := AsText(value); ok {
		return text, true
	}
	text, err := AppendValue(nil, value)
	return string(text), err == nil
}

// AsInt takes an integer, or a float that is surely one.
func AsInt(value any) (int, bool) {
	switch value := value.(type) {
	case int:
		return value, true
	case float64:
		return int(value), value == math.Trunc(value) && math.Abs(value) <= 1<<53
	}
	return 0, false
}

// AsFloat takes any number that fits.
func AsFloat(value any) (float64, bool) {
	switch value := value.(type) {
	case int:
		return float64(value), true
	case float64:
		return value, true
	}
	return 0, false
}

// Add says whether the sum fits.
func Add(a, b int) (int, bool) {
	sum := a + b
	return sum, (sum < a) == (b < 0)
}

// Compare orders two numbers, two texts or two times, exactly.
func Compare(a, b any) (order int, ok bool) {
	switch a := a.(type) {
	case int:
		if b, ok := b.(int); ok {
			return cmp.Compare(a, b), true
		}
	case string:
		b, ok := b.(string)
		return cmp.Compare(a, b), ok
	case time.Time:
		b, ok := b.(time.Time)
		return a.Compare(b), ok
	}
	x, xOK := AsFloat(a)
	y, yOK := AsFloat(b)
	// Rounding keeps the order of numbers that it leaves apart.
	if xOK && yOK && (x != y || math.Abs(x) < 1<<53) {
		return cmp.Compare(x, y), true
	}
	if x, y := exact(a), exact(b); x != nil && y != nil {
		return x.Cmp(y), true
	}
	return 0, false
}

// exactBits holds integers of some 300 digits.
const exactBits = 1024

func exact(value any) *big.Float {
	switch value := value.(type) {
	case int:
		return new(big.Float).SetInt64(int64(value))
	case float64:
		if !math.IsNaN(value) {
			return big.NewFloat(value)
		}
	case Big:
		if n, _, err := big.ParseFloat(string(value[:min(len(value), exactBits)]), 10, exactBits, big.ToNearestEven); err == nil {
			return n
		}
	}
	return nil
}
