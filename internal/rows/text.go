package rows

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"time"
)

// Describe names a value in an error.
func (v Value) Describe() string {
	switch v.kind {
	case Null:
		return "missing or null"
	case Text:
		return fmt.Sprintf("the text %.40q", v.Text())
	case Bytes:
		return "bytes"
	case Date:
		return "the date " + v.String()
	case Time:
		return "the time " + v.String()
	case List:
		return "a list"
	case Object:
		return "an object"
	case Decimal:
		return fmt.Sprintf("%.60s", v.AppendJSON(nil))
	}
	return v.String()
}

// AsText writes out anything but a list or an object. Null is "", a number has no exponent, and bytes are Base64.
func (v Value) AsText() (string, bool) {
	switch v.kind {
	case Null:
		return "", true
	case Text:
		return v.chars(), true
	case Bytes:
		return base64.StdEncoding.EncodeToString([]byte(v.chars())), true
	case Bool:
		return strconv.FormatBool(v.Bool()), true
	case Int:
		return strconv.FormatInt(v.n, 10), true
	case Decimal:
		return v.plainDigits(), true
	case Float:
		return strconv.FormatFloat(v.float(), 'f', -1, 64), true
	case Date:
		return v.Time().Format(time.DateOnly), true
	case Time:
		return v.Time().Format(time.RFC3339Nano), true
	case Duration:
		return v.Duration().String(), true
	}
	return "", false
}

// String is [Value.AsText] that writes a list or an object as JSON.
func (v Value) String() string {
	if text, ok := v.AsText(); ok {
		return text
	}
	return string(v.AppendJSON(nil))
}
