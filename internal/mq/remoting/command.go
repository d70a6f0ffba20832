// Package remoting speaks RocketMQ's Remoting protocol: frames with a JSON or a
// binary header, request signing, and a client connection that carries many
// requests at once. It knows the numbers of requests and responses, but not
// what their fields mean.
package remoting

import (
	"fmt"
	"strconv"
)

// Encoding is the form of a frame's header. A server may answer in either,
// whatever the request used.
type Encoding uint8

// The header encodings, with their values on the wire.
const (
	JSON   Encoding = 0
	Binary Encoding = 1
)

// Bits of Command.Flag.
const (
	FlagResponse = 1 << 0
	FlagOneWay   = 1 << 1
)

// Version is the release ordinal that a Conn announces, that of 5.3.1. It is
// new enough for routes in standard JSON, and the last to which a stopping
// server does not answer GoAway.
const Version = 475

// A Command is one request or response. Its language is always written as Go
// and ignored when read.
type Command struct {
	Encoding Encoding
	Code     int
	Version  int
	Opaque   int32
	Flag     int32
	Remark   string
	Fields   Fields
	Body     []byte

	// Buffer holds Body when a Reader with a Pool read the command.
	Buffer *Buffer
}

// IsResponse reports whether the command answers a request.
func (c *Command) IsResponse() bool { return c.Flag&FlagResponse != 0 }

// IsOneWay reports whether the command is a request that wants no answer.
func (c *Command) IsOneWay() bool { return c.Flag&FlagOneWay != 0 }

// Reply returns a response to c, in the same encoding.
func (c *Command) Reply(code int, remark string) *Command {
	return &Command{Encoding: c.Encoding, Code: code, Version: Version, Opaque: c.Opaque, Flag: FlagResponse, Remark: remark}
}

// A Field is one of a header's named values.
type Field struct{ Name, Value string }

// Fields is a header's named values. For so few, a list beats a map.
type Fields []Field

// Pairs makes Fields from alternating names and values.
func Pairs(namesAndValues ...string) Fields {
	fields := make(Fields, 0, len(namesAndValues)/2)
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		fields = append(fields, Field{namesAndValues[i], namesAndValues[i+1]})
	}
	return fields
}

// Get returns the named value, or "" if there is none.
func (f Fields) Get(name string) string {
	for i := range f {
		if f[i].Name == name {
			return f[i].Value
		}
	}
	return ""
}

// Int returns the named value as a number.
func (f Fields) Int(name string) (int64, error) {
	n, err := strconv.ParseInt(f.Get(name), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: field %s is %.40q, not a number", ErrMalformed, name, f.Get(name))
	}
	return n, nil
}

// Map returns the fields as a map.
func (f Fields) Map() map[string]string {
	m := make(map[string]string, len(f))
	for _, field := range f {
		m[field.Name] = field.Value
	}
	return m
}
